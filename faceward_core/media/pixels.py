"""What photo software does to uint8 pictures in memory: resize, blur, compress."""

import io
from typing import Literal

import numpy as np
from PIL import Image, ImageFilter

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
    return np.asarray(Image.fromarray(pixels).reduce(factor)) if factor > 1 else pixels


def warp(pixels: np.ndarray, to_source: np.ndarray, size: int, fill: int = 0) -> np.ndarray:
    """A square sampled through an affine matrix, for uint8 RGB or float32 grey. Whole numbers are pixel centres."""
    (a, b, x), (c, d, y) = to_source[:2].tolist()
    edges = (a, b, x + (1 - a - b) / 2, c, d, y + (1 - c - d) / 2)
    picture, colour = Image.fromarray(pixels), (fill,) * 3 if pixels.ndim == 3 else fill
    return np.asarray(
        picture.transform(
            (size, size), Image.Transform.AFFINE, edges, Image.Resampling.BILINEAR, fillcolor=colour
        )
    )
