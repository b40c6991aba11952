"""How fast training goes, and how far it has come."""

import time
from typing import Any, cast

from pytorch_lightning import Callback, LightningModule, Trainer

from faceward_core.progress import progress_bar


class Throughput(Callback):
    """Iterations a second since the last logged step, validation left out."""

    def __init__(self) -> None:
        self._iterations = 0
        self._since = self._validation_began = time.perf_counter()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._since = time.perf_counter()

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validation_began = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._since += time.perf_counter() - self._validation_began

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        self._iterations += 1
        interval = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if trainer.loggers and interval and trainer.global_step % interval == 0:
            now = time.perf_counter()
            pl_module.log("train/iterations_per_second", self._iterations / (now - self._since), batch_size=1)
            self._iterations, self._since = 0, now


class Progress(Callback):
    """A plain bar, for training that a command starts."""

    def __init__(self, description: str) -> None:
        self.description = description

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = progress_bar(self.description, cast(int, pl_module.total_steps))
        self._bar.update(trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
