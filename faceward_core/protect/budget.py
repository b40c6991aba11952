"""How far a protection may change a picture."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Budget:
    """Levels of 255: `peak` in any channel of any pixel, and `rms` over a face."""

    peak: float
    rms: float
    jod_loss: float | None = None
    """How far below 10 the face's JOD may fall before encoding; see `calibration`."""

    def enforce(self, levels: Tensor, regions: Tensor) -> Tensor:
        """The only way out for a change of (3, height, width), whatever made it.

        `regions` is (count, height, width) weights; the RMS limit holds over each.
        """
        levels = levels.nan_to_num(0).clamp_(-self.peak, self.peak)
        if self.rms >= self.peak:
            return levels
        weights = regions.flatten(1)
        power = (weights @ (levels * levels).flatten(1).T).mean(1) / weights.sum(1).clamp(min=1e-6)
        return levels.mul_(torch.clamp(self.rms / power.max().sqrt(), max=1))
