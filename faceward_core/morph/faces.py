"""The one face of a portrait, cut out at the photo's own resolution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from faceward_core.errors import InputError
from faceward_core.faces.alignment import cut_crop, fit_similarity, map_points
from faceward_core.faces.crops import cached_tensors
from faceward_core.faces.detection import FaceFinder, find_in_picture
from faceward_core.faces.finders import make_finder
from faceward_core.faces.shape import AVERAGE_SHAPE, overlap, pixel_window
from faceward_core.files import file_digest
from faceward_core.media.photos import Encoding, read_encoding, read_photo
from faceward_core.media.pixels import rescale, resize, to_grey

# The crop's side, and how far its middle lies above the box's, in widths of the box.
CROP_SPAN = 1.12
CROP_RISE = 0.04
# The side at which networks see it.
CROP_SIZE = 224
# A face narrower than this share of the widest one is a bystander or a security feature's ghost image.
BYSTANDER = 0.35
# HOG sees faces from about this many pixels wide, in a view of at most this many pixels a side.
_HOG_FACE, _HOG_VIEW = 80, 1400


@dataclass(frozen=True)
class Face:
    """`pixels` is a square of uint8 RGB that was never resampled; `box` is in the photo's coordinates."""

    pixels: np.ndarray
    box: np.ndarray
    encoding: Encoding | None = None
    visible: float = 1.0
    """The share of the box that lies inside the photo."""
    frontal: bool = True
    """False for a face that is turned, tilted or covered too much for HOG to place its box."""
    capture: "Face | None" = None
    """A trusted picture of whoever presents the photo, for the systems that compare the two."""
    identity: np.ndarray | None = None
    """The face recogniser's features, where it is at hand and there is a capture to compare with."""

    @property
    def width(self) -> float:
        return float(self.box[2] - self.box[0])

    @property
    def distance_to_capture(self) -> float | None:
        """By the face recogniser."""
        if self.identity is None or self.capture is None or self.capture.identity is None:
            return None
        return float(np.linalg.norm(self.identity - self.capture.identity))

    @cached_property
    def grey(self) -> np.ndarray:
        """At one size for all photos, so that a texture's scale is the face's and not the camera's."""
        return resize(to_grey(self.pixels), 256, 256)

    @cached_property
    def crop(self) -> np.ndarray:
        """Kept, since resizing it for each epoch takes longer than a GPU trains on it."""
        return self.at_size(CROP_SIZE)

    def at_size(self, size: int) -> np.ndarray:
        return resize(self.pixels, size, size)


@dataclass(frozen=True)
class LazyFaces(Sequence[Face]):
    """Faces that are read when they are needed, so that a set may be larger than memory."""

    read: Callable[[Any], Face]
    keys: Sequence[Any]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Any:
        return (
            LazyFaces(self.read, self.keys[index])
            if isinstance(index, slice)
            else self.read(self.keys[index])
        )


@dataclass(frozen=True)
class LabelledFaces:
    faces: Sequence[Face]
    is_morph: np.ndarray

    def __add__(self, other: "LabelledFaces") -> "LabelledFaces":
        return LabelledFaces([*self.faces, *other.faces], np.r_[self.is_morph, other.is_morph])

    def chosen(self, indices: np.ndarray) -> Sequence[Face]:
        return LazyFaces(self.faces.__getitem__, indices.tolist())


def find_box(photo: np.ndarray, path: Path, finder: FaceFinder) -> tuple[np.ndarray, bool]:
    """The box of the photo's one face, and whether it is frontal.

    The finder says which faces there are. The box is HOG's, which detectors were trained and calibrated on,
    so no score depends on the finder.
    """
    boxes = rough_boxes(photo, finder)
    if (count := sum(box[2] - box[0] >= BYSTANDER * (boxes[0][2] - boxes[0][0]) for box in boxes)) > 1:
        raise InputError(path, f"{count} faces found; crop the photo to one")
    if (box := hog_box(photo, boxes[0] if boxes else None)) is not None:
        return box, True
    if not boxes:
        raise InputError(path, "no face found")
    return boxes[0], False


