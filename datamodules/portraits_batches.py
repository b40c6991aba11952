"""Training batches of portraits. As for video, the seed and the count of batches so far decide each one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, Dataset

from datamodules.augmentation import DICE
from datamodules.draws import check_divides, shuffled_batch


@dataclass
class Epochs:
    crops: Dataset[dict[str, Any]]
    count: int
    batch_size: int
    seed: int
    num_workers: int
    trainer: Trainer

    def __post_init__(self) -> None:
        check_divides(self.batch_size, self.trainer.world_size)

    def __len__(self) -> int:
        # A short last batch would disturb batch normalisation, so it is left out.
        return max(1, self.count // self.batch_size)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        done = self.trainer.fit_loop.epoch_loop.batch_progress.total.processed  # type: ignore[attr-defined]
        # Lightning can lose its place in an epoch over two resumes, so the epoch's end is decided here.
        length = int(self.trainer.num_training_batches)
        steps = range(done, (done // length + 1) * length)
        own = np.s_[self.trainer.global_rank :: self.trainer.world_size]
        chosen = [
            shuffled_batch([self.seed], self.count, self.batch_size, len(self), step)[own].tolist()
            for step in steps
        ]
        for step, batch in zip(
            steps, DataLoader(self.crops, batch_sampler=chosen, num_workers=self.num_workers), strict=True
        ):
            dice = np.random.default_rng([self.seed, step]).random((self.batch_size, DICE), np.float32)
            yield {**batch, "dice": torch.tensor(dice[own])}

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.seed = state["seed"]
