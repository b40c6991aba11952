"""Read and write photos."""

import io
import os
import re
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from faceward_core.errors import InputError
from faceward_core.files import atomic_output, check_input, files_under

register_heif_opener()

MAX_MEGAPIXELS = 80
MAX_MEGABYTES = 500
# The silencing of Pillow's warnings does not bear two threads.
_ONE_AT_A_TIME = threading.RLock()
_TOO_LARGE = f"is over the limit of {MAX_MEGAPIXELS} megapixels"
# Pillow would otherwise open dozens of formats, and hand PostScript to an interpreter.
_SUFFIXES_OF_FORMAT = {
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "PNG": (".png",),
    "HEIF": (".heic", ".heif"),
    "AVIF": (".avif",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "JPEG2000": (".jp2",),
    "PPM": (".ppm", ".pgm"),
}
PHOTO_SUFFIXES = frozenset(suffix for suffixes in _SUFFIXES_OF_FORMAT.values() for suffix in suffixes)


@dataclass(frozen=True)
class Encoding:
    """What a file tells without a look at its picture. A file that is not a JPEG has a step of 0."""

    width: int
    height: int
    file_bytes: int
    mean_quantisation_step: float


@dataclass(frozen=True)
class Scan:
    """A picture on a page. `pitch` is the width of a pixel, in any unit that the page's pictures share."""

    pixels: np.ndarray
    encoding: Encoding
    pitch: float = 1.0


def find_photos(folder: Path) -> list[Path]:
    return files_under(folder, PHOTO_SUFFIXES)


def expand_folders(paths: Iterable[Path], suffixes: Collection[str]) -> Iterator[tuple[Path, bool]]:
    """Each named file and everything visible in each named folder, and whether it is to be read.

    A folder with nothing to read, or one that may not be listed, stands for itself, so that it is reported.
    """
    for path in paths:
        found = _entries(path, suffixes) if path.is_dir() else []
        yield from found if any(wanted for _, wanted in found) else [(path, True), *found]


def _entries(folder: Path, suffixes: Collection[str]) -> list[tuple[Path, bool]]:
    found: list[tuple[Path, bool]] = []
    refusals: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=refusals.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [(link, False) for name in folders if (link := Path(parent, name)).is_symlink()]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        found += [(path, path.suffix.lower() in suffixes) for path in paths]
    return sorted(found + [(Path(refusal.filename), True) for refusal in refusals])


def read_photo(path: Path) -> np.ndarray:
    """The upright picture as (height, width, 3) uint8 sRGB, with transparent parts white."""
    with _opened(path) as picture:
        return upright_pixels(picture)


def read_encoding(path: Path) -> Encoding:
    with _opened(path) as picture:
        return encoding_of(picture, path.stat().st_size)


def upright_pixels(picture: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(picture, in_place=True)
    return np.array(_to_srgb(picture))


def encoding_of(picture: Image.Image, file_bytes: int) -> Encoding:
    step = np.mean(getattr(picture, "quantization", {}).get(0, 0))
    return Encoding(*picture.size, file_bytes, float(step))


def is_extracted_face(path: Path) -> bool:
    """Whether a face swapper's tool, or ours, wrote this as an aligned face. Their metadata is never parsed."""
    with _opened(path) as picture:
        # faceswap's PNG has a text chunk and DeepFaceLab's JPEG an APP15 segment. Both number frame and face.
        marked = "faceswap" in picture.info or "APP15" in getattr(picture, "app", {})
        numbered = re.fullmatch(r"(.*_)?\d{5,6}_\d|\d{3,}_.+_\d{2,}_\d{6}", path.stem)
        return picture.width == picture.height and bool(marked or numbered)


def write_photo(path: Path, pixels: np.ndarray, quality: int = 95) -> None:
    """Write uint8 grey or RGB pixels in the format that the suffix names."""
    with atomic_output(path) as partial:
        Image.fromarray(pixels).save(partial, quality=quality)


def check_bytes(name: str | Path, count: int) -> None:
    if count > MAX_MEGABYTES * 1e6:
        raise InputError(name, f"is over the limit of {MAX_MEGABYTES} MB for a photo")


def check_pixels(name: str | Path, width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise InputError(name, _TOO_LARGE)


def _opened(path: Path) -> AbstractContextManager[Image.Image]:
    check_input(path)
    check_bytes(path, path.stat().st_size)
    return open_picture(path, path)


@contextmanager
def open_picture(path: str | Path, source: Path | io.BytesIO) -> Iterator[Image.Image]:
    """Whatever goes wrong inside the block is blamed on `path`."""
    try:
        with (
            _ONE_AT_A_TIME,
            warnings.catch_warnings(action="ignore"),
            Image.open(source, formats=list(_SUFFIXES_OF_FORMAT)) as picture,
        ):
            check_pixels(path, *picture.size)
            yield picture
    except Image.DecompressionBombError as error:
        raise InputError(path, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise InputError(
            path, f"is not a photo in a known format ({', '.join(_SUFFIXES_OF_FORMAT)})"
        ) from error
    except PermissionError as error:
        raise InputError(path, "may not be read") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise InputError(path, f"is damaged: {' '.join(str(error).split())}") from error


def _to_srgb(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    if profile and picture.mode in ("RGB", "CMYK"):
        # Viewers also ignore a profile that is damaged or does not fit the pixels.
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if picture.mode == "CMYK" or "sRGB" not in ImageCms.getProfileDescription(source):
                srgb = ImageCms.createProfile("sRGB")
                picture = ImageCms.profileToProfile(picture, source, srgb, outputMode="RGB") or picture
    return picture.convert("RGB")


def _to_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion of deep grey clips it at 255 instead of scaling it."""
    levels = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    white = 65535 if picture.mode != "F" else 1 if levels.max() < 2 else 255
    return Image.fromarray(np.rint(levels * (255 / white)).clip(0, 255).astype(np.uint8))
