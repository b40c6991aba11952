"""Do the pretrained swappers really swap? Needs dlib's predictor, and its recogniser in FACEWARD_FACE_MODELS.

    FACEWARD_DATA=... python benchmarks/swaps.py [judge developer surrogate]

Each trains on a person's uploaded clip as `evaluate`'s forger does. swaps.png shows some frames: look at it.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from people import PEOPLE, clip_of
from torch import Tensor

from faceward.workflows.forging import FaceSpan, ForgerPlan, forger_model
from faceward.workflows.options import RunOptions
from faceward_core.faces.alignment import fit_similarity, map_points
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.faces.identity import fetch_recogniser
from faceward_core.faces.shape import AVERAGE_SHAPE
from faceward_core.media.photos import write_photo
from faceward_core.media.pixels import resize
from faceward_core.report.captions import captioned
from faceward_core.tables import format_table

OPTIONS = RunOptions()
# The recogniser is slow, so it sees one frame in so many.
RECOGNISED = 3


def described(video: Tensor, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Who the frames show, and how far the mouth is open. Both come from dlib, which no swapper has met."""
    outliner, recogniser, identities, openings = make_finder("dlib"), fetch_recogniser(), [], []
    pictures = video.permute(0, 2, 3, 1).contiguous().numpy()
    for number, (picture, rough) in enumerate(zip(pictures, landmarks, strict=True)):
        matrix = fit_similarity(AVERAGE_SHAPE, rough)
        centre, half = map_points(matrix, np.full(2, 0.5)), np.hypot(*matrix[0, :2]) / 2
        points = outliner.landmarks(picture, np.r_[centre - half, centre + half])
        if number % RECOGNISED == 0:
            identities.append(recogniser.embed(picture, points))
        openings.append(np.linalg.norm(points[65:68].mean(0) - points[61:64].mean(0)) / half)
    return np.array(identities), np.array(openings)


def measure(family: str, person: str) -> tuple[list[str], np.ndarray]:
    footage = find_faces(clip_of(person), OPTIONS.finder)
    track = footage.tracks[footage.most_prominent()]
    clip = FaceSpan(track.frames, track.landmarks).clip(footage.path, "upload", OPTIONS.finder)
    plan = ForgerPlan([clip], model=forger_model(family))
    forger = plan.train(OPTIONS)
    (swap,) = forger.swap(clip, clip.pixels)
    (a, source_mouth), (swapped, swap_mouth) = (
        described(video, clip.landmarks) for video in (clip.pixels, swap)
    )
    faces = plan.faces_of_b(forger.framing, OPTIONS).pixels[:20, :3]
    large = torch.nn.functional.interpolate(faces, scale_factor=3, mode="bicubic", antialias=True)
    b, _ = described(large, np.tile(3 * forger.framing.template + 1, (len(large), 1, 1)))
    to_a, to_b = (np.linalg.norm(swapped - side.mean(0), axis=1) for side in (a, b))
    check = plan.check(forger, clip, OPTIONS)
    mouth = [np.corrcoef(source_mouth, swap_mouth)[0, 1], np.ptp(source_mouth) / 2]
    figures = [*mouth, to_a.mean(), to_b.mean(), check.clarity]
    row = [family, person, f"{(to_b < to_a).mean():.0%}", *(f"{figure:.2f}" for figure in figures)]
    shown = np.argsort(source_mouth)[np.linspace(0, len(swap) - 1, 4).astype(int)]
    tiles = [
        captioned(resize(video[frame].permute(1, 2, 0).numpy(), 180, 180), caption)
        for frame in shown
        for video, caption in ((clip.pixels, person), (swap, f"FAKE, {family}"))
    ]
    return [*row, "yes" if check.learned_to_swap else "no"], np.hstack(tiles)


if __name__ == "__main__":
    rows, strips = zip(
        *(measure(family, person) for family in sys.argv[1:] or ["judge"] for person in PEOPLE), strict=True
    )
    write_photo(Path("swaps.png"), np.vstack(strips))
    header = [
        "Swapper",
        "Person",
        "Nearer to B",
        "Mouth correlation",
        "Mouth's range",
        "Distance to A",
        "To B",
        "Clarity",
        "Passes",
    ]
    print(format_table(header, list(rows)))
