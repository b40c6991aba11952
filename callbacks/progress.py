"""A plain progress bar for training that a command starts."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from faceward_core.progress import progress_bar


class Progress(Callback):
    def __init__(self, description: str, epochs: int = 1) -> None:
        self.description, self.epochs = description, epochs

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = progress_bar(self.description, int(trainer.num_training_batches) * self.epochs)
        self._bar.update(trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self._bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
