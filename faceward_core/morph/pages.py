"""The portraits on a page: each turned upright, and without a document's ghost image."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dlib
import numpy as np
from scipy.ndimage import gaussian_filter

from faceward_core.faces.detection import SAME_FACE_OVERLAP, FaceFinder
from faceward_core.faces.shape import overlap
from faceward_core.media.photos import Scan
from faceward_core.media.pixels import resize, to_grey
from faceward_core.morph.faces import BYSTANDER, Face, cut_face, hog_box, rough_boxes

_TURNS = (0, 90, 270, 180)
# A face of this share of the longer side makes a photo. A page may hold more, lying other ways up.
_FILLS_A_PHOTO = 1 / 6
# A much smaller face counts as a portrait only if it is frontal and this many pixels wide.
_SMALL_PORTRAIT = 64
# A ghost image is at most this share of its portrait's width. It is a close copy, or a rough and pale one.
_GHOST_SIZE, _CLOSE_COPY, _ROUGH_COPY, _PALE = 0.8, 0.95, 0.8, 0.7
_HOG_LOCK = threading.Lock()


@dataclass(frozen=True)
class Placed:
    """`face.box` lies in `picture`, which is the scan after it was `turned` so many degrees clockwise."""

    face: Face
    scan: Scan
    turned: int

    @property
    def picture(self) -> np.ndarray:
        return _turn(self.scan.pixels, self.turned)

    @property
    def width_on_page(self) -> float:
        return self.face.width * self.scan.pitch

    @property
    def box_as_scanned(self) -> np.ndarray:
        (left, top, right, bottom), (height, width) = self.face.box, self.picture.shape[:2]
        for _ in range(self.turned // 90):
            left, top, right, bottom, height, width = top, width - right, bottom, width - left, width, height
        return np.array([left, top, right, bottom])


def portraits_on(scans: Sequence[Scan], finder: FaceFinder) -> list[Placed]:
    """In reading order."""
    found = [placed for scan in scans for placed in _in_reading_order(_faces_in(scan, finder))]
    return [one for one in found if not any(_is_minor(one, other) for other in found)]


def _turn(pixels: np.ndarray, degrees: int) -> np.ndarray:
    return np.rot90(pixels, -degrees // 90)


def _faces_in(scan: Scan, finder: FaceFinder) -> list[Placed]:
    def place(box: np.ndarray, turned: int, frontal: bool) -> Placed:
        face = cut_face(_turn(scan.pixels, turned), box, frontal)
        return Placed(replace(face, encoding=scan.encoding), scan, turned)

    found: list[Placed] = []
    for turned in _TURNS:
        picture = np.ascontiguousarray(_turn(scan.pixels, turned))
        for rough in rough_boxes(picture, finder):
            box = hog_box(picture, rough)
            frontal = box is not None and _is_upright(picture, box)
            found.append(place(rough if box is None else box, turned, frontal))
        if any(one.face.frontal and one.face.width >= _FILLS_A_PHOTO * max(picture.shape) for one in found):
            break
    upright = {one.turned for one in found if one.face.frontal} or {one.turned for one in found[:1]}
    kept: list[Placed] = []
    for one in sorted(found, key=lambda one: not one.face.frontal):
        overlaps = (overlap(one.box_as_scanned, other.box_as_scanned) for other in kept)
        if one.turned in upright and max(overlaps, default=0) <= SAME_FACE_OVERLAP:
            kept.append(one)
    if not kept and (box := hog_box(scan.pixels, None)) is not None:
        return [place(box, 0, True)]
    return kept


def _is_upright(picture: np.ndarray, box: np.ndarray) -> bool:
    """Finders also answer to faces that lie on their side or head. So does HOG, but less clearly."""
    around = cut_face(picture, box + (box[2] - box[0]) * np.array([-0.25, -0.25, 0.25, 0.25]))
    view = to_grey(around.at_size(160))
    with _HOG_LOCK:
        margins = [max(_hog().run(_turn(view, turned).copy(), 0, -1.0)[1], default=-1) for turned in _TURNS]
    return int(np.argmax(margins)) == 0


@functools.cache
def _hog() -> Any:
    """The finder's own rounds all clear faces up to one score."""
    return dlib.get_frontal_face_detector()


def _in_reading_order(faces: list[Placed]) -> list[Placed]:
    rows: list[list[Placed]] = []
    for one in sorted(faces, key=lambda one: (one.turned, one.face.box[1])):
        if not rows or one.turned != rows[-1][0].turned or one.face.box[1] > rows[-1][0].face.box[3]:
            rows.append([])
        rows[-1].append(one)
    return [one for row in rows for one in sorted(row, key=lambda one: one.face.box[0])]


def _is_minor(one: Placed, other: Placed) -> bool:
    """Whether it is a bystander beside the other face, or the other's ghost image."""
    share = one.width_on_page / other.width_on_page
    if share < BYSTANDER and not (one.face.frontal and one.face.width >= _SMALL_PORTRAIT):
        return True
    if share > _GHOST_SIZE:
        return False
    is_pale = (_vividness(one.face) < _PALE * _vividness(other.face)).any()
    return likeness(one.face, other.face) > (_ROUGH_COPY if is_pale else _CLOSE_COPY)


def _vividness(face: Face) -> np.ndarray:
    """Contrast and colour."""
    pixels = face.at_size(32)[4:-4, 4:-4]
    return np.array([to_grey(pixels).std(), np.ptp(pixels, axis=2).mean()])


def likeness(first: Face, second: Face) -> float:
    """The correlation of the two pictures' features where they fit best: near 1 for copies of one photo."""
    from skimage.feature import match_template  # slow to import, and a photo alone does not need it

    def features(face: Face, side: int) -> np.ndarray:
        grey = resize(face.grey, side, side).astype(np.float32)
        return gaussian_filter(grey, 0.7) - gaussian_filter(grey, 3)

    middle = features(first, 64)[10:-10, 10:-10]
    return max(float(match_template(features(second, side), middle).max()) for side in range(56, 73, 2))
