"""What photo software does to uint8 pictures in memory: resize, blur, compress."""

import io
from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Resampling = Literal["nearest", "box", "bilinear", "bicubic", "lanczos"]


def to_uint8(levels: np.ndarray) -> np.ndarray:
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    return np.array(Image.fromarray(pixels).convert("L"))


def resize(pixels: np.ndarray, width: int, height: int, resampling: Resampling = "bicubic") -> np.ndarray:
    """Every method but `nearest` filters out the detail that the new size cannot hold."""
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling[resampling.upper()]))


def rescale(pixels: np.ndarray, factor: float, resampling: Resampling = "bicubic") -> np.ndarray:
    height, width = (max(1, round(side * factor)) for side in pixels.shape[:2])
    return resize(pixels, width, height, resampling)


def blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return np.array(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(sigma)))


def sharpen(pixels: np.ndarray, sigma: float, amount: float) -> np.ndarray:
    unsharp_mask = ImageFilter.UnsharpMask(sigma, round(100 * amount), threshold=0)
    return np.array(Image.fromarray(pixels).filter(unsharp_mask))


def encode_jpeg(pixels: np.ndarray, quality: int, subsampling: str = "4:2:0") -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=quality, subsampling=subsampling)
    return stream.getvalue()


def through_jpeg(pixels: np.ndarray, quality: int, subsampling: str = "4:2:0") -> np.ndarray:
    return np.array(Image.open(io.BytesIO(encode_jpeg(pixels, quality, subsampling))))


def shrink(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Means over blocks of `factor` pixels a side: several times as fast as `resize`."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(pixels)).reduce(factor)) if factor > 1 else pixels


def sample_square(pixels: np.ndarray, to_source: np.ndarray, size: int) -> np.ndarray:
    """Through an affine matrix, for uint8 RGB or float32 grey; black outside. Whole numbers are pixel centres."""
    (a, b, x), (c, d, y) = to_source[:2].tolist()
    edges = (a, b, x + (1 - a - b) / 2, c, d, y + (1 - c - d) / 2)
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    return np.asarray(
        picture.transform((size, size), Image.Transform.AFFINE, edges, Image.Resampling.BILINEAR)
    )


def with_boxes(pixels: np.ndarray, boxes: Sequence[tuple[Sequence[float], str, str]]) -> np.ndarray:
    """A copy with (left, top, right, bottom), label and colour drawn for each box."""
    picture = Image.fromarray(pixels)
    draw = ImageDraw.Draw(picture)
    for (left, top, right, bottom), label, colour in boxes:
        draw.rectangle((left, top, right, bottom), outline=colour, width=2)
        corner = max(left, 0) + 2, max(top - 20, 0)
        draw.text(corner, label, colour, _label_font(), stroke_width=2, stroke_fill="black")
    return np.asarray(picture)


@cache
def _label_font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(16)
