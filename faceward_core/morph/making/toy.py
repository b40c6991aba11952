"""A tiny labelled set that needs no download, for checking that training runs.

Its twelve "people" are one public-domain portrait in twelve disguises, so its error rates mean nothing.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from skimage.data import astronaut

from faceward_core.cache import cache_folder
from faceward_core.faces.finders import make_finder
from faceward_core.faces.shape import shape_in_box
from faceward_core.media.photos import write_photo
from faceward_core.media.samples import Samples
from faceward_core.morph.faces import find_box
from faceward_core.morph.making import blending
from faceward_core.morph.making.framing import frame, head
from faceward_core.morph.making.scenes import Scene
from faceward_core.morph.making.warping import Portrait
from faceward_core.morph.manifest import write_manifest
from faceward_core.morph.samples import Sample, dev_people

TOY = "sample:toy"
_FOLDER = "toy-portraits-1"
_PEOPLE = [f"toy{number}" for number in range(12)]


def _write_toy_set(partial: Path) -> None:
    folder = cache_folder(_FOLDER)
    photo = astronaut()
    model = head(frame(Portrait(photo, shape_in_box(find_box(photo, Path(TOY), make_finder("box"))[0]))))
    rng = np.random.default_rng(0)
    names = sorted(_PEOPLE, key=dev_people(_PEOPLE).__contains__)
    sitters = {name: Scene.random(rng, 200).pose(model, rng) for name in names}
    pictures: dict[tuple[str, ...], Portrait] = {(name,): sitter for name, sitter in sitters.items()}
    for pair in pairwise(names):
        pictures[pair] = blending.average(
            blending.to_common_shape([sitters[name] for name in pair], [1, 1]), [1, 1]
        )
    entries = []
    for people, portrait in pictures.items():
        is_morph = len(people) > 1
        sample = Sample(folder / f"{'-vs-'.join(people)}.jpg", is_morph, people, "whole" * is_morph)
        write_photo(sample.path, portrait.pixels)
        entries.append((sample, ""))
    write_manifest(partial, entries, folder)


PORTRAIT_SETS: Samples = {TOY: (f"{_FOLDER}/manifest.csv", _write_toy_set)}
