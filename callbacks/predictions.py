"""What `predict` writes under the run's folder."""

from pathlib import Path
from typing import Any, cast

from pytorch_lightning import Callback, LightningModule, Trainer

from callbacks.error_rates import GathersScores
from datamodules.portraits import Portraits
from faceward_core.devices import full_precision
from faceward_core.files import check_output, marked
from faceward_core.media.video import is_protected
from faceward_core.morph.spreadsheets import write_csv
from faceward_core.progress import tell
from faceward_core.protect.application import write_protected
from faceward_core.protect.perturber import Perturber

SCORES_FORMAT = 1
_SCORES_HEADER = ["path", "score", "error", "version"]


class WriteVideos(Callback):
    """A protected copy of each video, as `protected/NAME.mp4`."""

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, *_: Any
    ) -> None:
        (footage, tracks), perturber = batch, cast(Perturber, pl_module.perturber)
        output = Path(trainer.default_root_dir) / "protected" / f"{footage.path.stem}.mp4"
        check_output(output, [footage.path], is_ours=is_protected)
        with full_precision(pl_module.device):
            write_protected(footage, tracks, perturber, output, pl_module.device, notify=tell)
        pl_module.print(f"Wrote {output}")


class WriteScores(GathersScores):
    """`scores.csv`: each photo's raw score, high for a morph, or why it has none."""

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.output = Path(trainer.default_root_dir) / "scores.csv"
        check_output(self.output, is_ours=marked(f"^{','.join(_SCORES_HEADER)}"))

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        self.keep(outputs)

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        indices, scores, *_ = self.gathered(trainer)
        data: Portraits = trainer.datamodule  # type: ignore[attr-defined]
        rows: list[Any] = [
            (str(data.predicted[index].path), float(score), "")
            for index, score in zip(indices, scores, strict=True)
        ]
        rows += [(str(fault.path), "", fault.cause) for fault in data.face_reader.faults]
        if trainer.is_global_zero:
            write_csv(self.output, _SCORES_HEADER, ((*row, SCORES_FORMAT) for row in rows))
            pl_module.print(f"Wrote {self.output}")
