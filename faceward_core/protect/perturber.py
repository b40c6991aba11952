"""The interface of all protection methods, and the budget that binds them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from faceward_core.devices import no_autocast
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.protect.sight import SightLimits


@dataclass(frozen=True)
class Budget:
    """Levels of 255: `peak` in any channel of any pixel, and `rms` over a face."""

    peak: float
    rms: float
    sight: SightLimits | None = None
    """What a viewer may see. It depends on the video, so `Changes` holds each face to it."""

    def enforce(self, levels: Tensor, regions: Tensor) -> Tensor:
        """The only way out for a change of (..., 3, height, width), whatever made it.

        `regions` is (..., count, height, width) weights; the RMS limit holds over each.
        """
        levels = levels.nan_to_num(0).clamp(-self.peak, self.peak)
        if self.rms >= self.peak:
            return levels
        weights = regions.flatten(-2)
        power = (weights @ levels.square().mean(-3).flatten(-2)[..., None])[..., 0] / weights.sum(-1).clamp(
            min=1e-6
        )
        return levels * (self.rms * power.amax(-1).clamp(min=self.rms**2).rsqrt())[..., None, None, None]


def face_regions(masks: Tensor) -> Tensor:
    """ "Over the face" can mean its outline or its box; the budget holds for both."""
    return torch.cat([masks, masks.amax(2, keepdim=True) * masks.amax(3, keepdim=True)], 1)


MAX_EPSILON = 64


class Perturber(nn.Module):
    """Maps aligned faces to the change to add to them, in the pictures' units of 0..1.

    Whatever `forward` returns is held to `budget`. `spec` is a dataclass of the method's own settings, or None.
    """

    method: ClassVar[str]
    spec_type: ClassVar[type]
    follows_time: ClassVar[bool] = False
    """Whether the ids of a video's faces count 25ths of a second, and not frames."""

    def __init_subclass__(cls) -> None:
        if "method" not in vars(cls):
            cls.method = cls.__name__

    def __init__(self, spec: Any, framing: Framing, epsilon: float, seed: int) -> None:
        super().__init__()
        if not 0 < epsilon <= MAX_EPSILON:
            raise ValueError(f"epsilon is in levels of 255, above 0 and at most {MAX_EPSILON}; not {epsilon}")
        self.spec = spec
        self.framing = framing
        self.epsilon = epsilon
        self.seed = seed

    @property
    def budget(self) -> Budget:
        return Budget(peak=self.epsilon, rms=self.epsilon)

    def for_video(self, key: str) -> Self:
        """The perturber for the video whose content has this hash."""
        return self

    def forward(self, frames: Frames) -> Tensor:
        raise NotImplementedError

    def protect(self, frames: Frames) -> Tensor:
        with no_autocast(frames.faces.device):
            levels = self.budget.enforce(255 * self(frames).float(), face_regions(frames.masks))
        return (frames.faces + levels / 255).clamp(0, 1)

    def draw(self, frames: Frames, sample: Callable[[np.random.Generator], np.ndarray]) -> Tensor:
        """Random numbers that stay fixed for each face, whichever batch or process it is in."""
        drawn = np.stack(
            [sample(np.random.default_rng([self.seed, face_id])) for face_id in frames.ids.tolist()]
        )
        return torch.from_numpy(drawn).float().to(frames.faces.device, non_blocking=True)
