"""The stream of training batches. The seed and the iteration alone decide each one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from datamodules.augmentation import DICE
from faceward_core.errors import UsageError
from faceward_core.swap.schedule import Schedule


def check_divides(batch_size: int, world_size: int) -> None:
    if batch_size % world_size:
        raise UsageError(f"batch_size {batch_size} does not divide among {world_size} devices")


def shuffled_batch(seeds: list[int], count: int, size: int, per_pass: int, batch: int) -> np.ndarray:
    """A batch of a set that is shuffled anew for each pass; the last wraps round, so all are full."""
    epoch, place = divmod(batch, per_pass)
    order = np.random.default_rng([*seeds, count, epoch]).permutation(count)
    return order.take(np.arange(size) + place * size, mode="wrap")


@dataclass
class Draw:
    """One process's share of a batch."""

    indices: Tensor
    """(2, batch): A's crops and B's, in a pool ordered as protected, rest of A, B."""
    dice: Tensor
    """(2, batch, DICE)"""
    protected: bool


@dataclass
class Draws:
    """A whole run as one resumable pass. Every process draws the global batch and keeps its own part."""

    schedule: Schedule
    protected: int
    rest: int
    b: int
    batch_size: int
    seed: int
    rank: int = 0
    world_size: int = 1
    position: int = 0

    def __len__(self) -> int:
        return self.schedule.length(self._batches(self.protected), self._batches(self.rest))

    def __iter__(self) -> Iterator[Draw]:
        while self.position < len(self):
            self.position += 1
            yield self[self.position - 1]

    def __getitem__(self, iteration: int) -> Draw:
        stage = self.schedule.stage(iteration, self._batches(self.protected), self._batches(self.rest))
        a = self.protected + self.rest
        first, count = {"all": (0, a), "protected": (0, self.protected), "rest": (self.protected, self.rest)}[
            stage.data
        ]
        indices = np.stack([self._shuffled(first, count, stage.batch), self._shuffled(a, self.b, iteration)])
        dice = np.random.default_rng([self.seed, iteration]).random((2, self.batch_size, DICE), np.float32)
        own = np.s_[:, self.rank :: self.world_size]
        return Draw(torch.tensor(indices[own]), torch.tensor(dice[own]), stage.data == "protected")

    def state_dict(self) -> dict[str, Any]:
        return {"position": self.position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.position = state["position"]

    def _batches(self, count: int) -> int:
        return math.ceil(count / self.batch_size)

    def _shuffled(self, first: int, count: int, batch: int) -> np.ndarray:
        return first + shuffled_batch([self.seed, first], count, self.batch_size, self._batches(count), batch)
