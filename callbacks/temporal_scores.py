"""Log E_tmp and S_tmp."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from callbacks.gathering import gather_by_key
from faceward_core.faces.crops import Frames
from faceward_core.metrics.temporal import e_tmp, s_tmp, squared_steps

_SCORES = {"protected swap": "s_tmp", "net swap": "net_s_tmp"}


class TemporalScores(Callback):
    """Flicker of the model's own swaps, on aligned crops of consecutive frames.

    This follows training. It is no evidence of protection, because the swapper is the one under attack and
    nothing is compressed: `faceward evaluate` measures that.
    """

    def __init__(self) -> None:
        self._swaps: dict[int, dict[str, Tensor]] = {}

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Frames,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        for row, face_id in enumerate(batch.ids.tolist()):
            self._swaps[face_id] = {
                name: outputs[name][row].cpu() for name in ("swap", *_SCORES) if name in outputs
            }

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        swaps, self._swaps = gather_by_key(self._swaps, trainer.world_size), {}
        pairs = [(swaps[face_id], swaps[face_id + 1]) for face_id in sorted(swaps) if face_id + 1 in swaps]
        if not pairs:  # photos have no order
            return
        steps = {
            name: torch.stack([squared_steps(earlier[name], later[name]) for earlier, later in pairs])
            for name in pairs[0][0]
        }
        scores = {"e_tmp_clean": e_tmp(steps["swap"])}
        if "protected swap" in steps:
            scores["e_tmp"] = e_tmp(steps["protected swap"])
            scores |= {score: s_tmp(steps[view], steps["swap"]) for view, score in _SCORES.items()}
        stage = "test" if trainer.testing else "val"
        pl_module.log_dict({f"{stage}/{name}": value for name, value in scores.items()}, sync_dist=True)

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
