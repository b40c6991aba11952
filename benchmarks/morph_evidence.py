"""Does the report's map show where a morph was spliced in?

    python benchmarks/morph_evidence.py $FACEWARD_DATA/photos/neutral_front $FACEWARD_DATA/congress

Each face is warped as a whole and blended in one half only, so its shape says nothing of the place. The people
are the last 16 of each folder that the detector was not trained on. Chance is 0.5, and half of the peaks.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import torch

from faceward_core.media.pixels import resize, through_jpeg
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import cut_face, find_box
from faceward_core.morph.making import blending
from faceward_core.morph.making.chains import print_and_scan
from faceward_core.morph.making.framing import read_framed
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import without
from faceward_core.report.morph_evidence import MAP_LEVELS
from faceward_core.tables import format_table

PEOPLE = 16
CHAINS = {"digital": lambda pixels, rng: through_jpeg(pixels, 90), "print_scan": print_and_scan}


def half_morphs(host, guest):
    """Pixels, the face's mask and the blended part's, for the left, right, upper and lower half."""
    warped = blending.to_common_shape([host, guest], [1, 1])
    whole = blending.average(warped, [1, 1])
    face, (y, x) = blending.splice_mask(whole), np.indices(whole.pixels.shape[:2])
    across, down = x - whole.landmarks[30, 0], y - whole.landmarks[30, 1]
    for depth in (-across, across, -down, down):
        part = face * (depth[..., None] / 12 + 0.5).clip(0, 1)
        yield blending.splice(whole, warped[0], part).pixels, face, part


def measure(system, portraits, finder, chain):
    rng, trials, marked = np.random.default_rng(0), [], 0
    for host, guest in zip(portraits, portraits[1:] + portraits[:1], strict=True):
        box, _ = find_box(host.pixels, Path(), finder)
        marked += system.evidence_map(cut_face(chain(host.pixels, rng), box)).max() >= sorted(MAP_LEVELS)[1]
        for pixels, *masks in half_morphs(host, guest):
            face, part = (cut_face(mask, box).pixels[..., 0] > 0.5 for mask in masks)
            levels = resize(system.evidence_map(cut_face(chain(pixels, rng), box)), *face.shape)[face]
            shown = levels.max() >= min(MAP_LEVELS)
            trials.append(
                (ErrorCurve.of(levels, part[face]).auc, shown, shown and part[face][levels.argmax()])
            )
    auc, shown, hits = np.sum(trials, axis=0)
    return [
        f"{auc / len(trials):.2f}",
        f"{shown:.0f} of {len(trials)}",
        f"{hits:.0f}",
        f"{marked} of {len(portraits)}",
    ]


if __name__ == "__main__":
    detector, reader, rows = Detector.load(None, torch.device("cpu")), FaceReader(), []
    for folder, chain in product(sys.argv[1:], CHAINS):
        samples = without(read_dataset([folder]), detector.card.training_people)[-PEOPLE:]
        portraits = list(read_framed(samples, reader)[0].values())
        rows.append(
            [Path(folder).name, chain, *measure(detector.system, portraits, reader.finder, CHAINS[chain])]
        )
    header = [
        "People",
        "Chain",
        "AUC in the face",
        "Morphs marked",
        "Peak in the blended half",
        "Genuine with a clear mark",
    ]
    print(format_table(header, rows))
