"""The faces of labelled photos, read when they are needed, so that a set may be larger than memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from faceward_core.errors import InputError
from faceward_core.files import file_digest
from faceward_core.media.photos import Encoding, read_photo
from faceward_core.media.pixels import encode_jpeg
from faceward_core.morph.faces import Face, cut_face, find_box, read_face
from faceward_core.morph.making.chains import CHAINS
from faceward_core.morph.samples import Sample, each_usable

_FACES_IN_MEMORY = 4000


class FaceReader:
    def __init__(self) -> None:
        self.face = lru_cache(_FACES_IN_MEMORY)(_read_sample)
        self.faults: list[InputError] = []

    def usable(self, samples: Iterable[Sample]) -> list[Sample]:
        """The samples that show one face. What is wrong with the others is added to `faults`."""
        found, faults = each_usable(samples, lambda sample: self.face(sample).width)
        self.faults += faults
        return list(found)

    def faces(self, samples: Sequence[Sample]) -> Sequence[Face]:
        return _Faces(self, samples)


class _Faces(Sequence[Face]):
    def __init__(self, reader: FaceReader, samples: Sequence[Sample]) -> None:
        self.reader, self.samples = reader, samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.samples[index]
        return _Faces(self.reader, chosen) if isinstance(index, slice) else self.reader.face(chosen)


def labels_of(samples: Iterable[Sample]) -> np.ndarray:
    return np.array([sample.is_morph for sample in samples], bool)


def _read_sample(sample: Sample) -> Face:
    if sample.chain == "digital":
        return read_face(sample.path, cache=True)
    # Seeded by content: the same file always meets the same printer, whatever its label or place.
    photo = CHAINS[sample.chain](
        read_photo(sample.path), np.random.default_rng(int(file_digest(sample.path), 16))
    )
    encoding = Encoding(photo.shape[1], photo.shape[0], len(encode_jpeg(photo, 90)), 0.0)
    return replace(cut_face(photo, find_box(photo, sample.path)), encoding=encoding)
