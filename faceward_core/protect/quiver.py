"""Quiver: a pretrained network draws changes that a viewer hardly sees and a swapper takes for movement.

For each face the network gives a set of patterns. Time is cut into beats. Each beat mixes the patterns anew, with
weights that also differ from place to place, and shows the mixture and then its opposite.
"""

import copy
import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.cache import cache_key
from faceward_core.devices import constant, load_unless_meta, no_autocast
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.faces.footage import IDS_PER_TRACK
from faceward_core.files import atomic_output
from faceward_core.metrics.colour import LUMINANCE
from faceward_core.protect.perturber import Budget, Perturber
from faceward_core.protect.sight import SightLimits, blur

# In levels, for each level of epsilon: the most that a pixel changes, and the RMS at which the change is offered
# to the limits of sight, which then cut it down.
PEAK, OFFERED = 10, 4
# A rhythm is drawn for this many ticks at a time, so that any place in a video is found at once.
BAR_TICKS = 240
# The change fades out around the face's outline, with a blur of this share of the crop.
FADE = 1.5 / 64
# Redder and bluer, before their change of luminance is taken out.
_HUES = ((1.0, -0.4, 0.0), (-0.2, -0.2, 1.4))
_GREY_WEIGHT = 0.3
SHIPPED = Path(__file__).with_suffix(".safetensors")
_KEY = "faceward.quiver"


@dataclass(frozen=True)
class QuiverSpec:
    """The generator, and its rhythm.

    Args:
        size: The side of the crops that it sees, a multiple of 8.
        coverage: The share of a crop's width that the face takes.
        channels: The width of the network's first layer.
        patterns: How many patterns it draws for a face.
        regions: The weights of a mixture are drawn on a grid of this side.
        holds: For how many 25ths of a second a sign is kept; drawn from these for each up-and-down.
        swings: How many ups-and-downs a mixture lasts.
        sees_face: Without this, every face gets the same patterns.
    """

    size: int = 64
    coverage: float = 0.7
    channels: int = 16
    patterns: int = 4
    regions: int = 1
    holds: tuple[int, ...] = (2, 2, 2, 2, 3)
    swings: int = 2
    sees_face: bool = True

    def __post_init__(self) -> None:
        if self.size % 8 or not all(1 <= one <= 256 for one in (self.channels, self.patterns, self.regions)):
            raise ValueError("size must be a multiple of 8, and channels, patterns and regions from 1 to 256")
        if not self.holds or not all(1 <= one <= 25 for one in (*self.holds, self.swings)):
            raise ValueError("holds and swings must be from 1 to 25")


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 2 + stride, stride, 1), nn.LeakyReLU(0.1))


