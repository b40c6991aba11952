"""Which part of the paper's Algorithm 1 an iteration belongs to."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple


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
