"""What a face finder is, and how any finder is used on a picture: a scan at several sizes, then a closer look."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from faceward_core.faces.alignment import Framing, cut_view, map_points, scaling, shifting
from faceward_core.faces.shape import bounding_box, overlap, shape_in_box
from faceward_core.media.pictures import Picture
from faceward_core.media.pixels import rescale, shrink

SMALLEST_FACE = 24
MAX_SCAN_PIXELS = 3840 * 2160
# The scores from which a face needs no second look, is believed, and is worth a closer look.
CLEAR, SURE, POSSIBLE = 0.8, 0.7, 0.3
SAME_FACE_OVERLAP = 0.3
# A photo is scanned at no more than this many pixels a side, unless that shows no face.
PHOTO_SIDE = 1280
# A small picture costs little, so it is not scaled below this many pixels a side.
THOROUGH_SIDE = 640
DIM_LEVEL = 64
TILT_SLACK = np.radians(15)


@dataclass(frozen=True)
class Detection:
    box: np.ndarray
    """Left, top, right and bottom, in the finder's own manner. The landmarks mean the same for all finders."""
    landmarks: np.ndarray
    """(68, 2) as x, y, in the iBUG order."""
    score: float = 1.0
    """From 0 to 1; see SURE and POSSIBLE."""

    @classmethod
    def from_box(cls, box: Sequence[float] | np.ndarray, score: float = 1.0) -> "Detection":
        """The average face, in a box that reaches from the brows to the chin."""
        sides = np.asarray(box, float)
        return cls(sides, shape_in_box(sides), score)

    @classmethod
    def from_drawn_box(cls, box: Sequence[float]) -> "Detection":
        """The average face in a box that a person drew around a face, which takes in the forehead if it is tall."""
        left, top, right, bottom = box
        return cls.from_box([left, max(top, bottom - 1.1 * (right - left)), right, bottom])

    @property
    def size(self) -> float:
        return float(np.sqrt((self.box[2:] - self.box[:2]).prod()))

    def mapped(self, matrix: np.ndarray) -> "Detection":
        """In other coordinates. The box keeps its shape and stays upright."""
        centre = map_points(matrix, (self.box[:2] + self.box[2:]) / 2)
        half = np.hypot(*matrix[0, :2]) * (self.box[2:] - self.box[:2]) / 2
        box = np.concatenate([centre - half, centre + half])
        return replace(self, box=box, landmarks=map_points(matrix, self.landmarks))


class FaceFinder:
    """A finder needs only `find`. A user's own is built with no arguments, or with `models` and `device`."""

    name = ""
    """For summaries and cache keys; a user's finder gets its class path."""
    face_widths: tuple[float, float] = (40, np.inf)
    """The widths in pixels at which `find` sees a face. Pictures are scaled to suit."""
    close_up = Framing(180, 0.55)
    """How a face is shown to `find` for a closer look."""
    sees_landmarks = True
    """False if the landmarks are only as good as the box."""
    sees_profiles = True

    def find(self, picture: np.ndarray) -> list[Detection]:
        """The faces in (height, width, 3) uint8 RGB. Several threads may call it at once."""
        raise NotImplementedError

    def find_batch(self, pictures: Sequence[np.ndarray]) -> list[list[Detection]]:
        """`find` for pictures of one size."""
        return [self.find(picture) for picture in pictures]

    def detect(self, picture: np.ndarray, lenient: bool = False) -> np.ndarray:
        """The (N, 4) boxes of `find`."""
        least = POSSIBLE if lenient else SURE
        return np.array([face.box for face in self.find(picture) if face.score >= least]).reshape(-1, 4)

    def landmarks(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(68, 2) for a face that something else has found."""
        guess = Detection.from_box(box)
        return (settle(picture, guess, self) or guess).landmarks


def same_face(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of landmarks lie on one face."""
    return overlap(bounding_box(first), bounding_box(second)) > SAME_FACE_OVERLAP


def distinct(faces: Sequence[Detection]) -> list[Detection]:
    """The surest detection of each face."""
    kept: list[Detection] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if not any(same_face(face.landmarks, other.landmarks) for other in kept):
            kept.append(face)
    return kept


def candidates(
    picture: Picture, finder: FaceFinder, smallest: float = SMALLEST_FACE, sideways: bool = False
) -> list[Detection]:
    """What may be faces, from `smallest` pixels wide up to the whole picture; larger ones also `sideways`."""
    height, width = picture.shape[:2]
    narrowest, widest = finder.face_widths
    zoom = max(narrowest / smallest, min(1.0, THOROUGH_SIDE / max(height, width)))
    zoom = min(zoom, 2.0, (MAX_SCAN_PIXELS / (height * width)) ** 0.5)
    whole = picture[:, :]
    views = [_brightened(shrink(whole, 2) if zoom == 0.5 else rescale(whole, zoom, "bilinear"))]
    while min(views[-1].shape[:2]) > widest:
        views.append(shrink(views[-1], 3))
    looks = [(view, scaling(width / view.shape[1], height / view.shape[0])) for view in views]
    if sideways and finder.sees_profiles:
        view, back = looks[min(1, len(looks) - 1)]
        looks.append((np.rot90(view, 1), back @ [[0, -1, view.shape[1] - 1], [1, 0, 0], [0, 0, 1]]))
        looks.append((np.rot90(view, -1), back @ [[0, 1, 0], [-1, 0, view.shape[0] - 1], [0, 0, 1]]))
    found = [face.mapped(back) for view, back in looks for face in finder.find(np.ascontiguousarray(view))]
    return distinct([face for face in found if face.score >= POSSIBLE])


def _brightened(pixels: np.ndarray) -> np.ndarray:
    """Dim pictures with their light turned up."""
    middle = pixels[
        len(pixels) // 4 : -len(pixels) // 4 : 2, pixels.shape[1] // 4 : -pixels.shape[1] // 4 : 2
    ]
    level = max(float(middle.mean()) if middle.size else DIM_LEVEL, 2.0)
    if level >= DIM_LEVEL:
        return pixels
    gained = np.arange(256) * DIM_LEVEL / level
    return (255 * np.tanh(gained / 255)).astype(np.uint8).take(pixels)


class CloseUp(NamedTuple):
    """An upright view, at the size that suits the finder, of the place where a face is expected."""

    expected: np.ndarray
    matrix: np.ndarray
    pixels: np.ndarray

    @classmethod
    def cut(cls, picture: Picture, expected: np.ndarray, finder: FaceFinder) -> "CloseUp":
        matrix = finder.close_up.fit(expected)
        # A finder that is unsure takes the view's tilt for the face's, so a view turned all the way would spin.
        slack = np.clip(np.arctan2(matrix[1, 0], matrix[0, 0]), -TILT_SLACK, TILT_SLACK)
        cos, sin, centre = np.cos(slack), np.sin(slack), (finder.close_up.size - 1) / 2
        back = (
            shifting(centre, centre) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] @ shifting(-centre, -centre)
        )
        matrix = back @ matrix
        return cls(expected, matrix, _brightened(cut_view(picture, matrix, finder.close_up.size)))

    @classmethod
    def from_afar(cls, picture: Picture, expected: np.ndarray, finder: FaceFinder) -> "CloseUp":
        """Not turned, with more of the body, and with the picture's edge as its own where the face is near one."""
        size, box = finder.close_up.size, bounding_box(expected)
        width = max(finder.face_widths[0] * 1.2, size * finder.close_up.coverage * 0.6)
        scale = width / max(np.sqrt((box[2:] - box[:2]).prod()), 1)
        room = np.maximum(scale * np.array(picture.shape[1::-1]) - size, 0)
        corner = (scale * (box[:2] + box[2:]) / 2 - size / 2).clip(0, room)
        matrix = shifting(*-corner) @ scaling(scale)
        return cls(expected, matrix, cut_view(picture, matrix, size))


