"""A plain progress bar for training that a command starts."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from faceward_core.progress import progress_bar


class Progress(Callback):
    def __init__(self, description: str) -> None:
        self.description = description

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A finished swapper that trains on counts a second epoch, but its loader spans the whole run.
        epochs = 1 if hasattr(pl_module, "schedule") else trainer.max_epochs or 1
        self._bar = progress_bar(self.description, int(trainer.num_training_batches) * epochs)
        self._bar.update(trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self._bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
