"""Tremor: make the forger's encoder see the face jump up and down.

The change is the sum of two parts, and its sign flips every frame or two.

- The *anchor* is the face's own vertical gradient: what a real, tiny movement looks like. A swapper has to
  follow real movement, so training on the protected frames cannot teach it to ignore this part.
- The *pattern* is learned against a swapper. It finds the places and colours that move the swap most for the
  least visible change, but a forger learns part of it away.
"""

from dataclasses import dataclass

import numpy as np
import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.devices import constant, no_autocast
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.metrics.colour import LUMINANCE
from faceward_core.protect.damage import after_codec, up_and_down
from faceward_core.protect.perturber import Budget, Perturber, face_regions
from faceward_core.protect.sight import SightLimits
from faceward_core.swap.network import AnySwapper

PEAK_PER_EPSILON = 2
# Clipping and pasting onto the frame lose about this much, and `Budget.enforce` trims any excess there.
OVERFILL = 1.07
RHYTHM_FRAMES = 1200
# Blur radii as shares of the crop: the detail that a codec keeps, the texture that hides a change, and the
# broad flicker that the eye sees.
DETAIL, TEXTURE, BROAD = 1.6 / 64, 2 / 64, 4 / 64
# Texture of this mean depth may carry the full peak.
MASKING_LEVELS = 4
ANCHOR_BROAD_CUT = 0.6
BROAD_VISIBILITY = 100.0
# Changes well below this many levels in a plane do not survive an upload.
DEAD_ZONE = 1.5
_GAMMA = 2.2


@dataclass(frozen=True)
class TremorSpec:
    framing: Framing
    anchor: float
    pattern: float
    """The weights of the two parts."""
    holds: tuple[int, ...]
    """For how many 25ths of a second a sign is kept; drawn from these for each up-and-down."""
    cells: int
    """The pattern's side."""
    masking: bool
    """Whether texture beside the face may carry the full peak."""

    def __post_init__(self) -> None:
        if min(self.anchor, self.pattern) < 0 or self.anchor + self.pattern == 0:
            raise ValueError("anchor and pattern cannot be negative, or both 0")
        if not self.holds or not all(1 <= hold <= 100 for hold in self.holds):
            raise ValueError("holds must be numbers of frames from 1 to 100")
        if not 1 <= self.cells <= self.framing.size:
            raise ValueError("cells must be from 1 to the network's size")


class TremorGenerator(Perturber):
    method = "tremor"
    spec_type = TremorSpec
    follows_time = True
    spec: TremorSpec

    def __init__(self, spec: TremorSpec, epsilon: float, seed: int) -> None:
        super().__init__(spec, spec.framing, epsilon, seed)
        self.pattern = nn.Parameter(0.1 * torch.randn(1, 3, spec.cells, spec.cells))

    @property
    def budget(self) -> Budget:
        return Budget(
            PEAK_PER_EPSILON * self.epsilon, self.epsilon, SightLimits.of(self.epsilon, self.spec.holds)
        )

    def upward(self, faces: Tensor, masks: Tensor) -> Tensor:
        """The change, in levels, on the frames whose sign is positive."""
        slope = torch.gradient(_blur(faces, DETAIL), dim=2)[0]
        grey = luminance_change(faces, torch.ones_like(faces)).mean((1, 2, 3), keepdim=True)
        anchor = slope - ANCHOR_BROAD_CUT * _blur(luminance_change(faces, slope), BROAD) / grey
        pattern = functional.interpolate(self.pattern, faces.shape[-2:], mode="bilinear").expand_as(faces)
        parts = self.spec.anchor * self._fill(anchor, masks) + self.spec.pattern * self._fill(pattern, masks)
        # Hair, ears and collars hide a change. A plain background does not, so there the peak falls to epsilon.
        cover = 3 * _blur(masks, BROAD)
        if self.spec.masking:
            texture = _blur((faces - _blur(faces, TEXTURE)).abs().mean(1, keepdim=True), TEXTURE)
            cover = torch.maximum(cover, texture * (255 / MASKING_LEVELS))
        peak = cover.clamp(1 / PEAK_PER_EPSILON, 1) * self.budget.peak
        return (OVERFILL * self._fill(parts, masks)).clamp(-peak, peak)

    def signs(self, frames: Frames) -> Tensor:
        """Every up has a down of equal length, since a slow drift would show. There is no period to filter out."""
        holds = np.random.default_rng(self.seed).choice(self.spec.holds, RHYTHM_FRAMES // 2).repeat(2)
        rhythm = np.resize([1.0, -1.0], len(holds)).repeat(holds)
        signs = torch.tensor(rhythm[frames.ids % len(rhythm)], dtype=torch.float32)
        return signs.to(frames.faces.device, non_blocking=True)[:, None, None, None]

    def forward(self, frames: Frames) -> Tensor:
        return self.upward(frames.faces, frames.masks) * self.signs(frames) / 255

    def _fill(self, levels: Tensor, masks: Tensor) -> Tensor:
        """Scale to use the whole budget over the face's outline and over its box."""
        regions = face_regions(masks)
        for _ in range(2):  # clipping the peaks frees some energy
            power = (levels.square().mean(1, keepdim=True) * regions).sum((2, 3)) / (
                regions.sum((2, 3)) + 1e-6
            )
            scale = self.budget.rms * (power.amax(1) + 1e-12).rsqrt()
            levels = (levels * scale[:, None, None, None]).clamp(-self.budget.peak, self.budget.peak)
        return levels


def luminance_change(faces: Tensor, change: Tensor) -> Tensor:
    """The relative change of the light from each pixel, scaled so that mid grey keeps about its units."""
    weights, light = constant(LUMINANCE, faces.device)[:, None, None], faces.clamp(min=0.05)
    slopes = weights * light ** (_GAMMA - 1)
    return 0.5 * (slopes * change).sum(1, keepdim=True) / ((slopes * light).sum(1, keepdim=True) + 0.02)


def visibility_cost(faces: Tensor, levels: Tensor) -> Tensor:
    """For each face. Fast flicker shows in luminance, most over broad areas, and hardly in colour."""
    light = luminance_change(faces, levels)
    return (light.square() + BROAD_VISIBILITY * _blur(light, BROAD).square()).mean((1, 2, 3))


def tremor_loss(
    generator: TremorGenerator, swapper: AnySwapper, frames: Frames, dice: Tensor, caution: float
) -> Tensor:
    """Logarithms make the trade between the two terms the same for any face and any swapper."""
    levels = generator.upward(frames.faces, frames.masks)
    cost = torch.log1p(caution * visibility_cost(frames.faces, levels) * (2 / generator.epsilon) ** 2)
    up, down = up_and_down(swapper, frames.faces, after_codec(levels, DEAD_ZONE) / 255, dice)
    return (cost - ((up - down).square().mean((1, 2, 3)) + 1e-12).log()).mean()


def _blur(pictures: Tensor, share: float) -> Tensor:
    """Stored checkpoints depend on how this treats the edges, which differs from `sight.blur`."""
    sigma = share * pictures.shape[-1]
    with no_autocast(pictures.device):
        return gaussian_blur2d(pictures, 2 * int(2.5 * sigma) + 1, (sigma, sigma))
