"""What a face finder is, and how any finder is used on a picture: a scan at several sizes, then a closer look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from faceward_core.faces.alignment import Framing, cut_crop, fit_similarity, map_points
from faceward_core.faces.shape import bounding_box, overlap, shape_in_box
from faceward_core.media.pixels import rescale

SMALLEST_FACE = 24
MAX_SCAN_PIXELS = 3840 * 2160
# A score from which a face is believed, and one from which it is worth a closer look or is kept in a track.
SURE, POSSIBLE = 0.7, 0.3
SAME_FACE_OVERLAP = 0.3
# A photo is scanned at no more than this many pixels a side, unless that shows no face.
PHOTO_SIDE = 1280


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


def scan(picture: np.ndarray, finder: FaceFinder, smallest: float = SMALLEST_FACE) -> list[Detection]:
    """What may be faces, from `smallest` pixels wide up to the whole picture."""
    height, width = picture.shape[:2]
    narrowest, widest = finder.face_widths
    zoom = min(narrowest / smallest, 2.0, (MAX_SCAN_PIXELS / (height * width)) ** 0.5)
    found, view = [], rescale(picture, zoom, "bilinear")
    while True:
        x, y = width / view.shape[1], height / view.shape[0]
        back = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        found += [face.mapped(back) for face in finder.find(view) if face.score >= POSSIBLE]
        if min(view.shape[:2]) <= widest:
            return distinct(found)
        view = rescale(view, 1 / 3, "bilinear")


def look_closer(
    picture: np.ndarray, expected: Sequence[np.ndarray], finder: FaceFinder
) -> list[Detection | None]:
    """For each set of landmarks, the face found there in an upright view of the size that suits the finder."""
    matrices = [finder.close_up.fit(landmarks) for landmarks in expected]
    views = [cut_crop(picture, matrix, finder.close_up.size).permute(1, 2, 0).numpy() for matrix in matrices]
    matches = []
    for landmarks, matrix, faces in zip(expected, matrices, finder.find_batch(views), strict=True):
        mapped = (face.mapped(np.linalg.inv(matrix)) for face in faces if face.score >= POSSIBLE)
        near = [face for face in mapped if same_face(face.landmarks, landmarks)]
        matches.append(max(near, key=lambda face: face.score, default=None))
    return matches


def settle(picture: np.ndarray, rough: Detection, finder: FaceFinder) -> Detection | None:
    """The mean over several closer looks, which is steadier than one. None if most show no face."""
    (first,) = look_closer(picture, [rough.landmarks], finder)
    points = (first or rough).landmarks
    centre, size = points.mean(0), np.ptp(points, axis=0).max()
    views = [
        (points - centre) * zoom + centre + size * np.array(shift)
        for zoom in (0.9, 1.1)
        for shift in ((-0.03, -0.03), (0.0, 0.03), (0.03, 0.0))
    ]
    found = [face for face in look_closer(picture, views, finder) if face]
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
        back = fit_similarity(np.eye(2) + margin, np.eye(2))
        settled = (settle(picture, face.mapped(back), finder) for face in scan(padded, finder, smallest))
        if faces := distinct([face for face in settled if face and face.score >= SURE]):
            return sorted(faces, key=lambda face: -face.size)
    return []
