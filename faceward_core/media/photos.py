"""Read and write photos."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def find_photos(folder: Path) -> list[Path]:
    return files_under(folder, PHOTO_SUFFIXES)


def read_photo(path: Path) -> np.ndarray:
    """The upright picture as (height, width, 3) uint8 sRGB, with transparent parts white."""
    with _opened(path) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        return np.array(_to_srgb(picture))


def read_encoding(path: Path) -> Encoding:
    with _opened(path) as picture:
        step = np.mean(getattr(picture, "quantization", {}).get(0, 0))
        return Encoding(*picture.size, path.stat().st_size, float(step))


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


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    check_input(path)
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(path, f"is over the limit of {MAX_MEGABYTES} MB for a photo")
    too_large = f"is over the limit of {MAX_MEGAPIXELS} megapixels"
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=list(_SUFFIXES_OF_FORMAT)) as picture,
        ):
            if picture.width * picture.height > MAX_MEGAPIXELS * 1e6:
                raise InputError(path, too_large)
            yield picture
    except Image.DecompressionBombError as error:
        raise InputError(path, too_large) from error
    except UnidentifiedImageError as error:
        raise InputError(
            path, f"is not a photo in a known format ({', '.join(_SUFFIXES_OF_FORMAT)})"
        ) from error
    except PermissionError as error:
        raise InputError(path, "may not be read") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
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
