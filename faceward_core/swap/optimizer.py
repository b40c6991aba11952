"""Adam, as a value in a config."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class AdamSpec:
    """The defaults are the paper's for swappers."""

    lr: float = 5e-5
    betas: tuple[float, float] = (0.5, 0.999)
    weight_decay: float = 0.0

    def build(self, parameters: Iterable[torch.nn.Parameter]) -> torch.optim.Adam:
        return torch.optim.Adam(
            parameters,
            self.lr,
            self.betas,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=True,
            fused=True,
        )
