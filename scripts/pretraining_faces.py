"""Make the faces that the shipped swappers are pretrained on. Needs dlib's landmark predictor.

    FACEWARD_DATA=... python scripts/pretraining_faces.py [FAMILY ...]

For each family it writes `pretraining/FAMILY/a.safetensors` and `b.safetensors`. Side A is portraits of many people,
made to talk and blink as one GRID talker does, and turned, lit and filmed at random. Side B is nobody: the average of
a dozen portraits. Face n of B has the expression, pose and light of face n of A.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.draw import polygon2mask

from faceward_core.faces.alignment import Framing, cut_crop, map_points
from faceward_core.faces.crops import Crops, save_tensors
from faceward_core.faces.finders import make_finder
from faceward_core.files import atomic_output
from faceward_core.media.photos import find_photos, read_photo
from faceward_core.media.pixels import rescale, to_grey, to_uint8
from faceward_core.media.video import read_frames
from faceward_core.morph.making.warping import Portrait, warp
from faceward_core.progress import steps

WORKING = Framing(120, 0.6)
WIDTH = WORKING.size * WORKING.coverage
SIDE = 64
PAIRS, AVERAGED = 4500, 12
# The shares of side A that are the talker's real frames, B himself, and portraits that smile.
REAL, HIMSELF, SMILING = 0.12, 0.06, 0.3
BLINKS = 0.12
JAW, MOUTH, INNER_LIPS = slice(0, 17), slice(48, 68), slice(60, 68)
FEATURES = [17, 19, 24, 26, 14, 11, 8, 5, 2]


@dataclass(frozen=True)
class Family:
    number: int
    half: int
    """Which half of the people it sees. The judge has its own."""
    coverage: float
    lightness: float
    """Where B's portraits lie among them, from the darkest picture to the lightest."""
    caricature: float = 0.0
    """How much further B is moved from the average of everyone, in shape and in shading."""
    beards: float = 0.0
    """The share of side A that is given facial hair, which a swapper otherwise takes for an open mouth."""


FAMILIES = {
    "surrogate": Family(0, 1, 0.7, 0.15),
    "developer": Family(1, 1, 0.66, 0.85),
    "judge": Family(2, 0, 0.8, 0.5, 0.7, 0.4),
}


@dataclass(frozen=True)
class Expression:
    """How one frame differs from the talker at rest."""

    frame: Portrait
    motion: np.ndarray
    shading: np.ndarray


def aligned(picture: np.ndarray, landmarks: np.ndarray) -> Portrait:
    matrix = WORKING.fit(landmarks)
    return Portrait(
        cut_crop(picture, matrix, WORKING.size).permute(1, 2, 0).numpy(), map_points(matrix, landmarks)
    )


def faces_in(pictures: list[np.ndarray]) -> list[Portrait]:
    """The face where the first picture has it."""
    finder = make_finder("dlib")
    boxes = finder.detect(pictures[0])
    return [aligned(picture, finder.landmarks(picture, boxes[0])) for picture in pictures if len(boxes)]


def opening(face: Portrait) -> float:
    return float(face.landmarks[65:68, 1].mean() - face.landmarks[61:64, 1].mean())


def smiles(face: Portrait) -> bool:
    return opening(face) > 0.025 * WIDTH


def average(faces: list[Portrait]) -> Portrait:
    shape = np.mean([face.landmarks for face in faces], 0)
    return Portrait(to_uint8(np.mean([warp(face, shape).pixels for face in faces], 0)), shape)


def region(outline: np.ndarray, softness: float = 0.0) -> np.ndarray:
    return gaussian_filter(polygon2mask((WORKING.size,) * 2, outline[:, ::-1]) * 1.0, softness)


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


def depths() -> np.ndarray:
    """(68, 1): how far each landmark moves when the head turns, as if the face were a dome with a nose on it."""
    from_middle = (WORKING.template - WORKING.template[29]) / WIDTH
    depth = 0.4 * np.exp(-np.square(from_middle / (0.45, 0.8)).sum(1))
    depth[27:36] += (0, 0.03, 0.07, 0.12, 0.03, 0.05, 0.07, 0.05, 0.03)
    return WIDTH * (depth - depth[17:].mean())[:, None]


DEPTHS = depths()


