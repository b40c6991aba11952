"""The FaceSwap loss. The paper's L1 norms are taken as means, so that they do not depend on size."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.faces.alignment import Framing
from faceward_core.swap.network import AnySwapper, Person, Prediction

_SSIM_WINDOW = 1 / 16


class Examples(NamedTuple):
    """Augmented material for one autoencoder: floats in 0..1, as (batch, channels, size, size)."""

    inputs: Tensor
    faces: Tensor
    masks: Tensor


@dataclass(frozen=True)
class LossSpec:
    """The defaults are the paper's. Forgers' tools add the rest.

    Args:
        ssim: The weight of structural dissimilarity beside L1, which sharpens the swap.
        mask: The weight of the mask's loss.
        eyes: How many times the eyes count.
        mouth: How many times the mouth counts.
        background: How much the picture outside the mask counts.
    """

    ssim: float = 0.0
    mask: float = 1.0
    eyes: float = 1.0
    mouth: float = 1.0
    background: float = 0.0

    def emphasis(self, framing: Framing) -> Tensor | None:
        """(1, size, size) weights: ovals wide enough to hold the eyes and the mouth of any augmented crop."""
        if self.eyes == self.mouth == 1:
            return None
        points, width = framing.template, framing.size * framing.coverage
        y, x = np.indices((framing.size, framing.size)) / width
        weights = np.ones_like(x)
        for part, radii, weight in (
            (slice(36, 42), (0.16, 0.11), self.eyes),
            (slice(42, 48), (0.16, 0.11), self.eyes),
            (slice(48, 68), (0.28, 0.17), self.mouth),
        ):
            centre = points[part].mean(0) / width
            distance = np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1])
            weights += (weight - 1) * np.clip(2.5 - 2 * distance, 0, 1)
        return torch.tensor(weights[None], dtype=torch.float32)


def face_loss(predicted: Tensor, faces: Tensor, masks: Tensor) -> Tensor:
    """Equation 2."""
    return ((predicted - faces) * masks).abs().mean()


def mask_loss(predicted: Tensor, masks: Tensor) -> Tensor:
    """Equation 3."""
    return (predicted - masks).abs().mean()


def dissimilarity(predicted: Tensor, faces: Tensor, masks: Tensor) -> Tensor:
    """(1 - SSIM) / 2 inside the masks, over half-overlapping square windows: far cheaper than Gaussian ones."""
    stride = max(1, round(faces.shape[-1] * _SSIM_WINDOW / 2))
    pool = functools.partial(functional.avg_pool2d, kernel_size=3 * stride, stride=stride)
    ours, theirs, energy, product = map(
        pool, (predicted, faces, predicted.square() + faces.square(), predicted * faces)
    )
    means, squares = ours * theirs, ours.square() + theirs.square()
    ssim = (
        (2 * means + 1e-4) * (2 * (product - means) + 9e-4) / ((squares + 1e-4) * (energy - squares + 9e-4))
    )
    return ((1 - ssim) / 2 * pool(masks)).mean()


def reconstruction_loss(
    prediction: Prediction,
    faces: Tensor,
    masks: Tensor,
    spec: LossSpec = LossSpec(),
    emphasis: Tensor | None = None,
) -> Tensor:
    """Equation 1."""
    weights = masks if emphasis is None else masks * emphasis
    if spec.background:
        weights = weights + spec.background * (1 - masks)
    loss = face_loss(prediction.face, faces, weights) + spec.mask * mask_loss(prediction.mask, masks)
    return loss + spec.ssim * dissimilarity(prediction.face, faces, weights) if spec.ssim else loss


def autoencoder_loss(
    swapper: AnySwapper,
    person: Person,
    examples: Examples,
    spec: LossSpec = LossSpec(),
    emphasis: Tensor | None = None,
) -> Tensor:
    """Equation 8 or 9, on one batch."""
    return reconstruction_loss(
        swapper(examples.inputs, person), examples.faces, examples.masks, spec, emphasis
    )


def pair_losses(
    swapper: AnySwapper, a: Examples, b: Examples, spec: LossSpec = LossSpec(), emphasis: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Equations 8 and 9."""
    of_a, of_b = swapper.both(a.inputs, b.inputs)
    return (
        reconstruction_loss(of_a, a.faces, a.masks, spec, emphasis),
        reconstruction_loss(of_b, b.faces, b.masks, spec, emphasis),
    )
