"""The average face: 68 landmarks in the iBUG order, and the box and the mask of any such shape."""

import math
from typing import Any

import numpy as np

# Thousandths of a HOG detector's box: the mean over the two built-in portraits and their mirror images.
_POINTS = """
38,307 46,428 62,547 84,665 126,778 190,876 279,951 381,1007 500,1023 619,1007 721,951 810,876 874,778
916,665 938,547 954,428 962,307 116,206 165,141 245,116 329,124 405,158 595,158 671,124 755,116 835,141
884,206 500,258 500,339 500,416 500,497 395,546 446,562 500,579 554,562 605,546 212,276 261,241 319,242
372,284 316,292 260,293 628,284 681,242 739,241 788,276 740,293 684,292 298,690 370,666 445,657 500,668
555,657 630,666 702,690 634,763 559,798 500,805 441,798 366,763 326,693 443,694 500,700 557,694 674,693
557,743 500,751 443,743
"""
AVERAGE_SHAPE = np.array([point.split(",") for point in _POINTS.split()], dtype=np.float64) / 1000


def shape_in_box(box: np.ndarray) -> np.ndarray:
    return box[:2] + AVERAGE_SHAPE * (box[2:] - box[:2])


# Where YuNet puts the eyes, the nose's tip and the mouth's corners on the average face, and where the sides
# and the bottom of its box touch it. Measured on FRLL and Congress portraits and their mirror images.
_ANCHORS = (
    np.array([[283, 267], [717, 267], [500, 521], [310, 698], [690, 698], [54, 482], [946, 482], [500, 1025]])
    / 1000
)


def _spline_weights(anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far each point follows each anchor under a thin-plate spline."""

    def basis(at: np.ndarray) -> np.ndarray:
        squares = np.square(at[:, None] - anchors).sum(2)
        return np.hstack([squares * np.log(squares + 1e-12), np.ones((len(at), 1)), at])

    system = np.vstack([basis(anchors), np.pad(basis(anchors)[:, -3:].T, ((0, 0), (0, 3)))])
    return (basis(points) @ np.linalg.inv(system))[:, : len(anchors)]


_FOLLOWS_ANCHORS = _spline_weights(_ANCHORS, AVERAGE_SHAPE)


def shape_from_five_points(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The average face, bent to the eyes, nose and mouth corners, and to a box from the hairline to the chin."""
    return _FOLLOWS_ANCHORS @ _anchors(points, box)


def _anchors(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    eyes, mouth = (points[0] + points[1]) / 2, (points[3] + points[4]) / 2
    # In a profile the eyes fall together, and the line from them to the mouth still tells the tilt.
    across = points[1] - points[0] + points[4] - points[3] + 2 * (mouth - eyes)[::-1] * (1, -1)
    across = across / max(np.hypot(*across), 1e-9)
    down = across[::-1] * (-1, 1)
    centre, (half_width, half_height) = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2
    cheeks = centre + down * (down @ ((eyes + mouth) / 2 - centre))
    chin = centre + down * half_height + across * (0.8 * across @ (mouth - centre))
    return np.vstack([points, cheeks - across * half_width, cheeks + across * half_width, chin])


def bounding_box(points: np.ndarray) -> np.ndarray:
    """(left, top, right, bottom) around points of any leading shape."""
    flat = points.reshape(-1, 2)
    return np.concatenate([flat.min(0), flat.max(0)])


def pixel_window(box: np.ndarray, height: int, width: int) -> tuple[slice, slice]:
    """The rows and columns of a picture that the box touches; never empty."""

    def span(low: float, high: float, side: int) -> slice:
        start = min(max(math.floor(low), 0), side - 1)
        return slice(start, min(max(math.ceil(high) + 1, start + 1), side))

    left, top, right, bottom = box.tolist()
    return span(top, bottom, height), span(left, right, width)


def overlap(first: np.ndarray, second: np.ndarray) -> Any:
    """Intersection over union of a box with another, or with each of several."""
    shared = (
        (np.minimum(first[2:], second[..., 2:]) - np.maximum(first[:2], second[..., :2])).clip(0).prod(-1)
    )
    areas = (first[2:] - first[:2]).prod() + (second[..., 2:] - second[..., :2]).prod(-1)
    return shared / np.maximum(areas - shared, 1e-9)


# The jaw with the bridge of the nose, and the brows with the cheekbones and the tip of the nose.
_PARTS = ([*range(17), 27], [0, 1, 15, 16, *range(17, 27), 33])


def _hull_sides(points: np.ndarray) -> np.ndarray:
    """(a, b, c) with a x + b y + c <= 0 inside the hull. SciPy's hull is slow to import."""
    steps = points[None] - points[:, None]
    lengths = np.hypot(steps[..., 0], steps[..., 1])
    normals = steps[..., ::-1] * (1, -1) / np.maximum(lengths, 1e-9)[..., None]
    is_side = (lengths > 1e-3) & ((normals @ steps.transpose(0, 2, 1)).max(2) < 1e-3)
    # The box closes the hull of a failed fit, whose points lie on one line.
    left, top, right, bottom = bounding_box(points)
    box = [[-1, 0, left], [0, -1, top], [1, 0, -right], [0, 1, -bottom]]
    return np.vstack([np.dstack([normals, -(normals * points[:, None]).sum(2)])[is_side], box])


def face_mask(landmarks: np.ndarray, height: int, width: int) -> np.ndarray:
    """The union of convex hulls as float32 in 0..1, with an edge one pixel soft."""
    y, x = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    distances = []
    for part in _PARTS:
        sides = _hull_sides(landmarks[part]).astype(np.float32)[..., None, None]
        distances.append((sides[:, 0] * x + (sides[:, 1] * y + sides[:, 2])).max(0))
    return np.clip(0.5 - np.min(distances, 0), 0, 1)
