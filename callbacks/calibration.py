"""Turn a trained morph detector into one that gives verdicts: set its thresholds, and write its file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from callbacks.error_rates import GathersScores
from datamodules.portraits import Portraits
from faceward_core.checkpoints import RECORD
from faceward_core.morph.detector import Card, Detector
from faceward_core.morph.systems.interface import System
from faceward_core.plugins import to_plain

DETECTOR_FILE = "detector.safetensors"


class Calibrate(GathersScores):
    """Sets thresholds by the last validation. A checkpoint of those very weights gets them, as its `card`."""

    def __init__(self, name: str, bscer: float, macer: float) -> None:
        super().__init__()
        self.name, self.rates = name, {"bscer": bscer, "macer": macer}
        self._step: int | None = None
        self._card: Card | None = None

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._columns, self._card = self.gathered(trainer), None
        usable = len(set(self._columns[-1])) == 2 and not trainer.sanity_checking
        self._step = trainer.global_step if usable else None

    def card(self, trainer: Trainer) -> Card | None:
        """None unless the current weights have been validated."""
        if self._step != trainer.global_step:
            return None
        if self._card is None:
            data: Portraits = trainer.datamodule  # type: ignore[attr-defined]
            index, *scored = self._columns
            self._card = data.card(self.name, data.measured.chosen(index), scored, self.rates)
        return self._card

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint.setdefault(RECORD, {})["card"] = to_plain(self.card(trainer))


class ExportDetector(Callback):
    """Writes the calibrated detector into the run's folder, for `faceward detect --model`."""

    def __init__(self, system: Callable[[], System]) -> None:
        self.system = system

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if (
                trainer.is_global_zero
                and isinstance(callback, Calibrate)
                and (card := callback.card(trainer))
            ):
                Detector(self.system(), card).save(Path(trainer.default_root_dir) / DETECTOR_FILE)
