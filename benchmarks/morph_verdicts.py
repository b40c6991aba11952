"""A detector's error rates, and its verdicts at its own thresholds, on people that it was not trained on.

    python benchmarks/morph_verdicts.py $FACEWARD_DATA SETS [MODEL]

SETS is from morph_live_sets.py and morph_sets.py. The one exception is `diffusion`, which is too small to leave
anyone out. Print and scan takes only the FRLL people of the development split, for every model.
"""

import csv
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from morph_splits import congress_parts, design_half

from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import labels_of, people_in, split, without
from faceward_core.tables import format_table

TOOLS = ("facemorpher", "opencv", "webmorph", "stylegan")
# Model-labelled from the portraits, so it is how people look there and not who they are.
GROUPS = Path(__file__).with_name("congress_groups.csv")


def cells(judgements, is_morph):
    """The EER in percent, then the verdicts of real photos and of morphs."""
    groups = [
        [one for one, label in zip(judgements, is_morph, strict=True) if label == kind] for kind in (0, 1)
    ]
    counts = (
        " / ".join(
            str([one.verdict for one in group].count(name)) for name in ("bona_fide", "unsure", "morph")
        )
        for group in groups
    )
    eer = all(groups) and f"{100 * ErrorCurve.of([one.score for one in judgements], is_morph).eer:.1f}"
    return [eer or "", *counts]


def frll_cases(data):
    everything = read_dataset([data / "photos", data / "FRLL-Morphs"])
    compared_on = set(design_half(everything))
    for name, chain, samples in (
        ("FRLL", "digital", everything),
        ("FRLL", "equalised", everything),
        ("FRLL without the design half", "equalised", [one for one in everything if one not in compared_on]),
        ("FRLL", "equalised_print_scan", split(everything, everything)[1]),
    ):
        for tools in (*((tool,) for tool in TOOLS), TOOLS):
            label = f"{name}, {tools[0] if len(tools) == 1 else 'all tools'}"
            yield label, chain, [one for one in samples if one.tool in ("", *tools)]


def other_cases(data, sets):
    for chain in ("digital", "print_scan"):
        yield "Congress, poisson", chain, read_dataset([sets / "congress"])
    yield "GRID, poisson", "digital", read_dataset([sets / "grid"])
    tested = congress_parts(data)[2]
    again = [one for one in read_dataset([data / "congress-again"]) if one.people[0] in people_in(tested)]
    yield "Congress, as published", "digital", tested
    yield "Congress, another sitting", "digital", again
    looks = {row["person"]: row for row in csv.DictReader(GROUPS.read_text().splitlines())}
    for column in ("sex", "skin"):
        for group in sorted({row[column] for row in looks.values()}):
            yield (
                f"Congress, both, {group}",
                "digital",
                [one for one in tested + again if looks[one.people[0]][column] == group],
            )


if __name__ == "__main__":
    data, sets, *model = map(Path, sys.argv[1:])
    detector, reader = Detector.load(model[0] if model else None, torch.device("cpu")), FaceReader()
    judge, rows = cache(lambda sample: detector.judge(reader.face(sample))), []
    cases = [
        (name, chain, without(listed, detector.card.training_people))
        for name, chain, listed in (*frll_cases(data), *other_cases(data, sets))
    ]
    for name, chain, listed in (*cases, ("Diffusion", "digital", read_dataset([sets / "diffusion"]))):
        samples = reader.usable(replace(sample, chain=chain) for sample in listed)
        rows.append(
            [
                name,
                chain,
                *cells(list(map(judge, samples)), labels_of(samples)),
                str(len(listed) - len(samples)),
            ]
        )
    print(format_table(["Set", "Chain", "EER %", "Real", "Morphs", "No face"], rows))
    print("Counts are bona fide / unsure / morph.")
