"""Perturbations made with no network. A method has to beat them to be worth its training."""

import torch
from torch import Tensor

from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.protect.perturber import Perturber


class _Control(Perturber):
    spec_type = Framing

    def __init__(self, spec: Framing, epsilon: float, seed: int) -> None:
        super().__init__(spec, spec, epsilon, seed)


class RandomNoise(_Control):
    """Plus or minus epsilon, at random for each pixel, channel and frame."""

    method = "noise"

    def forward(self, frames: Frames) -> Tensor:
        signs = self.draw(frames, lambda random: random.integers(0, 2, frames.faces.shape[1:]) * 2 - 1)
        return signs * self.epsilon / 255


class EdgeFlicker(_Control):
    """The sign of the vertical gradient, flipped every frame."""

    method = "edges"

    def forward(self, frames: Frames) -> Tensor:
        flip = frames.faces.new_tensor(frames.ids % 2 * 2 - 1)[:, None, None, None]
        return torch.gradient(frames.faces, dim=2)[0].sign() * flip * self.epsilon / 255
