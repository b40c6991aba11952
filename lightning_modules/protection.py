"""What all protections share, and the two that need no training beyond their swapper's."""

from typing import Any

import torch
from pytorch_lightning import Callback
from torch import Tensor

from callbacks.predictions import WriteVideos
from faceward_core.checkpoints import RECORD
from faceward_core.faces.crops import Frames
from faceward_core.protect.checkpoints import describe_perturber
from faceward_core.protect.controls import RandomNoise
from faceward_core.protect.distorting import DistortingAttack, DistortingSpec
from faceward_core.protect.perturber import Perturber
from faceward_core.swap.network import Swapper, blend
from lightning_modules.face_swap import FaceSwap


class Protection(FaceSwap):
    """A perturber, and the swapper that it is made against."""

    protects = True
    perturber: Perturber

    def own_callbacks(self) -> list[Callback]:
        return [*super().own_callbacks(), WriteVideos()]

    def needs_checkpoint(self, stage: str) -> bool:
        used = set((self.perturber if stage == "predict" else self).parameters())
        return bool(used - set(self.swapper.parameters() if self.swapper_is_given else ()))

    def forward(self, frames: Frames) -> Tensor:  # type: ignore[override]
        """The faces with their change, held to the budget."""
        return Perturber.protect(self.perturber, frames)

    def views(self, frames: Frames) -> dict[str, Tensor]:
        protected = Protection.forward(self, frames)
        prediction = self.swap(protected)
        return super().views(frames) | {
            "protected": protected,
            "protected swap": blend(prediction, protected),
            "net swap": blend(prediction, frames.faces),
        }

    def predict_step(self, batch: Any) -> None:
        """A batch names a whole video, which `WriteVideos` streams through the perturber."""

    def record(self) -> dict[str, Any]:
        return super().record() | {"perturber": describe_perturber(self.perturber)}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        # The seed fixes each frame's target, so it belongs to the weights.
        self.perturber.seed = checkpoint[RECORD]["perturber"]["seed"]


class Distorting(Protection):
    """The Distorting attack, equations 11 to 13. `fit` trains the swapper that it attacks.

    Args:
        epsilon: The budget, in levels of 255.
        steps: Steps of projected gradient descent on each frame.
        step_size: The paper's alpha, on pictures in 0..1.
    """

    def __init__(
        self, epsilon: float = 2.0, steps: int = 1000, step_size: float = 0.001, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        network = self.swapper.spec if isinstance(self.swapper, Swapper) else None
        spec = DistortingSpec(network, self.framing.coverage, steps, step_size)
        self.perturber = DistortingAttack(spec, epsilon, torch.initial_seed(), self.swapper)


class Noise(Protection):
    """The control: random noise of the same budget.

    Args:
        epsilon: The budget, in levels of 255.
    """

    def __init__(self, epsilon: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.perturber = RandomNoise(self.framing, epsilon, torch.initial_seed())
