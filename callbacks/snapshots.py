"""Checkpoints to resume from."""

import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from faceward_core.files import atomic_output

LAST_CHECKPOINT = "last.ckpt"
# Processes have to agree on whether to save, which stalls them, so they do not ask every iteration.
CHECK_EVERY = 10


class Snapshots(Callback):
    """Replace one checkpoint, atomically: every so often, when training ends, and on SLURM's SIGUSR1.

    ModelCheckpoint's `train_time_interval` saves nothing under manual optimization, and Lightning's own
    SIGUSR1 handler saves in the middle of an iteration, from where no exact resume is possible.

    Args:
        path: The file; by default `last.ckpt` in the run's folder.
        seconds: The least time between two checkpoints.
    """

    def __init__(self, path: Path | None = None, seconds: float = 300) -> None:
        self.path, self.seconds = path, seconds
        self._saved_at = time.monotonic()
        self._signalled = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if (
            stage == "fit"
            and self.path is None
            and "SLURM_JOB_ID" in os.environ
            and hasattr(signal, "SIGUSR1")
        ):
            # Lightning leaves a signal alone once it has a handler.
            signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_signalled", True))

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        # A run that resumed after its last step would skip the last validation.
        if trainer.global_step % CHECK_EVERY or trainer.global_step == getattr(
            trainer.lightning_module, "total_steps", 0
        ):
            return
        requeue = trainer.strategy.reduce_boolean_decision(self._signalled, all=False)
        if requeue or trainer.strategy.broadcast(time.monotonic() - self._saved_at >= self.seconds):
            self._save(trainer)
        if requeue:
            self._signalled = False
            if trainer.is_global_zero:
                # Training goes on until SLURM stops it, so nothing is lost if the job may not be requeued.
                subprocess.run(["scontrol", "requeue", _slurm_job()], check=False)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.path is None:
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            with atomic_output(self.path or Path(trainer.default_root_dir) / LAST_CHECKPOINT) as partial:
                trainer.save_checkpoint(partial, weights_only=False)
        else:
            trainer.save_checkpoint("unused", weights_only=False)  # all take part, and the first writes
        self._saved_at = time.monotonic()


def _slurm_job() -> str:
    # One task of an array has the whole array's number as its own, and requeueing that restarts them all.
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]
