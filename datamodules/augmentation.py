"""Batched affine, colour and warp augmentation on the training device.

kornia's augmentation classes are slow in eager mode, resample masks by nearest neighbour and draw their own
random numbers, and its Lab copies constants to the device in each call. Here each sample brings its own `dice`, so
a batch comes out the same on any device, in any process and after a resume.
"""

from dataclasses import dataclass

import torch
from kornia.enhance import equalize_clahe
from torch import Tensor
from torch.nn import functional

from faceward_core.faces.motion import move
from faceward_core.metrics.colour import lab_to_srgb, to_lab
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
        mirrored = dice[:, 4] < self.flip
        if not (self.rotation or self.shift or self.zoom):
            return torch.where(mirrored[:, None, None, None], pictures.flip(3), pictures)
        signed = dice[:, :4] * 2 - 1
        zoom = 1 + signed[:, 3] * self.zoom
        return move(pictures, signed[:, 0] * self.rotation, signed[:, 1:3] * self.shift, zoom, mirrored)

    def recolour(self, pictures: Tensor, dice: Tensor) -> Tensor:
        if not (self.lightness or self.colour or self.clahe):
            return pictures
        lightness, a, b = to_lab(pictures)
        if self.clahe:
            equalised = equalize_clahe(
                (lightness[:, None] / 100).clamp(0, 1), clip_limit=2.0, grid_size=(4, 4)
            )
            lightness = torch.where(dice[:, 8, None, None] < self.clahe, 100 * equalised[:, 0], lightness)
        lighter, redder, yellower = (dice[:, 5:8, None, None] * 2 - 1).unbind(1)
        return lab_to_srgb(
            _push(lightness, lighter * self.lightness, 0, 100),
            _push(a, redder * self.colour, -128, 128),
            _push(b, yellower * self.colour, -128, 128),
        )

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


def _push(values: Tensor, share: Tensor, least: float, most: float) -> Tensor:
    """Move values that share of the way to the most, or to the least where it is negative."""
    return torch.addcmul(most * share.clamp(min=0) - least * share.clamp(max=0), values, 1 - share.abs())
