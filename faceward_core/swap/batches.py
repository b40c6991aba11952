"""What training steps receive. Pictures are floats in 0..1, as (batch, channels, size, size)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


class Examples(NamedTuple):
    """Augmented training material for one autoencoder."""

    inputs: Tensor
    faces: Tensor
    masks: Tensor


class Frames(NamedTuple):
    """Faces as they are in the video."""

    faces: Tensor
    masks: Tensor
    ids: Tensor
    """One number a face, on the CPU, that rises by one from each frame of a track to the next."""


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
