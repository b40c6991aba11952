"""A protection of your own: a perturber, and the module that trains it in turns with a swapper."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.faces import TrainingBatch
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.protect.perturber import Perturber
from lightning_modules.alternating import Alternating


class BlinkingPattern(Perturber):
    """One learned pattern, whose sign flips every frame. faceward holds it to the budget."""

    def __init__(self, framing: Framing, epsilon: float) -> None:
        super().__init__(spec=None, framing=framing, epsilon=epsilon, seed=0)
        self.pattern = nn.Parameter(torch.randn(3, framing.size, framing.size))

    def forward(self, frames: Frames) -> Tensor:
        signs = frames.faces.new_tensor(frames.ids % 2 * 2 - 1)[:, None, None, None]
        return signs * self.pattern.tanh() * self.epsilon / 255


class Blink(Alternating):
    def __init__(self, epsilon: float = 2.0, epochs: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.perturber = BlinkingPattern(self.framing, epsilon)
        self.schedule = replace(self.schedule, epochs=epochs)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [super().configure_optimizers(), torch.optim.Adam(self.perturber.parameters(), 0.2)]

    def training_step(self, batch: TrainingBatch) -> None:
        swapper_optimizer, pattern_optimizer = self.optimizers()
        if batch.protected is not None:  # None during the swapper's first `iterations`
            frames = batch.protected.frames
            self.update(pattern_optimizer, lambda: self.likeness(frames))
            with torch.no_grad():
                batch.a = batch.protected.augment(self.perturber.protect(frames))
        self.update(swapper_optimizer, lambda: self.swapper_loss(batch), last=True)

    def likeness(self, frames: Frames) -> Tensor:
        both = torch.cat([frames.faces, self.perturber.protect(frames)])
        clean, protected = self.swapper(both, "b").face.chunk(2)
        return -((protected - clean).square().mean() + 1e-12).log()
