"""Colours as a display shows them, and CIEDE2000 of a small change: quick, and with a gradient."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from faceward_core.metrics.jod import load_cvvdp

LUMINANCE = (0.2126, 0.7152, 0.0722)
WHITE = (0.95047, 1.0, 1.08883)
_SRGB_TO_XYZ = ((0.41245, 0.35758, 0.18042), (0.21267, 0.71516, 0.07217), (0.01933, 0.11919, 0.95023))
# In cd/m2: ITU-R BT.2408's white for HDR, which plays the part of sRGB's.
_HDR_WHITE = 203
# The terms of CIEDE2000's T: weight, multiple of the hue, and degrees added.
_HUE_TERMS = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63))


@cache
def _display(device: torch.device, transfer: str) -> Any:
    return load_cvvdp(device, transfer).display_photometry


def srgb_to_light(values: Tensor) -> Tensor:
    values = values.clamp(0, 1)
    return torch.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


def to_xyz(pictures: Tensor, transfer: str = "sdr") -> Tensor:
    """(3, count, height, width), for code values in 0..1. White has a Y of 1."""
    rgb = pictures.clamp(0, 1).transpose(0, 1)
    if transfer != "sdr":
        return _display(rgb.device, transfer).source_2_target_colorspace(rgb[None], "XYZ")[0] / _HDR_WHITE
    return torch.tensordot(rgb.new_tensor(_SRGB_TO_XYZ), srgb_to_light(rgb), 1)


def _lab(pictures: Tensor, transfer: str) -> tuple[Tensor, Tensor, Tensor]:
    xyz = to_xyz(pictures, transfer) / pictures.new_tensor(WHITE)[:, None, None, None]
    x, y, z = torch.where(xyz > 0.008856, xyz.clamp(min=0.008856) ** (1 / 3), 7.787 * xyz + 16 / 116)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def colour_distance(pictures: Tensor, changes: Tensor, transfer: str = "sdr") -> Tensor:
    """(count, height, width), for pictures in 0..1.

    The formula's weights are taken at the picture's own colour, so a change and its opposite score nearly alike.
    """
    own = _lab(pictures, transfer)
    lighter, redder, yellower = (
        after - before for after, before in zip(_lab(pictures + changes, transfer), own, strict=True)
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
