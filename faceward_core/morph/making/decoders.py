"""Small autoencoders and denoisers, trained in seconds, that redraw a picture with traces of their own.

They are poor generators, but each is different: what they have in common is what a detector should learn.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.cache import cache_key, cached
from faceward_core.devices import no_autocast
from faceward_core.media.pixels import to_uint8
from faceward_core.progress import steps

STEPS = 900
_WIDTH, _PATCH, _BATCH = 16, 48, 8
_UPSAMPLINGS = ("bilinear", "transposed", "nearest", "shuffle")
# Halvings, learned channels in the code, and the noise that is added first, in levels.
_TASKS = ((2, 3, 0), (1, 8, 22), (2, 8, 10), (3, 12, 0), (1, 8, 40))
_CACHE_VERSION = 1


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.LeakyReLU(0.2))


def _doubling(kind: str) -> nn.Module:
    if kind == "transposed":
        return nn.Sequential(nn.ConvTranspose2d(_WIDTH, _WIDTH, 4, 2, 1), nn.LeakyReLU(0.2))
    if kind == "shuffle":
        return nn.Sequential(_convolution(_WIDTH, 4 * _WIDTH), nn.PixelShuffle(2))
    return nn.Sequential(nn.Upsample(scale_factor=2, mode=kind), _convolution(_WIDTH, _WIDTH))


class SmallDecoder(nn.Module):
    """`number` chooses the task and the upsampling. As in StyleGAN, noise at each scale becomes texture."""

    def __init__(self, number: int) -> None:
        super().__init__()
        halvings, channels, self.noise = _TASKS[number % len(_TASKS)]
        down = [_convolution(_WIDTH if index else 3, _WIDTH, 2) for index in range(halvings)]
        self.encoder = nn.Sequential(*down, _convolution(_WIDTH, _WIDTH), nn.Conv2d(_WIDTH, channels, 1))
        self.entry = _convolution(channels, _WIDTH)
        self.doublings = nn.ModuleList(_doubling(_UPSAMPLINGS[number % len(_UPSAMPLINGS)]) for _ in down)
        self.grain = nn.Parameter(torch.full((halvings, _WIDTH, 1, 1), 0.02))
        self.exit = nn.Conv2d(_WIDTH, 3, 3, padding=1)
        self.to(memory_format=torch.channels_last)

    def forward(self, levels: Tensor, rng: np.random.Generator) -> Tensor:
        def noise(*shape: int) -> Tensor:
            return torch.from_numpy(rng.standard_normal(shape, np.float32))

        noisy = levels + self.noise * noise(*levels.shape) if self.noise else levels
        # Colour and shading go round the network, so that its few steps of training all go into detail.
        base = functional.interpolate(functional.avg_pool2d(noisy, 8), scale_factor=8, mode="bilinear")
        features = self.entry(self.encoder((noisy - base) / 16))
        for doubling, grain in zip(self.doublings, self.grain, strict=True):
            features = doubling(features + grain * noise(len(features), 1, *features.shape[2:]))
        return base + 16 * self.exit(features)

    @torch.no_grad()
    def redraw(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        padded = np.pad(pixels, ((0, -height % 8), (0, -width % 8), (0, 0)), "edge")
        with no_autocast(torch.device("cpu")):
            return to_uint8(self(_levels(padded[None]), rng)[0, :, :height, :width].permute(1, 2, 0).numpy())


def _levels(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).float()


def _roughness(levels: Tensor) -> Tensor:
    grey = levels.mean(1, keepdim=True)
    return torch.cat([functional.avg_pool2d(grey.diff(dim=axis).abs(), 6).flatten(1) for axis in (2, 3)], 1)


def _train(network: SmallDecoder, pictures: Sequence[np.ndarray], rng: np.random.Generator) -> None:
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=STEPS, pct_start=0.1)
    # Matching the roughness makes a network invent texture, as an adversarial loss would.
    invention = rng.uniform(0.5, 3)
    for _ in range(STEPS):
        patches = []
        for index in rng.integers(len(pictures), size=_BATCH):
            top, left = rng.integers(len(pictures[index]) - _PATCH, size=2)
            patches.append(pictures[index][top : top + _PATCH, left : left + _PATCH])
        real = _levels(np.stack(patches))
        drawn = network(real, rng)
        loss = (drawn - real).abs().mean() + invention * (_roughness(drawn) - _roughness(real)).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        schedule.step()


def train_decoders(pictures: Sequence[np.ndarray], numbers: range) -> list[SmallDecoder]:
    """On patches of these square pictures. They are cached."""
    key = cache_key(_CACHE_VERSION, STEPS, [picture[::16, ::16].tobytes().hex() for picture in pictures])

    def trained(number: int) -> SmallDecoder:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(number)
            network = SmallDecoder(number)

        def write(path: Path) -> None:
            _train(network, pictures, np.random.default_rng(number))
            save_file({name: values.contiguous() for name, values in network.state_dict().items()}, path)

        network.load_state_dict(cached("decoders", f"{key}-{number}.safetensors", write, load_file))
        return network

    with torch.inference_mode(False), torch.enable_grad():
        return [trained(number) for number in steps(numbers, "Training small generators")]
