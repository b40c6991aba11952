"""The blocks that all swappers, and OGAN's generator, are made of."""

from collections.abc import Sequence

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
        # Flattening in channels-last order makes both reshapes free.
        code = self.squeeze(features.permute(0, 2, 3, 1).flatten(1))
        return self.expand(code).unflatten(1, self.shape).permute(0, 3, 1, 2)


def down_chain(inputs: int, stages: Sequence[tuple[int, int]]) -> nn.Sequential:
    """One Down for each (channels, residual blocks) stage."""
    chain = nn.Sequential()
    for channels, residuals in stages:
        chain.extend([down(inputs, channels), *(Residual(channels) for _ in range(residuals))])
        inputs = channels
    return chain


def up_chain(inputs: int, stages: Sequence[tuple[int, int]], outputs: int) -> nn.Sequential:
    """One Up for each (channels, residual blocks) stage, then the 5x5 output convolution."""
    chain = nn.Sequential()
    for channels, residuals in stages:
        chain.extend([up(inputs, channels), *(Residual(channels) for _ in range(residuals))])
        inputs = channels
    return chain.append(nn.Conv2d(inputs, outputs, 5, padding=2))


def initialise(network: nn.Module) -> None:
    """He-uniform weights and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
