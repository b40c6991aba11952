"""Make the faces that the shipped swappers are pretrained on. Needs dlib's landmark predictor.

    FACEWARD_DATA=... python scripts/pretraining_faces.py [surrogate developer judge]

For each family it writes aligned faces to `pretraining/FAMILY/a` and `b`. Side A is portraits of many people.
Side B is nobody: the average of two dozen portraits. Both are made to talk and blink as one GRID talker does,
and are turned and lit at random, so that the encoder learns these apart from who is shown.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.draw import polygon2mask

from faceward_core.faces.alignment import Framing, cut_crop, map_points
from faceward_core.faces.finders import make_finder
from faceward_core.media.photos import find_photos, read_photo, write_photo
from faceward_core.media.pixels import rescale, to_grey, to_uint8
from faceward_core.media.video import read_frames
from faceward_core.morph.making.warping import Portrait, warp
from faceward_core.progress import steps

WORKING = Framing(144, 0.6)
SIDE = 96
VERSIONS_OF_A, FACES_OF_B, AVERAGED = 10, 1200, 24
INNER_LIPS = slice(60, 68)


@dataclass(frozen=True)
class Family:
    number: int
    half: int
    """Which half of the people it sees. The judge has its own."""
    coverage: float


FAMILIES = {"surrogate": Family(0, 1, 0.7), "developer": Family(1, 1, 0.62), "judge": Family(2, 0, 0.8)}


@dataclass(frozen=True)
class Expression:
    """How one frame differs from the talker at rest."""

    frame: Portrait
    motion: np.ndarray
    shading: np.ndarray


def aligned(picture: np.ndarray, landmarks: np.ndarray, framing: Framing = WORKING) -> Portrait:
    matrix = framing.fit(landmarks)
    return Portrait(
        cut_crop(picture, matrix, framing.size).permute(1, 2, 0).numpy(), map_points(matrix, landmarks)
    )


def faces_in(pictures: list[np.ndarray]) -> list[Portrait]:
    """The face where the first picture has it."""
    finder = make_finder("dlib")
    boxes = finder.detect(pictures[0])
    return [aligned(picture, finder.landmarks(picture, boxes[0])) for picture in pictures if len(boxes)]


def opening(face: Portrait) -> float:
    return float(face.landmarks[65:68, 1].mean() - face.landmarks[61:64, 1].mean())


def average(faces: list[Portrait]) -> Portrait:
    shape = np.mean([face.landmarks for face in faces], 0)
    return Portrait(to_uint8(np.mean([warp(face, shape).pixels for face in faces], 0)), shape)


def expressions(clips: list[Path]) -> list[Expression]:
    found = []
    for clip in steps(clips, "Reading the talker"):
        if frames := faces_in(list(read_frames(clip))[::2]):
            rest = average(sorted(frames, key=opening)[: len(frames) // 4])
            for frame in frames:
                now, resting = (to_grey(one.pixels) + 12.0 for one in (frame, warp(rest, frame.landmarks)))
                shading = np.log(now / resting).clip(-0.9, 0.9)
                found.append(Expression(frame, frame.landmarks - rest.landmarks, shading))
    return found


def turned(landmarks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As if the face were a dome with a nose on it."""
    width = WORKING.size * WORKING.coverage
    from_middle = (landmarks - landmarks[29]) / width
    depth = 0.4 * np.exp(-np.square(from_middle / (0.45, 0.8)).sum(1))
    depth[27:36] += (0, 0.03, 0.07, 0.12, 0.03, 0.05, 0.07, 0.05, 0.03)
    return landmarks + width * depth[:, None] * rng.normal(0, (0.2, 0.1)).clip(-0.4, 0.4)


def lit(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    y, x = np.indices(pixels.shape[:2]) / WORKING.size * 2 - 1
    side, top = rng.normal(0, (0.3, 0.2))
    return pixels * np.exp(side * np.tanh(2.5 * x) + top * y - abs(side) / 3)[..., None]


def animated(face: Portrait, expression: Expression, rng: np.random.Generator) -> Portrait:
    smiles = opening(face) > 2
    shape = turned(face.landmarks + expression.motion * (0.5 if smiles else rng.uniform(1, 1.5)), rng)
    pixels = warp(face, shape).pixels.astype(float)
    shading = to_uint8(128 + 128 * expression.shading)[..., None].repeat(3, 2)
    shading = warp(Portrait(shading, expression.frame.landmarks), shape).pixels / 128 - 1
    features = polygon2mask(pixels.shape[:2], shape[[17, 19, 24, 26, 14, 11, 8, 5, 2], ::-1])
    pixels *= np.exp(shading * gaussian_filter(features * 1.0, 3)[..., None])
    if not smiles:  # a closed mouth has no inside to stretch
        talker = warp(expression.frame, shape).pixels
        inside = gaussian_filter(polygon2mask(pixels.shape[:2], shape[INNER_LIPS, ::-1]) * 1.0, 0.7)[
            ..., None
        ]
        pixels += inside * (talker * pixels[features].mean(0) / talker[features].mean(0) - pixels)
    return Portrait(to_uint8(lit(pixels, rng)), shape)


def make_family(name: str, data: Path) -> None:
    family = FAMILIES[name]
    rng = np.random.default_rng(family.number)
    photos = find_photos(data / "photos") + find_photos(data / "congress")
    people = sorted({photo.stem.split("_")[0] for photo in photos})[family.half :: 2]
    pictures = map(
        read_photo, steps([one for one in photos if one.stem.split("_")[0] in people], "Reading portraits")
    )
    portraits = [
        face for one in pictures for face in faces_in([rescale(one, min(1, 600 / len(one)), "bilinear")])
    ]
    moves = expressions(sorted((data / "video/talker01").iterdir())[family.number :: 3])
    # Open mouths and blinks are rare in speech, and are what a swap has to follow.
    chances = np.array(
        [
            np.square(move.motion[36:]).mean() + np.square(move.shading[45:65, 40:104]).mean() * 50
            for move in moves
        ]
    )
    chances = np.minimum(chances, np.percentile(chances, 97))

    def some_moves(count: int) -> list[Expression]:
        return [moves[index] for index in rng.choice(len(moves), count, p=chances / chances.sum())]

    # Faces that look alike keep some character in their average.
    resting = [face for face in portraits if opening(face) < 2]
    looks = np.array([face.pixels[::6, ::6].ravel() for face in resting], float)
    first = looks[np.argsort(looks.mean(1))[len(looks) * (1, 5, 3)[family.number] // 6]]
    nobody = average([resting[index] for index in np.linalg.norm(looks - first, axis=1).argsort()[:AVERAGED]])
    sides = {
        "a": portraits
        + [
            animated(face, move, rng)
            for face in steps(portraits, "Animating")
            for move in some_moves(VERSIONS_OF_A)
        ],
        "b": [animated(nobody, move, rng) for move in some_moves(FACES_OF_B)],
    }
    for side, faces in sides.items():
        for number, face in enumerate(faces):
            crop = aligned(face.pixels, face.landmarks, Framing(SIDE, family.coverage))
            write_photo(Path("pretraining", name, side, f"{number:05}_0.png"), crop.pixels)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or FAMILIES:
        make_family(chosen, Path(os.environ["FACEWARD_DATA"]))
