"""A morph detector's scores from all processes, and their EER and AUC."""

from typing import Any

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger
from torch import distributed

from faceward_core.metrics.biometric import ErrorCurve


class GathersScores(Callback):
    """A step returns each photo's `index`, `score`, `novelty` and `is_morph`."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def keep(self, outputs: Any) -> None:
        columns = [outputs[name].tolist() for name in ("index", "score", "novelty", "is_morph")]
        self._seen |= {row[0]: row for row in zip(*columns, strict=True)}

    def gathered(self, trainer: Trainer) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Those four columns since the last call, in order and with no photo twice."""
        parts: list[Any] = [self._seen] * trainer.world_size
        if trainer.world_size > 1:
            distributed.all_gather_object(parts, self._seen)
        self._seen = {}
        rows = {index: row for part in parts for index, row in part.items()}
        index, score, novelty, is_morph = np.array(sorted(rows.values())).T
        return index.astype(int), score, novelty, is_morph.astype(bool)

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        self.keep(outputs)


class ErrorRates(GathersScores):
    """Logs `val/eer` and `val/auc`, or `test/...`, and the DET curve to wandb."""

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _, scores, _, is_morph = self.gathered(trainer)
        # A run cut short may have seen one class only. It has no EER, and a made-up one could be "best".
        if trainer.sanity_checking or len(set(is_morph)) < 2:
            return
        curve, stage = ErrorCurve.of(scores, is_morph), "test" if trainer.testing else "val"
        pl_module.log_dict(
            {f"{stage}/eer": curve.eer, f"{stage}/auc": curve.auc}, prog_bar=True, sync_dist=True
        )
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger) and trainer.is_global_zero:
                from faceward_core.report.det import det_figure

                figure = det_figure(f"Iteration {trainer.global_step}", [(stage, curve)])
                logger.log_image(f"{stage}/det_curve", [figure], step=trainer.global_step)

    on_test_batch_end = GathersScores.on_validation_batch_end  # type: ignore[assignment]
    on_test_epoch_end = on_validation_epoch_end
