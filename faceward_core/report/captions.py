"""Captions drawn into pictures, so that a swapped face never travels without one."""

import functools

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from torch import Tensor

CAPTION_HEIGHT = 20


def to_pixels(picture: Tensor) -> np.ndarray:
    """From (3, height, width) in 0..1 to (height, width, 3) uint8."""
    return (picture.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy()


@functools.lru_cache(maxsize=32)
def _caption(text: str, width: int) -> np.ndarray:
    figure = Figure((width, CAPTION_HEIGHT), dpi=1, facecolor="#1c2128")
    figure.text(4 / width, 0.3, text, color="white", fontsize=12 * 72)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def captioned(pixels: np.ndarray, text: str) -> np.ndarray:
    return np.vstack([_caption(text, pixels.shape[1]), pixels])


def captioned_rows(rows: dict[str, Tensor]) -> np.ndarray:
    return np.vstack([captioned(to_pixels(row), text) for text, row in rows.items()])
