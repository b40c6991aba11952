"""The one affine map of batches of square crops, on kornia: augmentation, OGAN's targets, other framings."""

import torch
from kornia.geometry.transform import get_rotation_matrix2d, warp_affine
from torch import Tensor

from faceward_core.devices import no_autocast


def move(crops: Tensor, degrees: Tensor, shift: Tensor, zoom: Tensor | None = None) -> Tensor:
    """Turn each crop clockwise and scale it about its centre, then shift it. The border is repeated.

    `shift` is (batch, 2): right and down, as a share of the width.
    """
    size = crops.shape[-1]
    scale = torch.ones_like(shift) if zoom is None else zoom[:, None].expand(-1, 2)
    with no_autocast(crops.device):
        linear, offset = get_rotation_matrix2d(torch.full_like(shift, (size - 1) / 2), -degrees, scale).split(
            2, 2
        )
        matrices = torch.cat([linear, offset + size * shift[..., None]], 2)
        return warp_affine(crops, matrices, (size, size), padding_mode="border", align_corners=True)
