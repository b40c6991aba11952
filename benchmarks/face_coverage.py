"""How many of the faces in real footage are protected, with each finder side by side.

    python benchmarks/face_coverage.py DATA/wild [--finders yunet dlib] [--sheets DIR]

The folder's faces.json gives, for each video and some of its frames, boxes as left, top, right, bottom. A face is
protected if a track lies on it and the change reaches most of its box. The list need not be complete, so the
tracked boxes of every tenth frame that match none of it are drawn on a sheet, to be judged by eye.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from faceward_core.faces.alignment import Framing, cut_view
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.faces.shape import bounding_box, overlap, pixel_window
from faceward_core.media.photos import write_photo
from faceward_core.media.video import read_frames
from faceward_core.protect.changes import Changes
from faceward_core.protect.controls import RandomNoise
from faceward_core.tables import format_table

EVERY = 10
MATCH_OVERLAP, CHANGED_SHARE = 0.3, 0.5
TILE, TILES_ACROSS = Framing(128, 0.5), 12
COLUMNS = ["Listed faces", "Protected", "Tracked boxes", "Not listed"]


def measure(video: Path, listed: dict[str, list[list[int]]], finder: str) -> tuple[Counter, list[np.ndarray]]:
    footage = find_faces(video, make_finder(finder), required=False)
    noise = RandomNoise(Framing(64), 2, 0)
    changes = Changes(footage, range(len(footage.tracks)), noise, torch.device("cpu"))
    counts, tiles, frames = Counter(), [], range(0, footage.frame_count, EVERY)
    for frame, picture in zip(frames, read_frames(video, frames), strict=True):
        boxes = np.array(listed.get(str(frame), []), float).reshape(-1, 4)
        faces = [track.at(frame) for track in footage.tracks if frame in track.frames]
        matches = np.array([overlap(bounding_box(face), boxes) > MATCH_OVERLAP for face in faces], bool)
        matches = matches.reshape(len(faces), len(boxes))
        changed = np.zeros(picture.shape[:2], bool)
        for change in next(changes([picture], frame)):
            changed[change.window] |= change.levels.any(0)
        reached = [changed[pixel_window(box, *changed.shape)].mean() > CHANGED_SHARE for box in boxes]
        unlisted = [face for face, row in zip(faces, matches, strict=True) if not row.any()]
        protected = int((matches.any(0) & np.array(reached, bool)).sum())
        counts.update(dict(zip(COLUMNS, (len(boxes), protected, len(faces), len(unlisted)), strict=True)))
        tiles += [cut_view(picture, TILE.fit(face), TILE.size) for face in unlisted]
    return counts, tiles


def sheet(tiles: list[np.ndarray]) -> np.ndarray:
    padded = tiles + [np.zeros_like(tiles[0])] * (-len(tiles) % TILES_ACROSS)
    return np.vstack(
        [np.hstack(padded[at : at + TILES_ACROSS]) for at in range(0, len(padded), TILES_ACROSS)]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--finders", nargs="+", default=["yunet", "dlib"])
    parser.add_argument("--sheets", type=Path, help="a folder for the boxes that are not listed")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FACEWARD_CACHE"] = scratch
        for finder in options.finders:
            total, unlisted = Counter(), []
            for name, listed in json.loads((options.folder / "faces.json").read_text()).items():
                counts, tiles = measure(options.folder / name, listed, finder)
                total.update(counts)
                unlisted += tiles
                rows.append([finder, name, *(str(counts[column]) for column in COLUMNS)])
            rows.append([finder, "all", *(str(total[column]) for column in COLUMNS)])
            if options.sheets and unlisted:
                write_photo(options.sheets / f"{finder}.png", sheet(unlisted))
    print(format_table(["Finder", "Video", *COLUMNS], rows))
