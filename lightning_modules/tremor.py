"""Tremor, the default protection."""

from dataclasses import replace
from typing import Any

import torch

from datamodules.faces import TrainingBatch
from faceward_core.devices import full_precision
from faceward_core.protect.tremor import TremorGenerator, TremorSpec, tremor_loss
from faceward_core.swap.training import AdamSpec
from lightning_modules.alternating import Alternating


class Tremor(Alternating):
    """After pretraining, the pattern and the swapper take turns, so that the swapper adapts as a forger's would.

    Args:
        epsilon: The budget in levels of 255, as RMS over the face; a pixel may change by twice that.
        anchor: The weight of the face's own gradient.
        pattern: The weight of the learned pattern.
        holds: For how many 25ths of a second a sign is kept; drawn from these.
        cells: The pattern's side. Finer detail does not get through a codec.
        masking: Let texture beside the face carry the full peak.
        caution: How much visibility counts against strength.
        protected_batches: How many steps the pattern takes, rounded up to whole epochs.
        pattern_optimizer: Adam's settings for the pattern.
    """

    perturber: TremorGenerator

    def __init__(
        self,
        epsilon: float = 2.0,
        anchor: float = 1.0,
        pattern: float = 0.6,
        holds: tuple[int, ...] = (1, 2, 2, 2, 2),
        cells: int = 16,
        masking: bool = True,
        caution: float = 0.15,
        protected_batches: int = 400,
        pattern_optimizer: AdamSpec = AdamSpec(0.02, (0.9, 0.999)),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.perturber = TremorGenerator(
            TremorSpec(self.framing, anchor, pattern, holds, cells, masking), epsilon, torch.initial_seed()
        )
        self.schedule = replace(
            self.schedule, epochs=protected_batches, max_protected_batches=protected_batches
        )
        self.caution, self.pattern_optimizer = caution, pattern_optimizer

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [super().configure_optimizers(), self.pattern_optimizer.build(self.perturber.parameters())]

    def training_step(self, batch: TrainingBatch) -> None:
        optimizers: Any = self.optimizers()
        swapper_optimizer, pattern_optimizer = optimizers
        if (protected := batch.protected) is not None:
            frames = protected.frames
            loss = self.update(
                pattern_optimizer,
                lambda: tremor_loss(self.perturber, self.swapper, frames, protected.dice, self.caution),
            )
            self.log_losses(loss_adversarial=loss)
            with torch.no_grad(), full_precision(self.device):
                batch = replace(batch, a=protected.augment(self.perturber.protect(frames)))
        self.update(swapper_optimizer, lambda: self.swapper_loss(batch), last=True)
