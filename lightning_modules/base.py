"""What every module shares: its arguments, its record in a checkpoint, its callbacks and its last step."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pytorch_lightning import Callback, LightningModule
from pytorch_lightning.plugins import MixedPrecision
from torch import Tensor
from torch.optim import Optimizer

from callbacks.memory import KeepMemory
from faceward_core.checkpoints import CHECKPOINT_FORMAT, RECORD, Checkpoint
from faceward_core.errors import InputError
from faceward_core.plugins import class_path_of, from_plain, is_built_in, load_class, to_plain


class BaseModule(LightningModule):
    trainer_defaults: ClassVar[dict[str, Any]] = {}
    """The Trainer's settings, where a config leaves them open."""

    def __init__(self) -> None:
        super().__init__()
        # Whoever takes a user's network notes its class, without the copy that Lightning would make of it.
        self.save_hyperparameters(ignore=["swapper", "classifier"], logger=False)
        self.hparams.update(to_plain(dict(self.hparams)))

    def own_callbacks(self) -> list[Callback]:
        """What measures this module, and writes its predictions."""
        return []

    def run_folder_callbacks(self) -> list[Callback]:
        """What train.py adds, because it writes into the run's folder."""
        return []

    def configure_callbacks(self) -> list[Callback]:
        return unless_listed([*self.own_callbacks(), KeepMemory()], self.trainer.callbacks)  # type: ignore[attr-defined]

    def needs_checkpoint(self, stage: str) -> bool:
        """Whether this stage would otherwise use random weights."""
        return True

    @property
    def total_steps(self) -> int:
        return int(self.trainer.estimated_stepping_batches)

    def on_train_batch_start(self, *args: Any) -> None:
        step = self.global_step + 1
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        self._is_logged_step = interval and (step % interval == 0 or step == self.total_steps)

    def log_losses(self, **losses: Tensor) -> None:
        # Lightning's logging costs as much as a small network's layer, so only logged steps pay for it.
        if self.logger and self._is_logged_step:
            named = {f"train/{name}": loss for name, loss in losses.items()}
            self.log_dict(named, prog_bar=True, sync_dist=True, batch_size=1)

    @property
    def scales_gradients(self) -> bool:
        """Whether the precision is 16-mixed."""
        return getattr(self.trainer.precision_plugin, "scaler", None) is not None

    def configure_gradient_clipping(
        self,
        optimizer: Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # Under any mixed precision Lightning refuses to clip for a fused optimizer, though only float16 is scaled.
        precision = self.trainer.precision_plugin
        if self.scales_gradients or not isinstance(precision, MixedPrecision):
            super().configure_gradient_clipping(optimizer, gradient_clip_val, gradient_clip_algorithm)
        elif gradient_clip_val:
            clip = (
                precision.clip_grad_by_value
                if gradient_clip_algorithm == "value"
                else precision.clip_grad_by_norm
            )
            clip(optimizer, gradient_clip_val)

    def on_train_batch_end(self, *args: Any) -> None:
        # Stopping makes Lightning validate, so the last figures are those of the final weights.
        if self.global_step >= self.total_steps:
            self.trainer.should_stop = True

    def record(self) -> dict[str, Any]:
        """Plain values for the checkpoint. `model` rebuilds this module without any other file."""
        return {"model": {"class_path": class_path_of(type(self)), "init_args": dict(self.hparams)}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        record = checkpoint.setdefault(RECORD, {})
        record |= {"format": CHECKPOINT_FORMAT, **self.record()}
        if (data := self.trainer.datamodule) is not None:  # type: ignore[attr-defined]
            record["data"] = {
                "class_path": class_path_of(type(data)),
                "init_args": to_plain(dict(data.hparams)),
            }

    def restore(self, checkpoint: Checkpoint) -> Self:
        checkpoint.restore(self)
        self.on_load_checkpoint({RECORD: checkpoint.record})
        return self

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, weights_only: bool = True, **kwargs: Any
    ) -> Self:
        """On the CPU unless `map_location` names a device. `kwargs` replace stored arguments.

        A class that the file names is never imported. Call this on your own subclass, and pass your own network.
        """
        checkpoint = Checkpoint(checkpoint_path)
        stored = checkpoint.record.get("model") or {}
        kind: Any = cls
        if is_built_in(class_path_of(cls)):
            if not is_built_in(stored.get("class_path")):
                raise InputError(checkpoint_path, "holds a plug-in; call load_from_checkpoint on that class")
            kind = load_class(stored["class_path"], BaseModule)
            if not issubclass(kind, cls):
                raise InputError(checkpoint_path, f"holds a {kind.__name__}, not a {cls.__name__}")
        arguments, others = from_plain(kind, stored.get("init_args", {}))
        if missing := sorted(others.keys() - kwargs.keys()):
            raise InputError(
                checkpoint_path, f"was trained with {others[missing[0]]}; pass it as {missing[0]}="
            )
        return kind(**arguments | kwargs).restore(checkpoint).to(map_location or "cpu")


def unless_listed(wanted: list[Callback], listed: list[Callback]) -> list[Callback]:
    """A callback that the user has listed takes the place of ours."""
    return [ours for ours in wanted if not any(isinstance(theirs, type(ours)) for theirs in listed)]
