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
class TrainingBatch:
    a: Examples | None
    """None when `protected` takes its place."""
    b: Examples
    protected: Frames | None = None
    augment: Callable[[Tensor, Tensor], Examples] | None = None
    """Augments the protected faces and masks once they are perturbed."""
