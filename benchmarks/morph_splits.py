"""Who trains the shipped detectors, who sets their thresholds, and who is only tested on.

    python benchmarks/morph_splits.py $FACEWARD_DATA sets

It writes a manifest for each part, as configs/morph/shipped.yaml names them.
"""

import hashlib
import os
import sys
from pathlib import Path

from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.samples import people_in, split, without
from faceward_core.morph.spreadsheets import write_csv


def congress_parts(data):
    """Every second person of congress-again is tested on, and a quarter of the rest set thresholds."""
    samples = read_dataset([data / "congress"])
    rest = without(samples, sorted(people_in(read_dataset([data / "congress-again"])))[::2])
    return *split(rest, rest), without(samples, people_in(rest))


def design_half(samples):
    """The files of FRLL and FRLL-Morphs on which designs may be compared: those with none but 51 of the people."""
    ranked = sorted(people_in(samples), key=lambda name: hashlib.sha256(f"halves/{name}".encode()).digest())
    return without(samples, ranked[len(ranked) // 2 :])


def write_people(path, samples):
    rows = [(os.path.relpath(one.path, path.parent), "bona_fide", one.people[0]) for one in samples]
    write_csv(path, ["path", "label", "people"], rows)


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    frll, (training, calibration, _) = read_dataset([data / "photos"]), congress_parts(data)
    parts = {"congress-training": training, "congress-calibration": calibration}
    parts["frll-training"], parts["frll-calibration"] = split(frll, frll)
    for name, samples in parts.items():
        write_people(out / f"{name}.csv", samples)
