"""The blocks that all swappers, and OGAN's generator, are made of."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional


def down(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, stride=2, padding=2), nn.LeakyReLU(0.1, inplace=True))


def up(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, 4 * outputs, 3, padding=1), nn.LeakyReLU(0.1, inplace=True), nn.PixelShuffle(2)
    )


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        change = self.second(functional.leaky_relu(self.first(features), 0.2))
        return functional.leaky_relu(features + change, 0.2)


class Bottleneck(nn.Module):
    """Two linear dense layers, from a feature map through a code to another feature map."""

    def __init__(self, inputs: int, code: int, outputs: int, side: int) -> None:
        super().__init__()
        self.shape = (side, side, outputs)
        self.squeeze = nn.Linear(inputs * side * side, code)
        self.expand = nn.Linear(code, outputs * side * side)

    def forward(self, features: Tensor) -> Tensor:
        return self.to_map(self.to_code(features))

    def to_code(self, features: Tensor) -> Tensor:
        # Flattening in channels-last order makes both reshapes free.
        return self.squeeze(features.permute(0, 2, 3, 1).flatten(1))

    def to_map(self, code: Tensor) -> Tensor:
        return self.expand(code).unflatten(1, self.shape).permute(0, 3, 1, 2)


class ShuffledOutput(nn.Conv2d):
    """A pixel shuffle and then the 5x5 output convolution, computed in the other order.

    The same weights, laid out as a 3x3 convolution before the shuffle, give the same numbers. That fills
    the vector units, which one or three output channels do not.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 5, padding=2)

    def forward(self, features: Tensor) -> Tensor:
        assert self.bias is not None
        padded = functional.pad(self.weight, (1, 1, 1, 1))
        phases = torch.stack([padded[..., y : y + 6, x : x + 6] for y in (1, 0) for x in (1, 0)], 1)
        outputs, inputs = self.weight.shape[:2]
        weight = phases.reshape(4 * outputs, inputs, 3, 2, 3, 2).permute(0, 1, 3, 5, 2, 4)
        weight = weight.reshape(4 * outputs, 4 * inputs, 3, 3)
        fine = functional.conv2d(features, weight, self.bias.repeat_interleave(4), padding=1)
        return functional.pixel_shuffle(fine, 2)


Stages = Sequence[tuple[int, int]]
"""(channels, residual blocks) for each change of resolution."""


def chain(block: Callable[[int, int], nn.Module], inputs: int, stages: Stages) -> nn.Sequential:
    layers = nn.Sequential()
    for channels, residuals in stages:
        layers.extend([block(inputs, channels), *(Residual(channels) for _ in range(residuals))])
        inputs = channels
    return layers


def output_chain(inputs: int, stages: Stages, outputs: int) -> nn.Sequential:
    """Up for each stage, then the 5x5 output convolution."""
    layers = chain(up, inputs, stages)
    channels, residuals = stages[-1]
    if residuals:
        return layers.append(nn.Conv2d(channels, outputs, 5, padding=2))
    cast(nn.Sequential, layers[-1]).pop(-1)
    return layers.append(ShuffledOutput(channels, outputs))


@torch.no_grad()
def initialise(network: nn.Module, gain: float = 1.0) -> None:
    """He-uniform weights times `gain`, and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu").mul_(gain)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
