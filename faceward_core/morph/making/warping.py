"""Move the landmarks of a picture, and everything between them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.interpolate import LinearNDInterpolator, RBFInterpolator
from scipy.ndimage import gaussian_filter, map_coordinates
from torch.nn import functional

from faceward_core.media.pixels import resize, to_grey

Mesh = Literal["triangles", "spline"]
Interpolation = Literal["nearest", "bilinear", "bicubic"]
# The displacement is smooth, so it is computed every few pixels and interpolated in between.
_GRID_STEP = {"triangles": 3, "spline": 12}
_MATCHING_SIDE = 112


@dataclass(frozen=True)
class Portrait:
    """uint8 RGB pixels and their 68 landmarks as (x, y)."""

    pixels: np.ndarray
    landmarks: np.ndarray


def warp(
    portrait: Portrait,
    landmarks: np.ndarray,
    mesh: Mesh = "triangles",
    interpolation: Interpolation = "bicubic",
) -> Portrait:
    """The portrait with its landmarks at new places and its border where it was."""
    height, width = portrait.pixels.shape[:2]
    corner = np.array([width - 1, height - 1])
    border = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1) if (x, y) != (0.5, 0.5)]) * corner
    knots = np.vstack([landmarks, border])
    shifts = np.vstack([portrait.landmarks - landmarks, np.zeros_like(border)])
    if mesh == "triangles":
        shift_at = LinearNDInterpolator(knots, shifts, fill_value=0)
    else:
        # Closed lips put two knots in one place, which an exact spline cannot fit.
        shift_at = RBFInterpolator(knots, shifts, smoothing=20.0)
    axes = [np.linspace(0, end, end // _GRID_STEP[mesh] + 2) for end in corner]
    nodes = np.stack(np.meshgrid(*axes), axis=-1)
    origins = nodes + shift_at(nodes.reshape(-1, 2)).reshape(nodes.shape)
    return Portrait(_sample(portrait.pixels, origins, width, height, interpolation), landmarks)


def warp_affine(
    portrait: Portrait, matrix: np.ndarray, width: int, height: int, interpolation: Interpolation = "bicubic"
) -> Portrait:
    """The portrait under a 2 x 3 affine matrix, which should not shrink it much: nothing filters aliases."""
    linear, offset = matrix[:, :2], matrix[:, 2]
    corners = np.stack(np.meshgrid([0, width - 1], [0, height - 1]), axis=-1)
    origins = (corners - offset) @ np.linalg.inv(linear).T
    pixels = _sample(portrait.pixels, origins, width, height, interpolation)
    return Portrait(pixels, portrait.landmarks @ linear.T + offset)


def resized(head: Portrait, side: int) -> Portrait:
    landmarks = (head.landmarks + 0.5) * side / len(head.pixels) - 0.5
    return Portrait(resize(head.pixels, side, side, "lanczos"), landmarks)


def structure(pixels: np.ndarray, side: int) -> np.ndarray:
    """Edges at even contrast, which look alike for any skin and light."""
    grey = to_grey(resize(pixels, side, side)).astype(np.float32)
    detail = gaussian_filter(grey, 0.8) - gaussian_filter(grey, 6)
    return 0.5 * detail / (np.sqrt(gaussian_filter(detail**2, 10)) + 2)


def match_edges(portrait: Portrait, model: Portrait) -> Portrait:
    """Move its edges onto those of a portrait of nearly its shape, by Lucas and Kanade's flow.

    That removes the ghosts which 68 landmarks leave, as a tool with hundreds of them does.
    """
    moving, fixed = (structure(one.pixels, _MATCHING_SIDE) for one in (portrait, model))
    places = np.indices(fixed.shape, np.float32)
    for window in (5, 4, 3, 3):
        moved = map_coordinates(moving, places, order=1, mode="nearest")
        (down, across), error = np.gradient((moved + fixed) / 2), fixed - moved
        products = np.stack([down * down, down * across, across * across, down * error, across * error])
        yy, xy, xx, ye, xe = gaussian_filter(products, (0, window, window))
        yy, xx = yy + 0.004, xx + 0.004
        places += np.stack([xx * ye - xy * xe, yy * xe - xy * ye]) / (xx * yy - xy**2)
    height, width = portrait.pixels.shape[:2]
    origins = np.moveaxis(places[::-1], 0, -1) * (np.array([width, height]) - 1) / (_MATCHING_SIDE - 1)
    return Portrait(_sample(portrait.pixels, origins, width, height, "bicubic"), portrait.landmarks)


def _sample(
    pixels: np.ndarray, origins: np.ndarray, width: int, height: int, interpolation: Interpolation
) -> np.ndarray:
    """`origins` holds, for a coarse grid that spans the result, the places to read in `pixels`."""
    coarse = torch.from_numpy(origins / (np.array(pixels.shape[1::-1]) - 1) * 2 - 1).float()
    grid = functional.interpolate(
        coarse.permute(2, 0, 1)[None], (height, width), mode="bilinear", align_corners=True
    )
    planes = torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1)))[None].float()
    sampled = functional.grid_sample(planes, grid.permute(0, 2, 3, 1), interpolation, "border", True)
    return sampled[0].round_().clamp_(0, 255).byte().permute(1, 2, 0).contiguous().numpy()
