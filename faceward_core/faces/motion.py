"""The one affine map of batches of square crops: augmentation, OGAN's targets, other framings."""

import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import no_autocast


def move(
    crops: Tensor, degrees: Tensor, shift: Tensor, zoom: Tensor | None = None, mirrored: Tensor | None = None
) -> Tensor:
    """Turn each crop clockwise and scale it about its centre, shift it, then mirror it. The border is repeated.

    `shift` is (batch, 2): right and down, as a share of the width. The inverse map is written out, since kornia's
    `warp_affine` inverts two matrices and copies constants to the device in each call.
    """
    size, angle = crops.shape[-1], degrees.deg2rad()
    steps = torch.linspace(-1, 1, size, device=crops.device)
    right, down = (shift * (2 * size / (size - 1))).unbind(1)
    x = (steps if mirrored is None else steps * (1 - 2 * mirrored[:, None].float())) - right[:, None]
    y = steps - down[:, None]
    cosine, sine = (
        part[:, None] / (1 if zoom is None else zoom[:, None]) for part in (angle.cos(), angle.sin())
    )
    grid = (
        torch.stack([cosine * x, -sine * x], 2)[:, None] + torch.stack([sine * y, cosine * y], 2)[:, :, None]
    )
    with no_autocast(crops.device):
        return functional.grid_sample(crops, grid, padding_mode="border", align_corners=True)
