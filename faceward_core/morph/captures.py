"""Pairs of a document's photo and a trusted capture: from a user's list, in a labelled set, and who they show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from faceward_core.errors import InputError
from faceward_core.faces.detection import FaceFinder
from faceward_core.faces.identity import Recogniser
from faceward_core.files import file_digest
from faceward_core.morph.faces import CROP_RISE, CROP_SIZE, CROP_SPAN, Face
from faceward_core.morph.samples import Sample
from faceward_core.morph.spreadsheets import check_record, path_in, read_records

PAIRS_VERSION = 1
_COLUMNS = ("photo", "live")
_MARGIN = CROP_SIZE // 4


def read_pairs(path: Path) -> list[tuple[Path, Path]]:
    """A file that is not there is that pair's result, and stops nothing."""
    pairs = []
    for line, record in read_records(path, _COLUMNS, [], "put a name that holds the separator in quotes"):
        try:
            check_record(record, _COLUMNS, PAIRS_VERSION)
        except ValueError as error:
            raise InputError(path, f"line {line}: {error}") from error
        pairs.append((path_in(record["photo"], path.parent), path_in(record["live"], path.parent)))
    if not pairs:
        raise InputError(path, "lists no pairs")
    return pairs


def with_captures(samples: Sequence[Sample], captures: Sequence[Sample]) -> list[Sample]:
    """Each photo once with each capture of each of its people.

    A capture that is also in the set, or that its manifest names as a source, may have gone into a morph. It
    would make the task far easier than any border does, so it is never used.
    """
    names = {Path(name).stem.casefold() for one in samples for name in (one.path.name, *one.sources)}
    contents = {file_digest(one.path) for one in samples if not one.is_morph}
    of_person = defaultdict(list)
    for one in captures:
        if not (one.is_morph or one.path.stem.casefold() in names or file_digest(one.path) in contents):
            of_person[one.people[0]].append(one.path)
    return [
        replace(sample, capture=capture)
        for sample in samples
        for person in sample.people
        for capture in of_person[person]
    ]


def identified(face: Face, recogniser: Recogniser, finder: FaceFinder) -> Face:
    """With the recogniser's features of the face and of its capture, from the very crops that are scored."""
    if face.identity is not None:
        return face
    picture = np.pad(face.crop, ((_MARGIN,), (_MARGIN,), (0,)), "edge")
    width = CROP_SIZE / CROP_SPAN
    centre = len(picture) / 2 + np.array([0, CROP_RISE * width])
    landmarks = finder.landmarks(picture, np.r_[centre - width / 2, centre + width / 2])
    capture = face.capture and identified(face.capture, recogniser, finder)
    return replace(face, identity=recogniser.embed(picture, landmarks), capture=capture)
