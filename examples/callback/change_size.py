"""A callback of your own. Validation of a swapper or a protection gives it named pictures."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer


class ChangeSize(Callback):
    """Logs the RMS of the protection's change, in levels."""

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        change = 255 * (outputs["protected"] - outputs["original"])
        pl_module.log("val/change_rms", change.square().mean().sqrt(), batch_size=len(change), sync_dist=True)