def animated(face: Portrait, shape: np.ndarray, expression: Expression, mouth: Portrait | None) -> Portrait:
    """The face in that shape, with the expression's shading. A closed mouth has no inside, so `mouth` lends one."""
    pixels = warp(face, shape).pixels.astype(float)
    shading = to_uint8(128 + 128 * expression.shading)[..., None]
    shading = warp(Portrait(shading, expression.frame.landmarks), shape, interpolation="bilinear").pixels
    features = region(shape[FEATURES], 2.5)
    pixels *= np.exp((shading / 128 - 1) * features[..., None])
    if mouth:
        lent, skin = warp(mouth, shape).pixels, features > 0.5
        lent = lent * pixels[skin].mean(0) / lent[skin].mean(0)
        pixels += region(shape[INNER_LIPS], 0.6)[..., None] * (lent - pixels)
    return Portrait(to_uint8(pixels), shape)


def blinking(shape: np.ndarray, closed: float) -> np.ndarray:
    """dlib's landmarks hardly follow the talker's eyelids."""
    shape, upper, lower = shape.copy(), [37, 38, 43, 44], [41, 40, 47, 46]
    shape[upper] += closed * (shape[lower] - shape[upper])
    return shape


def filmed(face: Portrait, rng: np.random.Generator) -> Portrait:
    """In a random light, through a random camera."""
    y, x = np.indices(face.pixels.shape[:2]) / WORKING.size * 2 - 1
    side, top = rng.normal(0, (0.22, 0.15))
    light = np.exp(side * np.tanh(2.5 * x) + top * y - abs(side) / 3 - rng.exponential(0.15))
    cast = np.exp(-rng.exponential((0.04, 0.04, 0.12)))
    pixels = (face.pixels / 255) ** rng.uniform(0.75, 1.3) * light[..., None] * cast
    pixels += rng.uniform(-0.2, 0.4) * (pixels.mean(2, keepdims=True) - pixels)
    pixels = gaussian_filter(pixels, rng.uniform(0, 1.1), axes=(0, 1))
    return Portrait(to_uint8(255 * pixels), face.landmarks)


def bearded(face: Portrait, rng: np.random.Generator) -> Portrait:
    """With a moustache, and mostly a goatee or a full beard, in any shade from black to grey."""
    points = face.landmarks
    corners = points[[48, 54]] + WIDTH * rng.uniform(0.02, 0.08) * np.array([[-1, 0], [1, 0]])
    top = points[31:36] + rng.uniform(0.1, 0.45) * (points[49:54] - points[31:36])
    outlines = [points[[64, 62, 60]], points[10:5:-1], points[rng.integers(13, 15) : rng.integers(1, 3) : -1]]
    kind = rng.choice(3, p=[0.2, 0.35, 0.45])
    upper = np.vstack([corners[:1], top, corners[1:]])
    hair = region(np.vstack([upper, outlines[kind]]), rng.uniform(0.7, 1.8))
    lips = region(points[48:60], 0.6)
    chin = gaussian_filter(np.roll(lips, round(0.07 * WIDTH), 0), 2) * rng.uniform(0, 1)
    strands = gaussian_filter(rng.normal(0, 0.5, hair.shape), (1.1, 0.6))
    cover = (hair * (1 - chin) * (rng.uniform(0.4, 0.95) + strands)).clip(0, 1) * (1 - lips)
    skin = face.pixels[region(points[FEATURES]) > 0.5].mean(0)
    shade = min(1.1, 0.1 + rng.exponential(0.22))
    colour = shade * (skin + min(shade, 0.8) * (skin.mean() - skin))
    pixels = face.pixels * (1 + lips[..., None] * rng.uniform(-0.15, 0.3))
    return Portrait(to_uint8(pixels + cover[..., None] * (colour - pixels)), points)


def relit(face: Portrait, like: Portrait) -> Portrait:
    """With the other's mean colour, and its fall of light from side to side and from top to bottom."""
    skin = region(face.landmarks[FEATURES]) > 0.5
    y, x = np.indices(skin.shape) / WORKING.size * 2 - 1
    terms = np.stack([np.ones_like(x), np.tanh(3 * x), np.tanh(2 * y)], 2)
    ratio = np.log((to_grey(like.pixels) + 12.0) / (to_grey(face.pixels) + 12.0))
    pixels = face.pixels * np.exp(terms @ np.linalg.lstsq(terms[skin], ratio[skin])[0])[..., None]
    return Portrait(to_uint8(pixels * like.pixels[skin].mean(0) / pixels[skin].mean(0)), face.landmarks)


