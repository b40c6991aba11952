"""Count a detector's verdicts, at its own thresholds, on people that it was not trained on.

python benchmarks/morph_verdicts.py MORPHS OTHER_TOOL [MODEL]

MORPHS is from `faceward morph`, and OTHER_TOOL from morph_sets.py.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

from faceward_core.media.pixels import resize, through_jpeg
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.making.chains import CHAINS
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import labels_of, without
from faceward_core.tables import format_table

SIZES = (1350, 400, 240, 150)


def cases(morphs, other):
    for tool in ("whole", "spliced", "deep"):
        for chain in ("digital", "print_scan"):
            yield tool, chain, read_dataset([morphs], [tool])
    for chain in list(CHAINS):
        yield "poisson", chain, read_dataset([other / "poisson"])
    for side in SIZES:
        CHAINS[f"{side} pixels"] = lambda pixels, rng, side=side: through_jpeg(resize(pixels, side, side), 85)
        yield "averages", f"{side} pixels", read_dataset([other / "averages"])
    yield "grid", "digital", read_dataset([other / "grid"])


if __name__ == "__main__":
    morphs, other, *model = map(Path, sys.argv[1:])
    detector, reader = Detector.load(model[0] if model else None, torch.device("cpu")), FaceReader()
    judge = cache(lambda sample: detector.judge(reader.face(sample)))
    rows = []
    for name, chain, listed in cases(morphs, other):
        unseen = without(listed, detector.card.training_people)
        samples = reader.usable(replace(sample, chain=chain) for sample in unseen)
        eer = ErrorCurve.of([judge(sample).score for sample in samples], labels_of(samples)).eer
        counts = [
            [judge(sample).verdict for sample in samples if sample.is_morph == label].count(verdict)
            for label in (False, True)
            for verdict in ("bona_fide", "unsure", "morph")
        ]
        cells = [" / ".join(map(str, part)) for part in (counts[:3], counts[3:])]
        rows.append([name, chain, f"{100 * eer:.1f}", *cells, str(len(unseen) - len(samples))])
    outcomes = "bona fide / unsure / morph"
    print(
        format_table(["Set", "Chain", "EER %", f"Real: {outcomes}", f"Morphs: {outcomes}", "No face"], rows)
    )
