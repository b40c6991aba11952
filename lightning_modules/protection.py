"""What all protections share, and the two that need no training beyond their swapper's."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from faceward_core.devices import full_precision
from faceward_core.faces.crops import Frames
from faceward_core.faces.footage import Footage
from faceward_core.files import check_output
from faceward_core.protect.application import write_protected
from faceward_core.protect.controls import RandomNoise
from faceward_core.protect.distorting import DistortingAttack, DistortingSpec
from faceward_core.protect.perturber import Perturber
from faceward_core.swap.network import blend
from lightning_modules.face_swap import FaceSwap


class Protection(FaceSwap):
    """A perturber, and the swapper that it is made against."""

    protects = True
    perturber: Perturber

    def views(self, frames: Frames) -> dict[str, Tensor]:
        protected = self.perturber.protect(frames)
        prediction = self.swapper(protected, "b")
        return super().views(frames) | {
            "protected": protected,
            "protected swap": blend(prediction, protected),
            "net swap": blend(prediction, frames.faces),
        }

    def predict_step(self, batch: tuple[Footage, list[int]]) -> str:
        """Write the protected video under the run's folder."""
        footage, tracks = batch
        output = Path(self.trainer.default_root_dir) / "protected" / f"{footage.path.stem}.mp4"
        check_output(output, [footage.path])
        with full_precision(self.device):
            write_protected(footage, tracks, self.perturber, output, self.device)
        self.print(f"Wrote {output}")
        return str(output)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        # The seed fixes each frame's target, so it belongs to the weights.
        self.perturber.seed = checkpoint["faceward"]["perturber"]["seed"]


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
        spec = DistortingSpec(self.swapper.spec, self.framing.coverage, steps, step_size)
        self.perturber = DistortingAttack(spec, epsilon, torch.initial_seed(), self.swapper)


class Noise(Protection):
    """The control: random noise of the same budget.

    Args:
        epsilon: The budget, in levels of 255.
    """

    def __init__(self, epsilon: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.perturber = RandomNoise(self.framing, epsilon, torch.initial_seed())
