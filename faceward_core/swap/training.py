"""How a swapper trains: which part of the paper's Algorithm 1 an iteration belongs to, and with what steps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch


class Stage(NamedTuple):
    data: Literal["all", "protected", "rest"]
    """Where A's batch comes from."""
    batch: int
    """How many batches have been taken from that set before."""


@dataclass(frozen=True)
class Schedule:
    """Plain `iterations`, then `epochs` over the protected frames and the rest of A's data."""

    iterations: int
    epochs: int = 0
    max_protected_batches: int | None = None

    def __post_init__(self) -> None:
        if min(self.iterations, self.epochs, self.max_protected_batches or 0) < 0:
            raise ValueError("numbers of iterations and epochs cannot be negative")

    def length(self, protected_batches: int, rest_batches: int) -> int:
        epochs = self.epochs
        if self.max_protected_batches is not None:
            epochs = min(epochs, math.ceil(self.max_protected_batches / protected_batches))
        return self.iterations + epochs * (protected_batches + rest_batches)

    def stage(self, iteration: int, protected_batches: int, rest_batches: int) -> Stage:
        if iteration < self.iterations:
            return Stage("all", iteration)
        epoch, batch = divmod(iteration - self.iterations, protected_batches + rest_batches)
        if batch < protected_batches:
            return Stage("protected", epoch * protected_batches + batch)
        return Stage("rest", epoch * rest_batches + batch - protected_batches)


@dataclass(frozen=True)
class AdamSpec:
    """The defaults are the paper's for swappers."""

    lr: float = 5e-5
    betas: tuple[float, float] = (0.5, 0.999)
    weight_decay: float = 0.0

    def build(self, parameters: Iterable[torch.nn.Parameter]) -> torch.optim.Adam:
        return torch.optim.Adam(
            parameters,
            self.lr,
            self.betas,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=True,
            fused=True,
        )


@dataclass(frozen=True)
class Pacing:
    """How the swapper's steps are sized over a run. The paper's are constant.

    Args:
        warmup: Iterations over which the learning rate rises from 0.
        decay: The last share of the run, over which it falls to 0.
        clip: The largest norm of the gradient.
    """

    warmup: int = 0
    decay: float = 0.0
    clip: float | None = None

    def factor(self, iteration: int, total: int) -> float:
        left = (total - iteration) / (self.decay * total) if self.decay else 1
        return max(0, min(1, (iteration + 1) / max(self.warmup, 1), left))
