"""Batched affine, colour and warp augmentation on the training device.

kornia's functions are used instead of its augmentation classes, which are slow in eager mode, resample
masks by nearest neighbour and draw their own random numbers. Here each sample brings its own `dice`, so
a batch comes out the same on any device, in any process and after a resume.
"""

from dataclasses import dataclass

import torch
from kornia.color import lab_to_rgb, rgb_to_lab
from kornia.enhance import equalize_clahe
from kornia.geometry.transform import flips
from torch import Tensor
from torch.nn import functional

from faceward_core.faces.motion import move
from faceward_core.swap.loss import Examples

WARP_POINTS = 5
DICE = 9 + 2 * WARP_POINTS**2
"""How many uniform numbers in 0..1 one sample needs."""


@dataclass(frozen=True)
class Augmentation:
    """The defaults are faceswap's.

    Args:
        rotation: Largest angle, in degrees.
        zoom: Largest change of scale.
        shift: Largest shift, as a share of the width.
        flip: Chance of a mirror image.
        lightness: Largest shift of L, as a share of the distance to black or white.
        colour: The same for a and b.
        clahe: Chance of local contrast equalisation.
        warp: Deviation of the 5x5 grid that distorts the input alone, as a share of the width.
    """

    rotation: float = 10.0
    zoom: float = 0.05
    shift: float = 0.05
    flip: float = 0.5
    lightness: float = 0.3
    colour: float = 0.08
    clahe: float = 0.5
    warp: float = 5 / 256

    def examples(self, faces: Tensor, masks: Tensor, dice: Tensor) -> Examples:
        """Warped inputs, and the faces and masks that a swapper should give for them."""
        moved = self.move(torch.cat([self.recolour(faces, dice), masks], 1), dice)
        return Examples(self.distort(moved[:, :3], dice), moved[:, :3], moved[:, 3:])

    def pictures(self, pictures: Tensor, dice: Tensor) -> Tensor:
        return self.distort(self.move(self.recolour(pictures, dice), dice), dice)

    def move(self, pictures: Tensor, dice: Tensor) -> Tensor:
        if self.rotation or self.shift or self.zoom:
            signed = dice[:, :4] * 2 - 1
            zoom = 1 + signed[:, 3] * self.zoom
            pictures = move(pictures, signed[:, 0] * self.rotation, signed[:, 1:3] * self.shift, zoom)
        return torch.where(dice[:, 4, None, None, None] < self.flip, flips.hflip(pictures), pictures)

    def recolour(self, pictures: Tensor, dice: Tensor) -> Tensor:
        if not (self.lightness or self.colour or self.clahe):
            return pictures
        lab = rgb_to_lab(pictures)
        lightness, chroma = lab[:, :1] / 100, lab[:, 1:] / 256 + 0.5
        if self.clahe:
            equalised = equalize_clahe(lightness.clamp(0, 1), clip_limit=2.0, grid_size=(4, 4))
            lightness = torch.where(dice[:, 8, None, None, None] < self.clahe, equalised, lightness)
        signed = dice[:, 5:8, None, None] * 2 - 1
        lightness = _push(lightness, signed[:, :1] * self.lightness)
        chroma = _push(chroma, signed[:, 1:] * self.colour)
        return lab_to_rgb(torch.cat([lightness * 100, (chroma - 0.5) * 256], 1))

    def distort(self, pictures: Tensor, dice: Tensor) -> Tensor:
        if not self.warp:
            return pictures
        # Not ndtri, which Apple's GPUs lack.
        normal = 2**0.5 * (dice[:, 9:].clamp(1e-3, 1 - 1e-3) * 2 - 1).erfinv().unflatten(
            1, (2, WARP_POINTS, -1)
        )
        steps = torch.linspace(-1, 1, WARP_POINTS, device=dice.device) * (1 - 1 / pictures.shape[-1])
        points = torch.stack(torch.meshgrid(steps, steps, indexing="xy")) + normal * 2 * self.warp
        grid = functional.interpolate(points, pictures.shape[-2:], mode="bilinear", align_corners=True)
        return functional.grid_sample(
            pictures, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
        )


def _push(values: Tensor, share: Tensor) -> Tensor:
    """Move values in 0..1 that share of the way to 1, or to 0 where it is negative."""
    return values * (1 - share.abs()) + share.clamp(min=0)
