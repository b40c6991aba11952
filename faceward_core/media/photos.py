"""Read and write photos."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from faceward_core.errors import InputError
from faceward_core.files import atomic_output, check_input, files_under

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})


def find_photos(folder: Path) -> list[Path]:
    return files_under(folder, PHOTO_SUFFIXES)


def read_photo(path: Path) -> np.ndarray:
    """The upright picture as (height, width, 3) uint8 RGB."""
    check_input(path)
    try:
        with Image.open(path) as picture:
            return np.array(ImageOps.exif_transpose(picture).convert("RGB"))
    except OSError as error:
        raise InputError(path, "is not a readable photo") from error


def write_photo(path: Path, pixels: np.ndarray) -> None:
    """Write uint8 grey or RGB pixels in the format that the suffix names."""
    with atomic_output(path) as partial:
        Image.fromarray(pixels).save(partial)
