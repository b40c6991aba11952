"""Similarity fits, and resampling between a picture and an aligned crop.

A matrix is 3x3 and takes picture coordinates to crop coordinates; whole numbers are pixel centres.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from faceward_core.faces.shape import AVERAGE_SHAPE, bounding_box, pixel_window
from faceward_core.media.pictures import Picture
from faceward_core.media.pixels import sample_square, shrink

# Finding faces needs no PyTorch, and starts while that loads.
if TYPE_CHECKING:
    from torch import Tensor

# The jaw line slides with pose, so only brows, eyes, nose and mouth are fitted.
INNER_LANDMARKS = slice(17, 68)
_BOX = bounding_box(AVERAGE_SHAPE)
_CENTRED_SHAPE = (AVERAGE_SHAPE - (_BOX[:2] + _BOX[2:]) / 2) / (_BOX[2] - _BOX[0])


@dataclass(frozen=True)
class Framing:
    """A crop of `size` pixels a side, of whose width the face takes the share `coverage`."""

    size: int = 128
    coverage: float = 0.7

    def __post_init__(self) -> None:
        if not (8 <= self.size <= 1024 and 0.2 <= self.coverage <= 1):
            raise ValueError("a crop needs a size from 8 to 1024 and a coverage from 0.2 to 1")

    @property
    def template(self) -> np.ndarray:
        """Where the average face's landmarks lie in the crop."""
        return _CENTRED_SHAPE * self.coverage * self.size + (self.size - 1) / 2

    def fit(self, landmarks: np.ndarray) -> np.ndarray:
        return fit_similarity(landmarks[INNER_LANDMARKS], self.template[INNER_LANDMARKS])

    def face_widths(self, matrices: np.ndarray) -> np.ndarray:
        """In pixels of the pictures that these matrices fit."""
        return self.size * self.coverage / np.hypot(*matrices[:, 0, :2].T)


def fit_similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The least-squares rotation, scale and shift: one multiplication and one sum in the complex plane."""
    start, end = source @ [1, 1j], target @ [1, 1j]
    centred = start - start.mean()
    turn = np.vdot(centred, end - end.mean()) / max(np.vdot(centred, centred).real, 1e-9)
    shift = end.mean() - turn * start.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


def map_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def scaling(x: float, y: float | None = None) -> np.ndarray:
    """The matrix of resizing a picture by these factors."""
    y = x if y is None else y
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def shifting(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def crop_window(matrix: np.ndarray, size: int, height: int, width: int) -> tuple[slice, slice]:
    """The part of the picture that the crop covers."""
    corners = np.array([[-1, -1], [size, -1], [-1, size], [size, size]])
    return pixel_window(bounding_box(map_points(np.linalg.inv(matrix), corners)), height, width)


def cut_crop(picture: np.ndarray, matrix: np.ndarray, size: int) -> "Tensor":
    """The (3, size, size) uint8 crop. Pixels are averaged, as a forger's resizing does, so nothing aliases."""
    import torch

    rows, columns = crop_window(matrix, size, *picture.shape[:2])
    region = picture[rows, columns]
    height, width = region.shape[:2]
    scale = float(np.hypot(*matrix[0, :2]))
    oversampling = 1 if scale >= 1 else 2
    source = torch.from_numpy(np.array(region))[None].permute(0, 3, 1, 2)
    if scale < 0.4:
        # Pillow rounds a little differently, which would move the box that a morph detector scores.
        smaller = [max(1, round(side * 2 * scale)) for side in (height, width)]
        source = torch.nn.functional.interpolate(source, smaller, mode="bilinear", antialias=True)
    to_region = _to_unit(columns.start, rows.start, width, height) @ np.linalg.inv(matrix)
    side = size * oversampling
    fine = _sample(
        source[0].float(), to_region @ np.linalg.inv(_to_unit(0, 0, size, size)), side, side, "border"
    )
    return torch.nn.functional.avg_pool2d(fine, oversampling).round().to(torch.uint8)


def cut_view(picture: Picture, matrix: np.ndarray, size: int) -> np.ndarray:
    """A (size, size, 3) crop that is only looked at: faster and rougher than `cut_crop`, and black beyond the edges."""
    rows, columns = crop_window(matrix, size, *picture.shape[:2])
    reduction = 1 / np.hypot(*matrix[0, :2])
    stride = max(1, int(reduction / 2))
    block = max(1, round(reduction / stride))
    region = shrink(picture[rows, columns][::stride, ::stride], block)
    to_region = (
        scaling(1 / block) @ np.diag([1 / stride, 1 / stride, 1]) @ shifting(-columns.start, -rows.start)
    )
    return sample_square(region, to_region @ np.linalg.inv(matrix), size)


def paste_crop(
    crop: "Tensor", matrix: np.ndarray, window: tuple[slice, slice], mode: str = "bilinear"
) -> "Tensor":
    """Float (channels, size, size) values resampled onto a window of the picture; zero outside the crop."""
    rows, columns = window
    height, width, size = rows.stop - rows.start, columns.stop - columns.start, crop.shape[-1]
    from_window = np.linalg.inv(_to_unit(columns.start, rows.start, width, height))
    return _sample(crop, _to_unit(0, 0, size, size) @ matrix @ from_window, height, width, "zeros", mode)


def _to_unit(left: int, top: int, width: int, height: int) -> np.ndarray:
    """From pixel coordinates to the -1..1 square of `grid_sample`."""
    return np.array(
        [[2 / width, 0, (1 - 2 * left) / width - 1], [0, 2 / height, (1 - 2 * top) / height - 1], [0, 0, 1]]
    )


def _sample(
    source: "Tensor", to_source: np.ndarray, height: int, width: int, padding: str, mode: str = "bilinear"
) -> "Tensor":
    import torch

    theta = torch.tensor(to_source[:2], dtype=torch.float32, device=source.device)
    x, y = ((torch.arange(count, device=source.device) * 2 + 1) / count - 1 for count in (width, height))
    grid = (x[:, None] * theta[:, 0] + theta[:, 2])[None] + (y[:, None] * theta[:, 1])[:, None]
    return torch.nn.functional.grid_sample(
        source[None], grid[None], mode, padding_mode=padding, align_corners=False
    )[0]
