"""The FaceSwap loss. The paper's L1 norms are taken as means, so that they do not depend on size."""

import torch
from torch import Tensor

from faceward_core.swap.batches import Examples
from faceward_core.swap.network import Person, Prediction, Swapper


def face_loss(predicted: Tensor, faces: Tensor, masks: Tensor) -> Tensor:
    """Equation 2."""
    return ((predicted - faces) * masks).abs().mean()


def mask_loss(predicted: Tensor, masks: Tensor) -> Tensor:
    """Equation 3."""
    return (predicted - masks).abs().mean()


def reconstruction_loss(prediction: Prediction, faces: Tensor, masks: Tensor) -> Tensor:
    """Equation 1."""
    return face_loss(prediction.face, faces, masks) + mask_loss(prediction.mask, masks)


def autoencoder_loss(swapper: Swapper, person: Person, examples: Examples) -> Tensor:
    """Equation 8 or 9, on one batch."""
    return reconstruction_loss(swapper(examples.inputs, person), examples.faces, examples.masks)


def pair_losses(swapper: Swapper, a: Examples, b: Examples) -> tuple[Tensor, Tensor]:
    """Equations 8 and 9 with one pass through the shared encoder."""
    code_a, code_b = swapper.encode(torch.cat([a.inputs, b.inputs])).split([len(a.inputs), len(b.inputs)])
    return (
        reconstruction_loss(swapper.decoder_a(code_a), a.faces, a.masks),
        reconstruction_loss(swapper.decoder_b(code_b), b.faces, b.masks),
    )
