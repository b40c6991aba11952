"""Rotate, scale and shift batches of square crops."""

import torch
from torch import Tensor
from torch.nn import functional


def motion_grid(degrees: Tensor, shift: Tensor, size: int, zoom: Tensor | float = 1.0) -> Tensor:
    """Where to sample so that crops turn clockwise and grow about their centre, then move.

    `shift` is (batch, 2): right and down, as a share of the width.
    """
    angle = torch.deg2rad(degrees)
    cos, sin = (angle.cos() / zoom)[:, None, None], (angle.sin() / zoom)[:, None, None]
    steps = (torch.arange(size, device=degrees.device) * 2 + 1) / size - 1
    x = steps - 2 * shift[:, 0, None, None]
    y = steps[:, None] - 2 * shift[:, 1, None, None]
    return torch.stack([cos * x + sin * y, cos * y - sin * x], -1)


def resample(crops: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