def look_closer(close_ups: Sequence[CloseUp], finder: FaceFinder) -> list[Detection | None]:
    """For each close-up, the face at the expected place."""
    matches = []
    for view, faces in zip(close_ups, finder.find_batch([view.pixels for view in close_ups]), strict=True):
        mapped = (face.mapped(np.linalg.inv(view.matrix)) for face in faces if face.score >= POSSIBLE)
        matches.append(_surest(face for face in mapped if same_face(face.landmarks, view.expected)))
    return matches


def look_twice(picture: Picture, close_ups: Sequence[CloseUp], finder: FaceFinder) -> list[Detection | None]:
    """`look_closer`, and from afar where that leaves doubt: a blurred or half-hidden face is told by its body."""
    found = look_closer(close_ups, finder)
    doubtful = [index for index, face in enumerate(found) if not face or face.score < CLEAR]
    views = [CloseUp.from_afar(picture, close_ups[index].expected, finder) for index in doubtful]
    for index, face in zip(doubtful, look_closer(views, finder), strict=True):
        found[index] = _surest([found[index], face])
    return found


def _surest(faces: Iterable[Detection | None]) -> Detection | None:
    return max(filter(None, faces), key=lambda face: face.score, default=None)


def confirm(picture: Picture, rough: Sequence[Detection], finder: FaceFinder) -> list[Detection]:
    """What a closer look makes of the candidates, the surest first."""
    found = look_twice(picture, [CloseUp.cut(picture, face.landmarks, finder) for face in rough], finder)
    return distinct([face for face in found if face])


def settle(picture: Picture, rough: Detection, finder: FaceFinder) -> Detection | None:
    """The mean over several closer looks, which is steadier than one. None if most show no face."""
    points = [*confirm(picture, [rough], finder), rough][0].landmarks
    centre, size = points.mean(0), np.ptp(points, axis=0).max()
    views = [
        (points - centre) * zoom + centre + size * np.array(shift)
        for zoom in (0.9, 1.1)
        for shift in ((-0.03, -0.03), (0.0, 0.03), (0.03, 0.0))
    ]
    found = [
        face for face in look_closer([CloseUp.cut(picture, view, finder) for view in views], finder) if face
    ]
    if 2 * len(found) < len(views):
        return None
    return Detection(
        np.mean([face.box for face in found], 0),
        np.mean([face.landmarks for face in found], 0),
        float(np.mean([face.score for face in found])),
    )


def find_in_picture(picture: np.ndarray, finder: FaceFinder) -> list[Detection]:
    """The faces of a still picture of any size, largest first."""
    longest = max(picture.shape[:2])
    # A large photo is slow to scan for small faces, and HOG sees no face that touches the edges.
    tries = [
        (max(SMALLEST_FACE, finder.face_widths[0] * longest / PHOTO_SIDE), 0),
        (longest / 4, longest // 4),
    ]
    if tries[0][0] > SMALLEST_FACE:
        tries.append((SMALLEST_FACE, 0))
    for smallest, margin in tries:
        padded = np.pad(picture, ((margin,), (margin,), (0,)), "edge") if margin else picture
        back = shifting(-margin, -margin)
        settled = (
            settle(picture, face.mapped(back), finder) for face in candidates(padded, finder, smallest)
        )
        if faces := distinct([face for face in settled if face and face.score >= SURE]):
            return sorted(faces, key=lambda face: -face.size)
    return []
