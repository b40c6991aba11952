"""Compare the single-photo detector with the differential one, on people whom neither was trained on.

    python benchmarks/morph_live.py $FACEWARD_DATA SETS [MODEL]

SETS is from morph_live_sets.py. A morph is paired with a capture of each of its two people. The one exception
is `diffusion`, which is too small to leave out the people whom the single-photo detector was trained on.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from morph_verdicts import cells

from faceward_core.faces.identity import SAME_PERSON_DISTANCE, find_recogniser
from faceward_core.morph.captures import with_captures
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import SHIPPED_DIFFERENTIAL, Detector
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import labels_of
from faceward_core.tables import format_table

CASES = [
    ("frll", ["stylegan"], "photos/smiling_front"),
    ("frll", ["webmorph", "opencv", "facemorpher"], "photos/smiling_front"),
    ("congress", [], "congress-again"),
    ("diffusion", [], "photos/smiling_front"),
]


if __name__ == "__main__":
    data, sets, *model = map(Path, sys.argv[1:])
    single, paired = (
        Detector.load(path, torch.device("cpu")) for path in (None, (*model, SHIPPED_DIFFERENTIAL)[0])
    )
    reader, rows = FaceReader(), []
    reader.recogniser = find_recogniser()
    alone = cache(lambda sample: single.judge(reader.face(sample)))
    for name, tools, captures in CASES:
        listed = with_captures(read_dataset([sets / name], tools), read_dataset([data / captures]))
        for chain in ["digital"] if name == "diffusion" else ["digital", "print_scan"]:
            pairs = reader.usable(replace(sample, chain=chain) for sample in listed)
            is_morph = labels_of(pairs)
            row = [" ".join([name, *tools]), chain, f"{(~is_morph).sum()} / {is_morph.sum()}"]
            row += cells([alone(replace(sample, capture=None)) for sample in pairs], is_morph)
            row += cells([paired.judge(face) for face in reader.faces(pairs)], is_morph)
            if reader.recogniser:
                real = reader.faces([sample for sample in pairs if not sample.is_morph])
                row.append(str(sum(face.distance_to_capture >= SAME_PERSON_DISTANCE for face in real)))
            rows.append(row)
    header = [
        "Set",
        "Chain",
        "Real / morph pairs",
        "Alone: EER %",
        "Real",
        "Morphs",
        "With capture: EER %",
        "Real",
        "Morphs",
    ]
    print(format_table(header + ["Real, called different people"] * bool(reader.recogniser), rows))
    print("Counts are bona fide / unsure / morph.")
