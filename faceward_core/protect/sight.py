"""How much of a change a face can carry before a viewer sees it. Training and `protect` share this estimate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import no_autocast
from faceward_core.faces.alignment import Framing
from faceward_core.metrics.colour import colour_distance, srgb_to_light
from faceward_core.metrics.jod import FlickerMeter

TICKS_PER_SECOND = 25
# For each level of epsilon, by this estimate. At 2, they leave the written file 9.55 JOD and a tint of 4.
JOD_LOSS, TINT = 0.205, 1.92
# The loss of JOD grows with about this power of a change's size.
JOD_POWER = 1.8
RECHECKED = 1.15
# Tint ignores the worst twentieth of a face. That part may have this many times the limit, so that it is no blotch.
BLOTCH = 1.5
# cvvdp's bands lie at octaves of the picture's own pixels, so a face is judged at its width halved to this range.
SMALLEST_SIDE, SIDE_STEP = 32, 4
TINT_SIDE = 32
# WCAG's red flash is a swing of 20 in 320 (R - G - B), in linear light, where red is 80% of the colour. Four fifths
# of a face stay within this much of their own value, at any epsilon, since tint hardly sees saturated reds.
RED_CHANGE, SATURATED = 3.0, 0.8


@dataclass(frozen=True)
class SightLimits:
    """What a face may show, in each frame."""

    jod_loss: float
    tint: float
    hold: float
    """The mean time in seconds for which the change keeps its sign."""

    @classmethod
    def of(cls, epsilon: float, holds: Sequence[int]) -> "SightLimits":
        """For a change that keeps its sign for these numbers of ticks."""
        return cls(JOD_LOSS * epsilon, TINT * epsilon, fmean(holds) / TICKS_PER_SECOND)


def blur(pictures: Tensor, sigma: float) -> Tensor:
    """A Gaussian of `sigma` pixels on square pictures."""
    weights = _gaussian(pictures.shape[-1], sigma, pictures.device)
    with no_autocast(pictures.device):
        return weights @ pictures.float() @ weights.T


@cache
def _gaussian(side: int, sigma: float, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        places = torch.arange(side, device=device)
        weights = torch.exp(-0.5 * ((places[:, None] - places) / sigma) ** 2)
        # Denormal numbers make a CPU's matrix product many times slower.
        return functional.normalize(weights * (weights > 1e-6), 1, 1)


class Faces(NamedTuple):
    """Aligned faces in 0..1, and where each is looked at."""

    pixels: Tensor
    boxes: Tensor
    """(faces, 2, 2): the corners as (x, y), from -1 to 1 across the crop."""

    @classmethod
    def within(cls, pixels: Tensor, masks: Tensor) -> "Faces":
        """The boxes around the masks."""
        covered = torch.stack([masks[:, 0].amax(1), masks[:, 0].amax(2)], 1).gt(0.5).float()
        before, after = (side.argmax(2) * (2 / masks.shape[-1]) for side in (covered, covered.flip(2)))
        return cls(pixels, torch.stack([before - 1, 1 - after], 1))

    def cut(self, changes: Tensor, side: int) -> tuple[Tensor, ...]:
        """Each face and its change, inside its box."""
        steps = (torch.arange(side, device=changes.device) + 0.5) / side
        places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2)
        grid = torch.lerp(self.boxes[:, None, :1], self.boxes[:, None, 1:], places)
        both = torch.cat([self.pixels, changes], 1).float()
        return functional.grid_sample(both, grid, padding_mode="border", align_corners=False).chunk(2, 1)


class Sight:
    """Changes are in the faces' own units."""

    def __init__(
        self,
        limits: SightLimits,
        framing: Framing,
        device: torch.device,
        rate: float = 25,
        transfer: str = "sdr",
    ) -> None:
        self.limits, self.framing, self.transfer = limits, framing, transfer
        flips = torch.arange(math.ceil(3 * rate) + 8) / rate // limits.hold
        self.meter = FlickerMeter(flips % 2 * 2 - 1, rate, device, transfer)

    def tint_strain(self, faces: Faces, changes: Tensor) -> Tensor:
        """For each face, how many times too large its change is for a paused frame."""
        sigma = self.framing.size * self.framing.coverage / 60
        with no_autocast(changes.device):
            paused, change = Faces(blur(faces.pixels, sigma), faces.boxes).cut(
                blur(changes, sigma), TINT_SIDE
            )
            distances = colour_distance(paused, change, self.transfer).flatten(1)
        hundredth = round(TINT_SIDE**2 / 100)
        worst = distances.topk(8 * hundredth).values
        # Means around the two percentiles, which spread a gradient over more than a pixel.
        tint, blotch = worst[:, 2 * hundredth :].mean(1), worst[:, :hundredth].mean(1)
        return torch.maximum(tint, blotch / BLOTCH) / self.limits.tint

    def red_strain(self, faces: Faces, changes: Tensor) -> Tensor:
        pixels, change = faces.cut(changes, TINT_SIDE)
        light = srgb_to_light(torch.stack([pixels + change, pixels - change]))
        red = (2 * light[:, :, 0] - light.sum(2)).clamp(min=0)
        swing = 160 * (red[0] - red[1]).abs() * (light[:, :, 0] >= SATURATED * light.sum(2)).any(0)
        return swing.flatten(1).topk(TINT_SIDE**2 // 5).values[:, -1] / RED_CHANGE

    def jod_loss(self, faces: Faces, changes: Tensor, width: float) -> Tensor:
        """For each face, if it is `width` pixels wide in the video."""
        zoom, side = _scale(width)
        pixels, change = faces.cut(changes, side)
        return self.meter(pixels, change, zoom)

    def jod_strain(self, faces: Faces, changes: Tensor, width: float) -> Tensor:
        return (self.jod_loss(faces, changes, width).clamp(min=1e-6) / self.limits.jod_loss) ** (
            1 / JOD_POWER
        )

    @torch.no_grad()
    def allowed(self, faces: Faces, changes: Tensor, widths: np.ndarray) -> Tensor:
        """For each face, the share of its change, at most 1, that keeps the limits."""
        shares = 1 / self.tint_strain(faces, changes).clamp(min=1)
        shares /= self.red_strain(faces, changes * shares[:, None, None, None]).clamp(min=1)
        scales = list(map(_scale, widths.tolist()))
        for scale in set(scales):
            own = [place for place, other in enumerate(scales) if other == scale]
            while own:
                chosen, allowed = (
                    Faces(faces.pixels[own], faces.boxes[own]),
                    changes[own] * shares[own, None, None, None],
                )
                strain = self.jod_strain(chosen, allowed, widths[own[0]]).clamp(min=1)
                shares[own] /= strain
                # Broad flicker costs JOD in proportion to its size, so a large correction is checked again.
                own = list(compress(own, (strain > RECHECKED).tolist()))
        return shares


def _scale(width: float) -> tuple[float, int]:
    """The zoom at which a face of this width is judged, and its side then."""
    zoom = 0.5 ** max(0, math.floor(math.log2(width / SMALLEST_SIDE)))
    return zoom, SIDE_STEP * max(4, int(width * zoom / SIDE_STEP))
