"""Log E_tmp and S_tmp."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from faceward_core.faces.crops import Frames
from faceward_core.metrics.temporal import e_tmp, s_tmp, video_steps

_SCORES = {"protected swap": "s_tmp", "net swap": "net_s_tmp"}


class TemporalScores(Callback):
    """Flicker of the model's own swaps, on aligned crops of consecutive frames.

    This follows training. It is no evidence of protection, because the swapper is the one under attack and
    nothing is compressed: `faceward evaluate` measures that.
    """

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last: tuple[np.ndarray, dict[str, Tensor]] | None = None
        self._sums: dict[str, Tensor] = {}

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Frames,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """Each process has an unbroken stretch of frames, so only sums have to travel."""
        ids, views = batch.ids, {name: outputs[name] for name in ("swap", *_SCORES) if name in outputs}
        before_ids, before = self._last or (ids[:1], {name: view[:1] for name, view in views.items()})
        follows = views["swap"].new_tensor(np.diff(ids, prepend=before_ids) == 1)
        sums = {name: video_steps(torch.cat([before[name], view])) @ follows for name, view in views.items()}
        self._sums = {
            name: self._sums.get(name, 0) + part for name, part in (sums | {"pairs": follows.sum()}).items()
        }
        self._last = ids[-1:], {name: view[-1:] for name, view in views.items()}

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        *sums, pairs = trainer.strategy.reduce(torch.stack(list(self._sums.values())), reduce_op="sum")
        if not pairs:  # photos have no order
            return
        steps = {name: total / pairs for name, total in zip(self._sums, sums, strict=False)}
        scores = {"e_tmp_clean": e_tmp(steps["swap"])}
        if "protected swap" in steps:
            scores["e_tmp"] = e_tmp(steps["protected swap"])
            scores |= {score: s_tmp(steps[view], steps["swap"]) for view, score in _SCORES.items()}
        stage = "test" if trainer.testing else "val"
        for name, value in scores.items():
            pl_module.log(f"{stage}/{name}", value, prog_bar=name == "net_s_tmp", sync_dist=True)

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
