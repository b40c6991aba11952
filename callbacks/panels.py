"""Save pictures of what the networks do."""

from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from faceward_core.media.photos import write_photo

DIFFERENCE_GAIN = 16


class PicturePanels(Callback):
    """One PNG for each validation, in the run's folder under `panels`.

    Args:
        faces: How many faces to show; 0 writes no panels.
        upload: Also send the panels to wandb. They show people's faces, so this is off unless you ask.
    """

    def __init__(self, faces: int = 6, upload: bool = False) -> None:
        self.faces, self.upload = faces, upload

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        *args: Any,
    ) -> None:
        if batch_idx or not self.faces or trainer.sanity_checking or not trainer.is_global_zero:
            return
        from faceward_core.report.captions import captioned_rows

        rows = {name: view[: self.faces] for name, view in outputs.items() if name != "net swap"}
        if "protected" in rows:
            rows[f"change x{DIFFERENCE_GAIN}"] = (
                0.5 + (rows["protected"] - rows["original"]) * DIFFERENCE_GAIN
            )
        panel = captioned_rows({name: torch.cat(list(row), 2) for name, row in rows.items()})
        write_photo(Path(trainer.default_root_dir) / "panels" / f"{trainer.global_step:07d}.png", panel)
        for logger in trainer.loggers:
            if self.upload and isinstance(logger, WandbLogger):
                logger.log_image("panel", [panel], step=trainer.global_step)
