"""Read the faces of labelled photos."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from faceward_core.errors import InputError
from faceward_core.faces.detection import FaceFinder
from faceward_core.faces.finders import make_finder
from faceward_core.faces.identity import Recogniser
from faceward_core.files import file_digest
from faceward_core.media.photos import Encoding, read_photo
from faceward_core.media.pixels import encode_jpeg
from faceward_core.morph.captures import identified
from faceward_core.morph.faces import Face, LabelledFaces, LazyFaces, cut_face, find_box, read_face
from faceward_core.morph.making.chains import CHAINS
from faceward_core.morph.samples import Sample, each_usable, labels_of

_FACES_IN_MEMORY = 4000


class FaceReader:
    def __init__(self, finder: str = "auto", face_models: str | Path | None = None) -> None:
        self.finder_name, self.face_models = finder, face_models
        self._remembered = lru_cache(_FACES_IN_MEMORY)(self._read)
        self.faults: list[InputError] = []
        self.recogniser: Recogniser | None = None
        """Set by whoever needs pairs to carry their identities."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process starts with nothing in memory."""
        return FaceReader, (self.finder_name, self.face_models)

    @cached_property
    def finder(self) -> FaceFinder:
        return make_finder(self.finder_name, self.face_models)

    @cached_property
    def outliner(self) -> FaceFinder:
        """What places the 68 landmarks to morph by. YuNet's five points are too few for that."""
        if self.finder_name not in ("auto", "yunet"):
            return self.finder
        try:
            return make_finder("dlib" if self.finder_name == "auto" else "box", self.face_models)
        except InputError:
            return make_finder("box")

    def face(self, sample: Sample) -> Face:
        return self._remembered(sample)

    def usable(self, samples: Iterable[Sample]) -> list[Sample]:
        """The samples that show one face. What is wrong with the others is added to `faults`."""
        assert self.finder  # a finder that cannot be made is not each photo's fault
        found, faults = each_usable(samples, lambda sample: self.face(sample).width)
        self.faults += faults
        return list(found)

    def faces(self, samples: Sequence[Sample]) -> Sequence[Face]:
        return LazyFaces(self.face, samples)

    def labelled(self, samples: Sequence[Sample]) -> LabelledFaces:
        return LabelledFaces(self.faces(samples), labels_of(samples))

    def identified(self, pair: Face) -> Face:
        return identified(pair, self.recogniser, self.finder) if self.recogniser else pair

    def _read(self, sample: Sample) -> Face:
        if sample.capture:
            capture = self.face(Sample(sample.capture, False, ()))
            return self.identified(replace(self.face(replace(sample, capture=None)), capture=capture))
        if sample.chain == "digital":
            return read_face(sample.path, self.finder, cache=True)
        # Seeded by content: the same file always meets the same printer, whatever its label or place.
        random = np.random.default_rng(int(file_digest(sample.path), 16))
        photo = CHAINS[sample.chain](read_photo(sample.path), random)
        encoding = Encoding(photo.shape[1], photo.shape[0], len(encode_jpeg(photo, 90)), 0.0)
        return replace(cut_face(photo, *find_box(photo, sample.path, self.finder)), encoding=encoding)
