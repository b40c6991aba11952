"""The sets that the differential detector is trained and tested on.

    python benchmarks/morph_live_sets.py $FACEWARD_DATA OUT

OUT/training.csv  the Congress portraits of everyone who is not tested
OUT/congress      every second person of congress-again, and morphs of them by the tool of morph_sets.py
OUT/frll          FRLL-Morphs and the neutral photos, of the people whom the shipped detector was not trained on
OUT/diffusion     the diffusion morphs and their bona fide photos

Both classes of a test set get one face width and one JPEG quality.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from morph_sets import save_passport, spliced_morph
from morph_splits import congress_parts, write_people

from faceward_core.media.photos import find_photos, read_photo, write_photo
from faceward_core.media.pixels import rescale, resize
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import read_face
from faceward_core.morph.making.framing import head, read_framed
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import without


def split_congress(data, out):
    training, calibration, tested = congress_parts(data)
    write_people(out / "training.csv", sorted(training + calibration, key=lambda one: one.path))
    return tested


def make_congress_set(samples, out):
    """Everyone is in one morph, the closest look-alikes first."""
    framed, _ = read_framed(samples, FaceReader())
    faces = {sample.path.stem: (one.pixels, one.landmarks) for sample, one in framed.items()}
    looks = {
        sample.path.stem: resize(head(one).pixels, 16, 16)[2:-2, 3:-3] / 1 for sample, one in framed.items()
    }
    for name, (pixels, points) in faces.items():
        save_passport(out / f"congress/bona_fide/{name}.jpg", pixels, points, 560)
    free = set(faces)
    for pair in sorted(
        combinations(faces, 2), key=lambda pair: np.abs(looks[pair[0]] - looks[pair[1]]).sum()
    ):
        if free >= set(pair):
            free -= set(pair)
            morph = spliced_morph(faces[pair[0]], faces[pair[1]], slice(None), poisson=True)
            save_passport(out / f"congress/morph/{'-vs-'.join(pair)}.jpg", morph, faces[pair[0]][1], 560)


def save_alike(source, target, face_width):
    write_photo(target, rescale(read_photo(source), face_width / read_face(source).width, "lanczos"), 90)


def make_frll_sets(data, out):
    trained_on = Detector.load(None, torch.device("cpu")).card.training_people
    for sample in without(read_dataset([data / "photos/neutral_front", data / "FRLL-Morphs"]), trained_on):
        folder = f"morph_{sample.tool}" if sample.is_morph else "bona_fide"
        save_alike(sample.path, out / "frll" / folder / sample.path.name, 180)
    for path in find_photos(data / "diffusion"):
        write_photo(out / "diffusion" / path.parent.name / f"{path.stem}.jpg", read_photo(path), 90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    make_congress_set(split_congress(args.data, args.out), args.out)
    make_frll_sets(args.data, args.out)