def rough_boxes(photo: np.ndarray, finder: FaceFinder) -> list[np.ndarray]:
    """The largest first."""
    return [_box_of(face.landmarks) for face in find_in_picture(photo, finder)]


def _box_of(landmarks: np.ndarray) -> np.ndarray:
    """About where HOG would put it."""
    matrix = fit_similarity(AVERAGE_SHAPE, landmarks)
    centre, half = map_points(matrix, np.full(2, 0.5)), np.hypot(*matrix[0, :2]) / 2
    return np.r_[centre - half, centre + half]


def hog_box(photo: np.ndarray, expected: np.ndarray | None) -> np.ndarray | None:
    """Every detector's thresholds depend on exactly these steps."""
    hog, longest = make_finder("box"), max(photo.shape[:2])
    if expected is not None and (width := expected[2] - expected[0]) * _HOG_VIEW < _HOG_FACE * longest:
        # A small portrait on a large page is looked for in its own surroundings.
        rows, columns = pixel_window(expected + width * np.array([-1, -1, 1, 1]), *photo.shape[:2])
        corner = np.array([columns.start, rows.start] * 2)
        near = hog_box(photo[rows, columns], expected - corner)
        return None if near is None else near + corner
    # Most portraits are settled by the first look. The others are for small faces, then for tight crops.
    for side, margin in ((np.clip(longest, 320, 600), 0), (min(3 * longest, _HOG_VIEW), 0), (260, 60)):
        zoom = side / longest
        view = np.pad(rescale(photo, zoom, "bilinear"), ((margin,), (margin,), (0,)), "edge")
        found = (hog.detect(view) - margin) / zoom
        if boxes := [box for box in found if expected is None or overlap(box, expected) > 0.3]:
            break
    else:
        return None
    box, size, closer = max(boxes, key=lambda box: box[2] - box[0]), 170, []
    # HOG's boxes come in steps of a fifth of their size. The mean over six views is steadier.
    for face_width in (98, 104, 110):
        scale = face_width / (box[2] - box[0])
        x, y = (size - 1) / 2 - scale * (box[:2] + box[2:]) / 2
        matrix = np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])
        view = cut_crop(photo, matrix, size).permute(1, 2, 0).numpy()
        mirrored = hog.detect(view[:, ::-1])[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size - 1, 0) * 2
        found = (np.vstack([hog.detect(view), mirrored]) - (x, y) * 2) / scale
        closer += [near for near in found if overlap(near, box) > 0.3]
    return np.mean(closer, axis=0) if closer else box


def cut_face(photo: np.ndarray, box: np.ndarray, frontal: bool = True) -> Face:
    width = box[2] - box[0]
    left, top = np.rint((box[:2] + box[2:]) / 2 - width * np.array([0, CROP_RISE]) - CROP_SPAN * width / 2)
    span = np.arange(round(CROP_SPAN * width))
    pixels = photo.take(span + int(top), axis=0, mode="clip").take(span + int(left), axis=1, mode="clip")
    return Face(pixels, box, None, float(overlap(box.clip(0, photo.shape[1::-1] * 2), box)), frontal)


def read_face(path: Path, finder: FaceFinder | None = None, cache: bool = False) -> Face:
    """`cache` is for the photos of a data set, which are read again and again."""
    photo = read_photo(path)
    found = (cached_box if cache else find_box)(photo, path, finder or make_finder())
    return replace(cut_face(photo, *found), encoding=read_encoding(path))


def cached_box(photo: np.ndarray, path: Path, finder: FaceFinder) -> tuple[np.ndarray, bool]:
    def find() -> dict[str, torch.Tensor]:
        return dict(zip(("box", "frontal"), map(torch.tensor, find_box(photo, path, finder)), strict=True))

    key = ["portrait", file_digest(path), finder.name]
    return cached_tensors(key, find, lambda box, frontal: (box.numpy(), bool(frontal)))
