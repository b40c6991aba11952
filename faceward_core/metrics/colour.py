"""Colours as a display shows them, Lab, and CIEDE2000 of a small change: quick, and with a gradient."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from faceward_core.devices import constant, no_autocast
from faceward_core.metrics.jod import load_cvvdp

LUMINANCE = (0.2126, 0.7152, 0.0722)
WHITE = (0.95047, 1.0, 1.08883)
_SRGB_TO_XYZ = ((0.41245, 0.35758, 0.18042), (0.21267, 0.71516, 0.07217), (0.01933, 0.11919, 0.95023))
_XYZ_TO_SRGB = tuple(map(tuple, np.linalg.inv(_SRGB_TO_XYZ).tolist()))
# Below these, the curves of sRGB and of Lab are straight.
_SRGB_KNEE, _LAB_KNEE = 0.04045, 6 / 29
_SRGB_SLOPE, _LAB_SLOPE = 12.92, 841 / 108
# In cd/m2: ITU-R BT.2408's white for HDR, which plays the part of sRGB's.
_HDR_WHITE = 203
# The terms of CIEDE2000's T: weight, multiple of the hue, and degrees added.
_HUE_TERMS = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63))


@cache
def _display(device: torch.device, transfer: str) -> Any:
    return load_cvvdp(device, transfer).display_photometry


def _bent(values: Tensor, knee: float, slope: float, curve: Callable[[Tensor], Tensor]) -> Tensor:
    """`curve`, continued straight below the knee. On a CPU, `where` takes several times as long."""
    above = values.clamp(min=knee)
    return curve(above).add(values - above, alpha=slope)


def _power(values: Tensor, exponent: float) -> Tensor:
    """Of positive values. With AVX2, `pow` takes three times as long."""
    return (values.log2() * exponent).exp2()


def _mixed(matrix: tuple[tuple[float, ...], ...], planes: Tensor) -> Tensor:
    with no_autocast(planes.device):
        return torch.tensordot(constant(matrix, planes.device), planes, 1)


def srgb_to_light(values: Tensor) -> Tensor:
    return _bent(values.clamp(0, 1), _SRGB_KNEE, 1 / _SRGB_SLOPE, lambda v: _power((v + 0.055) / 1.055, 2.4))


def to_xyz(pictures: Tensor, transfer: str = "sdr") -> Tensor:
    """(3, count, height, width), for code values in 0..1. White has a Y of 1."""
    rgb = pictures.transpose(0, 1).contiguous().clamp(0, 1)
    if transfer != "sdr":
        return _display(rgb.device, transfer).source_2_target_colorspace(rgb[None], "XYZ")[0] / _HDR_WHITE
    return _mixed(_SRGB_TO_XYZ, srgb_to_light(rgb))


def to_lab(pictures: Tensor, transfer: str = "sdr") -> tuple[Tensor, Tensor, Tensor]:
    """L, a and b, each (count, height, width)."""
    xyz = to_xyz(pictures, transfer) / constant(WHITE, pictures.device)[:, None, None, None]
    x, y, z = _bent(xyz, _LAB_KNEE**3, _LAB_SLOPE, lambda v: _power(v, 1 / 3))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def lab_to_srgb(lightness: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """(count, 3, height, width), cut off at 0 and 1."""
    y = (lightness + 16) / 116
    bent = torch.stack([y.add(a, alpha=1 / 500), y, y.sub(b, alpha=1 / 200)])
    xyz = (
        _bent(bent, _LAB_KNEE, 1 / _LAB_SLOPE, lambda v: v**3)
        * constant(WHITE, y.device)[:, None, None, None]
    )
    light = _mixed(_XYZ_TO_SRGB, xyz)
    rgb = _bent(light, _SRGB_KNEE / _SRGB_SLOPE, _SRGB_SLOPE, lambda v: 1.055 * _power(v, 1 / 2.4) - 0.055)
    return rgb.clamp(0, 1).transpose(0, 1)


def colour_distance(pictures: Tensor, changes: Tensor, transfer: str = "sdr") -> Tensor:
    """(count, height, width), for pictures in 0..1.

    The formula's weights are taken at the picture's own colour, so a change and its opposite score nearly alike.
    """
    own = to_lab(pictures, transfer)
    lighter, redder, yellower = (
        after - before for after, before in zip(to_lab(pictures + changes, transfer), own, strict=True)
    )
    lightness, a, b = own
    stretch = 1.5 - 0.5 * _vividness(torch.hypot(a, b))
    chroma, hue = torch.hypot(stretch * a, b), torch.atan2(b, stretch * a)
    degrees = hue.rad2deg() % 360
    t = 1 + sum(weight * (times * degrees + offset).deg2rad().cos() for weight, times, offset in _HUE_TERMS)
    from_grey = (lightness - 50).square()
    by_light = lighter / (1 + 0.015 * from_grey / (20 + from_grey).sqrt())
    by_chroma = (stretch * redder * hue.cos() + yellower * hue.sin()) / (1 + 0.045 * chroma)
    by_hue = (yellower * hue.cos() - stretch * redder * hue.sin()) / (1 + 0.015 * chroma * t)
    blue = -2 * _vividness(chroma) * (60 * torch.exp(-(((degrees - 275) / 25) ** 2))).deg2rad().sin()
    return (
        by_light.square() + by_chroma.square() + by_hue.square() + blue * by_chroma * by_hue + 1e-8
    ).sqrt()


def _vividness(chroma: Tensor) -> Tensor:
    seventh = (chroma / 25) ** 7
    return (seventh / (seventh + 1)).sqrt()
