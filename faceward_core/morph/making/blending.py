"""Landmark morphs: average warped faces, and splice the result into one person's picture."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter
from scipy.spatial import ConvexHull
from skimage.draw import polygon

from faceward_core.media.pixels import blur, resize, to_grey, to_uint8
from faceward_core.morph.making.warping import Interpolation, Mesh, Portrait, warp

Seam = Literal["plain", "matched", "seamless"]
_BROWS = slice(17, 27)
_MASK_STEP = 4


def face_width(landmarks: np.ndarray) -> float:
    return float(np.linalg.norm(landmarks[16] - landmarks[0]))


def to_common_shape(
    portraits: Sequence[Portrait],
    weights: Sequence[float] | np.ndarray,
    mesh: Mesh = "triangles",
    interpolation: Interpolation = "bicubic",
) -> list[Portrait]:
    shape = np.average([portrait.landmarks for portrait in portraits], axis=0, weights=weights)
    return [warp(portrait, shape, mesh, interpolation) for portrait in portraits]


def average(warped: Sequence[Portrait], weights: Sequence[float] | np.ndarray) -> Portrait:
    """The whole-picture morph of portraits that have a common shape."""
    shares = np.asarray(weights, np.float32) / np.float32(np.sum(weights))
    pixels = np.sum([share * one.pixels for share, one in zip(shares, warped, strict=True)], axis=0)
    return Portrait(to_uint8(pixels), warped[0].landmarks)


def splice_mask(
    portrait: Portrait, scale: float = 0.92, forehead: float = 0.1, feather: float = 0.04
) -> np.ndarray:
    """(height, width, 1) weights of the landmarks' hull. `forehead` and `feather` are in face widths."""
    height, width = portrait.pixels.shape[:2]
    unit = face_width(portrait.landmarks)
    points = np.vstack([portrait.landmarks, portrait.landmarks[_BROWS] - (0, forehead * unit)])
    centre = points.mean(axis=0)
    outline = (centre + scale * (points[ConvexHull(points).vertices] - centre)) / _MASK_STEP
    coarse = np.zeros((height // _MASK_STEP, width // _MASK_STEP), np.uint8)
    coarse[polygon(outline[:, 1], outline[:, 0], coarse.shape)] = 255
    return blur(resize(coarse, width, height, "bilinear"), feather * unit)[..., None] / np.float32(255)


def splice(face: Portrait, host: Portrait, mask: np.ndarray, seam: Seam = "matched") -> Portrait:
    """Lay `face` over `host`, which has the same shape and lends it hair, ears and background.

    `matched` gives the face the host's mean colour, and `seamless` the host's shading along the seam.
    """
    difference = face.pixels.astype(np.float32) - host.pixels
    if seam == "matched":
        difference -= np.tensordot(mask[..., 0], difference) / mask.sum()
    elif seam == "seamless":
        shading = blur(to_uint8(difference + 128), 0.12 * face_width(face.landmarks))
        difference -= shading - np.float32(128)
    return Portrait(to_uint8(host.pixels + mask * difference), host.landmarks)


def restore_texture(morph: Portrait, warped: Sequence[Portrait]) -> Portrait:
    """Raise fine detail to the local strength that it had before averaging, as careful tools do."""
    unit = face_width(morph.landmarks) / 200

    def bands(portrait: Portrait) -> np.ndarray:
        grey = to_grey(portrait.pixels).astype(np.float32)
        return -np.diff([grey, *(gaussian_filter(grey, unit * sigma) for sigma in (1, 2.5))], axis=0)

    def strength(detail: np.ndarray) -> np.ndarray:
        return uniform_filter(np.abs(detail), (1, round(9 * unit), round(9 * unit))) + 0.1

    detail = bands(morph)
    gain = (np.mean([strength(bands(portrait)) for portrait in warped], axis=0) / strength(detail)).clip(1, 3)
    return Portrait(to_uint8(morph.pixels + ((gain - 1) * detail).sum(axis=0)[..., None]), morph.landmarks)


def borrow_texture(morph: Portrait, donor: Portrait, fineness: float) -> Portrait:
    """The morph with the donor's real pores and noise: all detail below `fineness`, in face widths."""
    sigma = fineness * face_width(morph.landmarks)
    detail = donor.pixels - blur(donor.pixels, sigma).astype(np.float32)
    return Portrait(to_uint8(blur(morph.pixels, sigma) + detail), morph.landmarks)
