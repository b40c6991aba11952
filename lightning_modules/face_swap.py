"""Train a face swapper."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from faceward_core.devices import full_precision
from faceward_core.errors import UsageError
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.protect.checkpoints import Checkpoint, describe
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.batches import TrainingBatch
from faceward_core.swap.loss import pair_losses, reconstruction_loss
from faceward_core.swap.network import Swapper, blend
from faceward_core.swap.optimizer import AdamSpec
from faceward_core.swap.schedule import Schedule

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False)


class FaceSwap(LightningModule):
    """A shared encoder and two decoders, trained on the paper's equations 1 to 3.

    Args:
        network: The architecture and its scale.
        coverage: The share of a crop's width that the face takes.
        iterations: Batches to train on; the paper's T.
        optimizer: Adam's settings.
        swapper_checkpoint: Take the swapper from this checkpoint, and skip those iterations.
        compile: Compile the losses and the augmentation, which pays on a GPU or in a long run.
    """

    protects: ClassVar[bool] = False

    def __init__(
        self,
        network: NetworkSpec = NetworkSpec(),
        coverage: float = 0.7,
        iterations: int = 200_000,
        optimizer: AdamSpec = AdamSpec(),
        swapper_checkpoint: str | None = None,
        compile: bool = False,
    ) -> None:
        super().__init__()
        self.swapper = Swapper(network)
        self.framing = Framing(network.size, coverage)
        self.schedule = Schedule(0 if swapper_checkpoint else iterations)
        self.swapper_optimizer, self.compiles = optimizer, compile
        if swapper_checkpoint:
            Checkpoint(Path(swapper_checkpoint)).restore(self.swapper, "swapper")

    def compiled(self, function: Function) -> Function:
        """`function`, compiled if that was asked for. Compiling functions leaves the state dict's keys alone."""
        return cast(Function, _compiled(function)) if self.compiles else function

    def configure_optimizers(self) -> Any:
        return self.swapper_optimizer.build(self.swapper.parameters())

    def training_step(self, batch: TrainingBatch) -> Tensor | None:
        return self.swapper_loss(batch)

    def swapper_loss(self, batch: TrainingBatch) -> Tensor:
        assert batch.a is not None
        loss_a, loss_b = self.compiled(pair_losses)(self.swapper, batch.a, batch.b)
        self.log_losses(loss_a=loss_a, loss_b=loss_b)
        return loss_a + loss_b

    def on_train_batch_start(self, *args: Any) -> None:
        iteration = self.global_step + 1
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        self._is_logged_step = interval and (iteration % interval == 0 or self._is_last(iteration))

    def log_losses(self, **losses: Tensor) -> None:
        # Lightning's logging costs as much as a small network's layer, so only logged steps pay for it.
        if self.logger and self._is_logged_step:
            self.log_dict(
                {f"train/{name}": loss for name, loss in losses.items()}, prog_bar=True, sync_dist=True
            )

    def views(self, frames: Frames) -> dict[str, Tensor]:
        """Pictures for the callbacks to measure and show."""
        return {"original": frames.faces, "swap": blend(self.swapper(frames.faces, "b"), frames.faces)}

    def validation_step(self, frames: Frames) -> dict[str, Tensor]:
        with full_precision(self.device):
            loss = reconstruction_loss(self.swapper(frames.faces, "a"), frames.faces, frames.masks)
            stage = "test" if self.trainer.testing else "val"
            self.log(f"{stage}/loss_a", loss, batch_size=len(frames.ids), sync_dist=True)
            return self.views(frames)

    def test_step(self, frames: Frames) -> dict[str, Tensor]:
        return self.validation_step(frames)

    def predict_step(self, batch: Any) -> str:
        raise UsageError("faceward does not export face swaps; predict is for protections")

    def on_train_batch_end(self, *args: Any) -> None:
        # Stopping makes Lightning validate, so the last figures are those of the final weights.
        if self._is_last(self.global_step):
            self.trainer.should_stop = True

    def _is_last(self, iteration: int) -> bool:
        return iteration in (self.trainer.num_training_batches, self.trainer.max_steps)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # A run is one Lightning epoch. To train a finished one for longer takes another.
        self.trainer.fit_loop.max_epochs = checkpoint["epoch"] + 1

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Instead of save_hyperparameters: LightningCLI would import a class that the file names.
        checkpoint["faceward"] = describe(
            self.swapper, self.framing.coverage, getattr(self, "perturber", None)
        )
