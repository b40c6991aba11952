"""EER and AUC of a morph detector."""

from typing import Any

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from callbacks.gathering import gather_by_key
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.report.det import det_figure


class ErrorRates(Callback):
    """Logs `val/eer` and `val/auc`, or `test/...`, over the scores of all processes, and the DET curve to wandb.

    A step returns each photo's `index`, `score` and `is_morph`. Scores are kept by index, because
    DistributedSampler repeats photos to give every process as many.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[float, bool]] = {}

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        columns = (outputs[name].tolist() for name in ("index", "score", "is_morph"))
        self._seen.update({index: (score, is_morph) for index, score, is_morph in zip(*columns, strict=True)})

    def on_test_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        self.on_validation_batch_end(trainer, pl_module, outputs)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer, pl_module, "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer, pl_module, "test")

    def _log(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        seen, self._seen = gather_by_key(self._seen, trainer.world_size), {}
        scores, is_morph = np.array(list(seen.values())).T
        # A run cut short may have seen one class only. It has no EER, and a made-up one could be "best".
        if trainer.sanity_checking or len(set(is_morph)) < 2:
            return
        curve = ErrorCurve.of(scores, is_morph)
        pl_module.log_dict(
            {f"{stage}/eer": curve.eer, f"{stage}/auc": curve.auc}, prog_bar=True, sync_dist=True
        )
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger) and trainer.is_global_zero:
                figure = det_figure(f"Iteration {trainer.global_step}", [(stage, curve)])
                logger.log_image(f"{stage}/det_curve", [figure], step=trainer.global_step)