def pair(
    person: Portrait | None, nobody: Portrait, move: Expression, rng: np.random.Generator
) -> tuple[Portrait, Portrait]:
    """A portrait, or for None the talker's own frame, and B doing the same."""
    turn = DEPTHS * rng.normal(0, (0.2, 0.08)).clip(-0.5, 0.5)
    motion, mouth = move.motion * rng.uniform(0.9, 1.6), move.frame
    closed = rng.uniform(0.5, 0.95) if rng.random() < BLINKS else rng.uniform(-0.2, 0.2)
    if person is None:
        motion, rest = move.motion, move.frame.landmarks - move.motion
        a = warp(move.frame, blinking(move.frame.landmarks + turn, closed))
    elif smiles(person):
        rest = person.landmarks
        a = mouth = animated(person, blinking(rest + motion / 3 + turn, closed), move, None)
        smile = np.zeros_like(rest)
        smile[MOUTH] = (rest - nobody.landmarks)[MOUTH]
        smile[MOUTH] -= smile[MOUTH].mean(0)
        motion = motion / 3 + smile
    else:
        rest = person.landmarks
        a = animated(person, blinking(rest + motion + turn, closed), move, mouth)
    # Only sideways: a long nose cannot be told from a bowed head.
    own_turn = DEPTHS * [float(np.linalg.lstsq(DEPTHS, (rest - nobody.landmarks)[:, 0])[0][0]), 0]
    shape = blinking(nobody.landmarks + motion + turn + own_turn, closed)
    shape[JAW] = a.landmarks[JAW]  # a swap has to fit A's head
    a = filmed(a, rng)
    return a, relit(animated(nobody, shape, move, mouth), a)


def make_nobody(portraits: list[Portrait], family: Family) -> Portrait:
    """Faces that look alike keep some character in their average, and sharpening brings back its edges."""
    looks = np.array([face.pixels[::5, ::5].ravel() for face in portraits], float)
    first = looks[np.argsort(looks.mean(1))[int(len(looks) * family.lightness)]]
    face = average([portraits[index] for index in np.linalg.norm(looks - first, axis=1).argsort()[:AVERAGED]])
    if family.caricature:
        everyone = average(portraits)
        shape = face.landmarks + family.caricature * (face.landmarks - everyone.landmarks)
        own, usual = (warp(one, shape).pixels + 12.0 for one in (face, everyone))
        unusual = np.log(own / usual).mean(2)
        unusual -= gaussian_filter(unusual, 8)
        face = Portrait(to_uint8(own * np.exp(family.caricature * unusual)[..., None] - 12), shape)
    detail = face.pixels - gaussian_filter(face.pixels.astype(float), 2.0, axes=(0, 1))
    return Portrait(to_uint8(face.pixels + 0.7 * detail), face.landmarks)


def make_family(name: str, data: Path) -> None:
    family = FAMILIES[name]
    rng = np.random.default_rng(family.number)
    photos = find_photos(data / "photos") + find_photos(data / "congress")
    people = sorted({photo.stem.split("_")[0] for photo in photos})[family.half :: 2]
    own = [one for one in photos if one.stem.split("_")[0] in people]
    pictures = (rescale(one, min(1, 500 / len(one)), "bilinear") for one in map(read_photo, own))
    portraits = [face for one in steps(pictures, "Reading portraits", len(own)) for face in faces_in([one])]
    smiling, resting = ([face for face in portraits if smiles(face) == kind] for kind in (True, False))
    nobody = make_nobody(resting, family)
    moves = expressions(sorted((data / "video/talker01").iterdir())[family.number :: 3])
    # Open mouths and blinks are rare in speech, and are what a swap has to follow.
    eyes = region(WORKING.template[[17, 26, 29]]) > 0
    chances = np.array(
        [np.square(move.motion[36:]).mean() + np.square(move.shading[eyes]).mean() * 35 for move in moves]
    )
    chances = np.minimum(chances, np.percentile(chances, 97))
    groups: list[Sequence[Portrait | None]] = [[None], [nobody], smiling, resting]
    framing, crops = Framing(SIDE, family.coverage), []
    for number in steps(range(PAIRS), "Animating"):
        group = groups[rng.choice(4, p=[REAL, HIMSELF, SMILING, 1 - REAL - HIMSELF - SMILING])]
        move = moves[rng.choice(len(moves), p=chances / chances.sum())]
        faces = pair(group[rng.integers(len(group))], nobody, move, rng)
        if family.beards and rng.random() < family.beards:
            faces = bearded(faces[0], rng), faces[1]
        # Both are cut where A's landmarks say, and with A's outline, as a swap is.
        crops.append([Crops.cut(face.pixels, faces[0].landmarks, framing, number) for face in faces])
    for side, own_crops in zip("ab", zip(*crops, strict=True), strict=True):
        with atomic_output(Path("pretraining", name, f"{side}.safetensors")) as partial:
            save_tensors(Crops.join(own_crops).tensors(), partial)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or FAMILIES:
        make_family(chosen, Path(os.environ["FACEWARD_DATA"]))
