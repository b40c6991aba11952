"""What training steps receive. Pictures are floats in 0..1, as (batch, channels, size, size)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from faceward_core.faces.crops import Frames


class Examples(NamedTuple):
    """Augmented training material for one autoencoder."""

    inputs: Tensor
    faces: Tensor
    masks: Tensor


@dataclass
class ProtectedBatch:
    """Frames that are perturbed first and augmented afterwards."""

    frames: Frames
    dice: Tensor
    """Uniform random numbers, a row for each face."""
    augmentation: Callable[[Tensor, Tensor, Tensor], Examples]

    def augment(self, perturbed: Tensor) -> Examples:
        return self.augmentation(perturbed, self.frames.masks, self.dice)


@dataclass
class TrainingBatch:
    a: Examples | None
    """None when `protected` takes its place."""
    b: Examples
    protected: ProtectedBatch | None = None
