"""Train a face swapper."""

from typing import Any, ClassVar

import torch
from pytorch_lightning import Callback
from torch import Tensor, nn

from callbacks.panels import PicturePanels
from callbacks.temporal_scores import TemporalScores
from datamodules.faces import PairNeeds, TrainingBatch
from faceward_core.devices import compiled, full_precision
from faceward_core.errors import UsageError
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.plugins import to_plain
from faceward_core.protect.checkpoints import SwapCheckpoint, describe_swapper
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.loss import Examples, LossSpec, autoencoder_loss, pair_losses, reconstruction_loss
from faceward_core.swap.network import AnySwapper, Merging, Person, PluggedSwapper, Prediction, Swapper, blend
from faceward_core.swap.pretrained import Family, load_pretrained, load_surrogate
from faceward_core.swap.training import AdamSpec, Pacing, Schedule
from lightning_modules.base import BaseModule


class FaceSwap(BaseModule):
    """A shared encoder and two decoders, trained on the paper's equations 1 to 3.

    Args:
        network: The architecture and its scale.
        coverage: The share of a crop's width that the face takes.
        iterations: Batches to train on; the paper's T.
        optimizer: Adam's settings.
        swapper_checkpoint: Take the swapper from this checkpoint, and skip those iterations.
        compile: Compile the losses and the augmentation, which pays on a GPU or in a long run.
        swapper: Your own network, in place of `network`.
        loss: What the loss has beyond the paper's.
        pacing: Warm-up, decay and clipping of the swapper's steps.
        pretrained: Start from this shipped swapper, whose network and coverage then hold.
        merging: How a swap is blended in.
    """

    # A run is one epoch, whose length the schedule sets.
    trainer_defaults: ClassVar = {"max_epochs": 1, "val_check_interval": 500, "log_every_n_steps": 25}
    protects: ClassVar[bool] = False
    swapper: AnySwapper
    emphasis: Tensor | None

    def __init__(
        self,
        network: NetworkSpec = NetworkSpec(),
        coverage: float = 0.7,
        iterations: int = 200_000,
        optimizer: AdamSpec = AdamSpec(),
        swapper_checkpoint: str | None = None,
        compile: bool = False,
        swapper: nn.Module | None = None,
        loss: LossSpec = LossSpec(),
        pacing: Pacing = Pacing(),
        pretrained: Family | None = None,
        merging: Merging = Merging(),
    ) -> None:
        super().__init__()
        self.hparams["swapper"] = to_plain(swapper)
        if pretrained and swapper is None and not swapper_checkpoint:
            self.swapper, self.framing = (load_surrogate if self.protects else load_pretrained)(pretrained)
        else:
            if pretrained and swapper_checkpoint:
                given = SwapCheckpoint(swapper_checkpoint)
                network, coverage = given.network, given.record["coverage"]
            self.swapper = Swapper(network) if swapper is None else PluggedSwapper(swapper)
            self.framing = Framing(self.swapper.size, coverage)
        self.merging = merging
        self.schedule = Schedule(0 if swapper_checkpoint else iterations)
        self.swapper_optimizer, self.loss_spec, self.pacing = optimizer, loss, pacing
        self.register_buffer("emphasis", loss.emphasis(self.framing), persistent=False)
        self.compiles, self.swapper_is_given = compile, bool(swapper_checkpoint)
        if swapper_checkpoint:
            SwapCheckpoint(swapper_checkpoint).restore(self.swapper, "swapper")

    def pair_needs(self) -> PairNeeds:
        return PairNeeds(self.framing, self.schedule, self.protects, self.compiles)

    def own_callbacks(self) -> list[Callback]:
        return [TemporalScores()]

    def run_folder_callbacks(self) -> list[Callback]:
        return [PicturePanels()]

    def needs_checkpoint(self, stage: str) -> bool:
        if stage == "predict":
            raise UsageError("faceward does not export face swaps; predict is for protections")
        return not self.swapper_is_given

    def forward(self, faces: Tensor, person: Person = "b") -> Tensor:
        """Aligned faces in 0..1, with that person's face blended in."""
        return blend(self.swap(faces, person), faces)

    def swap(self, faces: Tensor, person: Person = "b") -> Prediction:
        return self.merging.apply(self.swapper(faces, person), faces)

    def configure_optimizers(self) -> Any:
        return self.swapper_optimizer.build(self.swapper.parameters())

    def training_step(self, batch: TrainingBatch) -> Tensor | None:
        return self.swapper_loss(batch)

    def swapper_loss(self, batch: TrainingBatch) -> Tensor:
        assert batch.a is not None
        losses = compiled(pair_losses, self.compiles)
        loss_a, loss_b = losses(self.swapper, batch.a, batch.b, self.loss_spec, self.emphasis)
        self.log_losses(loss_a=loss_a, loss_b=loss_b)
        return loss_a + loss_b

    def autoencoder_loss(self, person: Person, examples: Examples) -> Tensor:
        loss = compiled(autoencoder_loss, self.compiles)
        return loss(self.swapper, person, examples, self.loss_spec, self.emphasis)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.pacing != Pacing() and optimizer is self.trainer.optimizers[0]:
            self.pacing.prepare(optimizer, self.swapper_optimizer.lr, self.global_step, self.total_steps)

    def views(self, frames: Frames) -> dict[str, Tensor]:
        """Pictures for the callbacks to measure and show."""
        return {"original": frames.faces, "swap": FaceSwap.forward(self, frames.faces)}

    def validation_step(self, frames: Frames) -> dict[str, Tensor]:
        with full_precision(self.device):
            loss = reconstruction_loss(self.swapper(frames.faces, "a"), frames.faces, frames.masks)
            name = f"{'test' if self.trainer.testing else 'val'}/loss_a"
            self.log(name, loss, prog_bar=not self.protects, batch_size=len(frames.ids), sync_dist=True)
            return self.views(frames)

    def test_step(self, frames: Frames) -> dict[str, Tensor]:
        return self.validation_step(frames)

    def predict_step(self, batch: Any) -> Any:
        return self.needs_checkpoint("predict")

    @property
    def total_steps(self) -> int:
        batches, limit = int(self.trainer.num_training_batches), self.trainer.max_steps
        steps = -(-batches // self.trainer.accumulate_grad_batches)
        return steps if limit < 0 else min(steps, limit)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "epoch" in checkpoint:  # To train a finished run for longer takes another epoch.
            self.trainer.fit_loop.max_epochs = checkpoint["epoch"] + 1

    def record(self) -> dict[str, Any]:
        record = super().record() | describe_swapper(self.swapper, self.framing.coverage)
        arguments = record["model"]["init_args"]
        arguments |= {"swapper_checkpoint": None, "pretrained": None, "iterations": self.schedule.iterations}
        arguments |= {"network": record["network"] or arguments["network"], "coverage": record["coverage"]}
        return record
