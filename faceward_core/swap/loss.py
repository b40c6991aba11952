"""The FaceSwap loss. The paper's L1 norms are taken as means, so that they do not depend on size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.faces.alignment import Framing
from faceward_core.swap.network import AnySwapper, Person, Prediction, Swapper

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
        detail: The weight of a loss on how strong the edges are. It does not mind an edge that lies a little off,
            so a swapper that is unsure of the place draws it sharp and not blurred.
    """

    ssim: float = 0.0
    mask: float = 1.0
    eyes: float = 1.0
    mouth: float = 1.0
    background: float = 0.0
    detail: float = 0.0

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
    planes = torch.cat([predicted, faces, predicted.square() + faces.square(), predicted * faces, masks], 1)
    pooled = functional.avg_pool2d(planes.contiguous(memory_format=torch.channels_last), 3 * stride, stride)
    ours, theirs, energy, product, weights = pooled.split(3, 1)
    means, squares = ours * theirs, ours.square() + theirs.square()
    ssim = (
        (2 * means + 1e-4) * (2 * (product - means) + 9e-4) / ((squares + 1e-4) * (energy - squares + 9e-4))
    )
    return ((1 - ssim) / 2 * weights).mean()


def detail_loss(predicted: Tensor, faces: Tensor, masks: Tensor) -> Tensor:
    """The difference in the local RMS of the second derivatives of grey, down and across."""
    grey = torch.cat([predicted.mean(1, keepdim=True), faces.mean(1, keepdim=True)], 1)
    bends = [grey.diff(n=2, dim=2)[..., 1:-1].square(), grey.diff(n=2, dim=3)[..., 1:-1, :].square()]
    planes = torch.cat([*bends, masks[..., 1:-1, 1:-1]], 1).contiguous(memory_format=torch.channels_last)
    energy, weights = functional.avg_pool2d(planes, 4, 2).split(4, 1)
    strength = (energy + 1e-5).sqrt()
    return ((strength[:, ::2] - strength[:, 1::2]).abs() * weights).mean()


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
    for weight, term in ((spec.ssim, dissimilarity), (spec.detail, detail_loss)):
        if weight:
            loss = loss + weight * term(prediction.face, faces, weights)
    return loss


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


def twin_losses(
    swapper: Swapper, a: Examples, b: Examples, own: int, spec: LossSpec, emphasis: Tensor | None
) -> tuple[Tensor, Tensor]:
    """For B's faces that mirror A's. Decoder B draws them from A's; decoder A draws the first `own` of A's again."""
    code = swapper.encode(a.inputs)
    loss_b = reconstruction_loss(swapper.decoder_b(code), b.faces, b.masks, spec, emphasis)
    if not own:
        return torch.zeros_like(loss_b), loss_b
    again = swapper.decoder_a(code[:own])
    return reconstruction_loss(again, a.faces[:own], a.masks[:own], spec, emphasis), loss_b