class PatternNetwork(nn.Module):
    """A small U-Net at half the crop's size. Faces are aligned, so each level also learns a map of places."""

    def __init__(self, spec: QuiverSpec) -> None:
        super().__init__()
        widths = [spec.channels * times for times in (1, 2, 3)]
        self.downs = nn.ModuleList(map(_layer, [4, *widths], widths, [2] * 3))
        self.places = nn.ParameterList(
            0.3 * torch.randn(1, width, *[spec.size >> level] * 2) for level, width in enumerate(widths, 1)
        )
        self.middle = nn.Sequential(_layer(widths[2], widths[2]), _layer(widths[2], widths[1]))
        self.ups = nn.ModuleList([_layer(2 * widths[1], widths[1]), _layer(widths[1] + widths[0], widths[1])])
        self.head = nn.Conv2d(widths[1], 3 * spec.patterns, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, 0.1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> Tensor:
        features, levels = pictures.contiguous(memory_format=torch.channels_last), []
        for down, place in zip(self.downs, self.places, strict=True):
            levels.append(features := down(features) + place)
        features = self.middle(levels.pop())
        for up in self.ups:
            features = up(torch.cat([functional.interpolate(features, scale_factor=2), levels.pop()], 1))
        return self.head(features).float()


class QuiverGenerator(Perturber):
    method = "quiver"
    spec_type = QuiverSpec
    follows_time = True
    spec: QuiverSpec

    def __init__(self, spec: QuiverSpec, epsilon: float, seed: int) -> None:
        super().__init__(spec, Framing(spec.size, spec.coverage), epsilon, seed)
        self.network = PatternNetwork(spec)

    @property
    def budget(self) -> Budget:
        sight = SightLimits.of(self.epsilon, self.spec.holds)
        return Budget(PEAK * self.epsilon, OFFERED * self.epsilon, sight)

    def for_video(self, key: str) -> Self:
        """The weights are public, so the mixtures must not be: they come from a hash of the original."""
        keyed = copy.copy(self)
        keyed.seed = int(cache_key(self.seed, key), 16)
        return keyed

    def patterns(self, faces: Tensor, masks: Tensor) -> Tensor:
        """(faces, patterns, 3, size / 2, size / 2), as grey and two hues; each has a mean square of 1."""
        weights = masks / masks.sum((2, 3), True).clamp(min=1)
        centred = faces - (faces * weights).sum((2, 3), True)
        contrast = (centred.square() * weights).sum((1, 2, 3), True).add(1e-3).sqrt()
        seen = torch.cat([centred / contrast * self.spec.sees_face, masks], 1)
        reach = (2 * blur(functional.avg_pool2d(masks, 2), FADE * self.spec.size / 2)).clamp(max=1)
        drawn = (self.network(seen) * reach).unflatten(1, (-1, 3))
        return drawn * drawn.square().mean((2, 3, 4), True).add(1e-8).rsqrt()

    def mix(self, faces: Tensor, masks: Tensor, patterns: Tensor, weights: Tensor) -> Tensor:
        """The change in 0..1, for weights of (faces, patterns, regions, regions)."""
        with no_autocast(faces.device):
            field = functional.interpolate(weights, patterns.shape[-2:], mode="bilinear")
            mixture = (patterns * field[:, :, None]).sum(1)
            grey, hues = functional.interpolate(mixture, faces.shape[-2:], mode="bilinear").split([1, 2], 1)
            colour = torch.einsum("nhyx,hc->ncyx", hues, constant(_HUES, faces.device))
            # The eye sees flicker in luminance far better than in colour, so the hues are freed of it.
            slopes = (
                constant(LUMINANCE, faces.device)[:, None, None] * blur(faces, 1.0).clamp(min=0.04) ** 1.2
            )
            change = colour - (slopes * colour).sum(1, True) / slopes.sum(1, True) + _GREY_WEIGHT * grey
            power = (change.square() * masks).mean((1, 2, 3), True) / masks.mean((1, 2, 3), True).clamp(
                min=1e-3
            )
            return change * (OFFERED * self.epsilon / 255) * power.add(1e-8).rsqrt()

    def forward(self, frames: Frames) -> Tensor:
        ticks = (divmod(face_id, IDS_PER_TRACK) for face_id in frames.ids.tolist())
        weights = [
            _bar(self.spec, self.seed, track, tick // BAR_TICKS)[tick % BAR_TICKS] for track, tick in ticks
        ]
        patterns = self.patterns(frames.faces, frames.masks)
        return self.mix(frames.faces, frames.masks, patterns, frames.faces.new_tensor(np.stack(weights)))


def shipped_generator(epsilon: float, seed: int) -> QuiverGenerator:
    with safe_open(SHIPPED, "pt") as file:
        spec = TypeAdapter(QuiverSpec).validate_json(file.metadata()[_KEY])
    with torch.random.fork_rng([]):
        generator = QuiverGenerator(spec, epsilon, seed)
    load_unless_meta(generator, load_file(SHIPPED))
    return generator.eval()


def ship_generator(generator: QuiverGenerator) -> None:
    weights = {name: tensor.half().contiguous() for name, tensor in generator.state_dict().items()}
    with atomic_output(SHIPPED) as partial:
        save_file(weights, partial, {_KEY: json.dumps(asdict(generator.spec))})


@lru_cache(256)
def _bar(spec: QuiverSpec, seed: int, track: int, number: int) -> np.ndarray:
    """The signed weights for each tick. Every up has a down of equal length, since a slow drift would show."""
    random = np.random.default_rng([seed, track, number])
    mixtures = random.standard_normal((BAR_TICKS, spec.patterns, spec.regions, spec.regions), np.float32)
    holds = random.choice(spec.holds, BAR_TICKS).repeat(2)
    halves = np.arange(len(holds)).repeat(holds)[:BAR_TICKS]
    return mixtures[halves // (2 * spec.swings)] * (1 - 2 * (halves % 2))[:, None, None, None]
