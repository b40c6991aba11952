"""The base of all data modules, and its sampler. The seed and the step alone decide each training batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from datamodules.augmentation import DICE, Augmentation
from faceward_core.errors import UsageError
from faceward_core.plugins import to_plain

Reader = Callable[[np.ndarray], Tensor]
"""From indices to uint8 crops. It may be pickled and run in a worker process."""


@dataclass
class Draw:
    """One process's share of a batch. The last axis of `indices` runs over that share."""

    indices: np.ndarray
    step: int | None = None
    dice: Tensor | None = None
    """Uniform numbers for the augmentation, DICE for each index. Like `step`, it is None outside training."""
    pixels: Tensor | None = None


class FaceCrops(LightningDataModule):
    """Samples, shards, resumes and records its arguments. A subclass says what there is to choose from.

    It implements `epoch_length`, `choose`, `measured_count` and `on_after_batch_transfer`, which gets a `Draw`.
    """

    one_pass: ClassVar[bool] = False
    """Whether the whole run is one epoch."""
    overlap: ClassVar[int] = 0
    """How many crops before its own share a process also measures."""

    def __init__(self, batch_size: int, augmentation: Augmentation, num_workers: int = 0) -> None:
        super().__init__()
        if batch_size < 1:
            raise ValueError("batch_size must be positive")
        self.save_hyperparameters(logger=False)
        self.hparams.update(to_plain(dict(self.hparams)))
        self.batch_size, self.augmentation, self.num_workers = batch_size, augmentation, num_workers
        self.seed = torch.initial_seed()

    def epoch_length(self) -> int:
        raise NotImplementedError

    def choose(self, step: int) -> np.ndarray:
        """The indices of a training batch, for all processes together."""
        raise NotImplementedError

    def measured_count(self) -> int:
        """How many crops the current validation, test or prediction goes through."""
        raise NotImplementedError

    def reader(self, training: bool) -> Reader | None:
        """None if the crops are in memory."""
        return None

    def fingerprint(self) -> dict[str, Any]:
        """The arguments, with the content of the files that they name in place of the names."""
        raise NotImplementedError

    def draw(self, step: int, rank: int = 0, world_size: int = 1) -> Draw:
        """Every process draws the whole batch and keeps its own part, so their number changes nothing."""
        indices = self.choose(step)
        dice = np.random.default_rng([self.seed, step]).random((*indices.shape, DICE), np.float32)
        return Draw(indices[..., rank::world_size], step, torch.tensor(dice[..., rank::world_size, :]))

    def shuffled(self, keys: list[int], count: int, per_pass: int, batch: int) -> np.ndarray:
        """A batch of a set that is shuffled anew for each pass; the last wraps round, so all are full."""
        epoch, place = divmod(batch, per_pass)
        order = np.random.default_rng([self.seed, *keys, count, epoch]).permutation(count)
        return order.take(np.arange(self.batch_size) + place * self.batch_size, mode="wrap")

    @property
    def attached(self) -> Trainer:
        if self.trainer is None:
            raise UsageError(f"{type(self).__name__} is set up by a Trainer")
        return self.trainer

    def train_dataloader(self) -> "Sampler":
        if self.batch_size % (devices := self.attached.world_size):
            raise UsageError(f"batch_size {self.batch_size} does not divide among {devices} devices")
        return Sampler(self)

    def val_dataloader(self) -> Any:
        return _Share(self)

    test_dataloader = predict_dataloader = val_dataloader

    def read(self, draws: Iterable[Draw], training: bool) -> Iterator[Draw]:
        if (reader := self.reader(training)) is None:
            return iter(draws)
        loader = DataLoader(_Reading(reader), None, sampler=draws, num_workers=self.num_workers)
        return iter(loader)

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Format 1 kept the seed with either the data module or its sampler.
        self.seed = state_dict.get("seed", self.seed)


class Sampler:
    """An epoch's training batches, from wherever the run stands."""

    def __init__(self, data: FaceCrops) -> None:
        self.data = data
        # Lightning resumes in the middle of an epoch only with a loader that has these.
        self.state_dict, self.load_state_dict = data.state_dict, data.load_state_dict

    def __len__(self) -> int:
        return self.data.epoch_length()

    def __iter__(self) -> Iterator[Draw]:
        trainer = self.data.attached
        done = trainer.fit_loop.epoch_loop.batch_progress.total.processed  # type: ignore[attr-defined]
        # Lightning can lose its place in an epoch over two resumes, so the epoch's end is decided here.
        length = int(trainer.num_training_batches)
        steps = range(done, length if self.data.one_pass else (done // length + 1) * length)
        draws = (self.data.draw(step, trainer.global_rank, trainer.world_size) for step in steps)
        yield from self.data.read(draws, training=True)


class _Share:
    """One process's unbroken stretch of the crops to measure. DistributedSampler would deal them out in turn."""

    def __init__(self, data: FaceCrops) -> None:
        self.data, trainer = data, data.attached
        count = data.measured_count()
        start, stop = (count * (trainer.global_rank + end) // trainer.world_size for end in (0, 1))
        # Never empty, since every process has to take part.
        self.indices = np.arange(max(0, start - data.overlap), max(stop, start + 1))

    def __len__(self) -> int:
        return -(-len(self.indices) // self.data.batch_size)

    def __iter__(self) -> Iterator[Draw]:
        return self.data.read(map(Draw, np.array_split(self.indices, len(self))), training=False)


@dataclass
class _Reading(Dataset[Draw]):
    reader: Reader

    def __getitem__(self, draw: Any) -> Draw:
        return replace(draw, pixels=self.reader(draw.indices))
