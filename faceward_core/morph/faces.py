"""The one face of a portrait, cut out at the photo's own resolution."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from faceward_core.cache import cache_key, cached_file
from faceward_core.errors import InputError
from faceward_core.faces.alignment import cut_crop
from faceward_core.faces.finders import make_finder
from faceward_core.faces.shape import overlap
from faceward_core.files import check_input, file_digest
from faceward_core.media.photos import Encoding, read_encoding, read_photo
from faceward_core.media.pixels import rescale, resize, to_grey

# The crop's side, and how far its middle lies above the box's, in widths of the finder's box.
CROP_SPAN = 1.12
CROP_RISE = 0.04
# A face narrower than this share of the widest one is a bystander or a security feature's ghost image.
_BYSTANDER = 0.35
_CACHE_VERSION = 1


class FaceError(InputError):
    """The photo is readable, but does not show exactly one face."""


@dataclass(frozen=True)
class Face:
    """`pixels` is a square of uint8 RGB that was never resampled; `box` is in the photo's coordinates."""

    pixels: np.ndarray
    box: np.ndarray
    encoding: Encoding | None = None
    visible: float = 1.0
    """The share of the box that lies inside the photo."""

    @property
    def width(self) -> float:
        return float(self.box[2] - self.box[0])

    @cached_property
    def grey(self) -> np.ndarray:
        """At one size for all photos, so that a texture's scale is the face's and not the camera's."""
        return resize(to_grey(self.pixels), 256, 256)

    def at_size(self, size: int) -> np.ndarray:
        return resize(self.pixels, size, size)


def find_box(photo: np.ndarray, path: Path) -> np.ndarray:
    """Left, top, right and bottom. Always by HOG, so that no score depends on which models are installed."""
    longest = max(photo.shape[:2])
    # Most portraits are settled by the first look. The others are for small faces, then for tight crops.
    for side, margin in ((np.clip(longest, 320, 600), 0), (min(3 * longest, 1400), 0), (260, 60)):
        zoom = side / longest
        view = np.pad(rescale(photo, zoom, "bilinear"), ((margin,), (margin,), (0,)), "edge")
        boxes = (make_finder("box").detect(view) - margin) / zoom
        if len(boxes):
            break
    else:
        raise FaceError(path, "no face found")
    widths = boxes[:, 2] - boxes[:, 0]
    widest = boxes[widths.argmax()]
    # HOG now and then fires on a collar or an ear, and does not repeat that under a closer look.
    rivals = [box for box in boxes[widths >= _BYSTANDER * widths.max()] if overlap(box, widest) < 0.2]
    looks = sorted((_look_closer(photo, box) for box in [widest, *rivals]), key=len, reverse=True)
    confirmed = sum(len(found) >= 3 for found in looks)
    if confirmed > 1:
        raise FaceError(path, f"{confirmed} faces found; crop the photo to one")
    return np.mean(looks[0], axis=0) if looks[0] else widest


def _look_closer(photo: np.ndarray, box: np.ndarray) -> list[np.ndarray]:
    """HOG's boxes come in steps of a fifth of their size. The mean over six views is steadier."""
    size, found = 170, []
    for face_width in (98, 104, 110):
        scale = face_width / (box[2] - box[0])
        x, y = (size - 1) / 2 - scale * (box[:2] + box[2:]) / 2
        view = (
            cut_crop(photo, np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]), size)
            .permute(1, 2, 0)
            .numpy()
        )
        mirrored = (
            make_finder("box").detect(view[:, ::-1])[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size - 1, 0) * 2
        )
        boxes = (np.vstack([make_finder("box").detect(view), mirrored]) - (x, y) * 2) / scale
        found += [near for near in boxes if overlap(near, box) > 0.3]
    return found


def cut_face(photo: np.ndarray, box: np.ndarray) -> Face:
    width = box[2] - box[0]
    left, top = np.rint((box[:2] + box[2:]) / 2 - width * np.array([0, CROP_RISE]) - CROP_SPAN * width / 2)
    span = np.arange(round(CROP_SPAN * width))
    rows = photo.take(span + int(top), axis=0, mode="clip")
    inside = box.clip(0, photo.shape[1::-1] * 2)
    return Face(rows.take(span + int(left), axis=1, mode="clip"), box, visible=overlap(inside, box))


def read_face(path: Path, cache: bool = False) -> Face:
    photo = read_photo(path)
    box = cached_box(path) if cache else find_box(photo, path)
    return replace(cut_face(photo, box), encoding=read_encoding(path))


def cached_box(path: Path) -> np.ndarray:
    """`find_box` for the photos of a data set, which are read again and again."""
    check_input(path)
    entry = cached_file(
        "portrait-boxes",
        f"{cache_key(_CACHE_VERSION, file_digest(path))}.safetensors",
        lambda partial: save_file({"box": find_box(read_photo(path), path)}, partial),
    )
    try:
        return load_file(entry)["box"]
    except SafetensorError as error:
        raise InputError(entry, "this cache entry is damaged; run `faceward cache clear`") from error
