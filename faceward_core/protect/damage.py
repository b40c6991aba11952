"""What Quiver is trained on: the damage to a swap, for a change that fills the limits of sight."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import constant, no_autocast
from faceward_core.faces.crops import Frames
from faceward_core.faces.motion import move
from faceward_core.media.planes import rgb_to_yuv_matrix
from faceward_core.protect.sight import Faces, Sight, blur
from faceward_core.swap.network import AnySwapper, Merging, Prediction, blend

# How far a forger's alignment may be from ours: degrees, shift, shift and zoom.
OTHER_FRAMING = (3.0, 0.025, 0.025, 0.08)
# The higher, the more nearly the tighter limit alone decides.
_SHARPNESS = 8
# The share of a crop's width in which a swap is judged.
_SWAP_BOX = 0.75
# The most by which a measured box is wider on each side, of a crop 2 wide; and the share by which luma is off.
_MARGIN, _LUMA_ERROR = 0.15, 0.25
_CORNERS = ((-1.0, -1.0), (1.0, 1.0))
_TO_YUV, _FROM_YUV = (
    tuple(map(tuple, matrix.tolist())) for matrix in (rgb_to_yuv_matrix(), np.linalg.inv(rgb_to_yuv_matrix()))
)


@dataclass(frozen=True)
class Objective:
    """The weights of the loss's terms, which are logarithms: the trade is the same for any face and any swapper.

    Args:
        jod: The swap's loss of JOD.
        flicker: Its squared change from an up to a down.
        variety: The penalty on patterns that are alike, which a forger could subtract together.
        dead_zone: Changes well below this many levels in a YUV plane count as lost in the upload.
        tint_room: Training allows this many times the tint, which favours colour over luminance.
        widths: The least and the greatest width, in pixels, at which faces are taken to be shown.
    """

    jod: float = 1.0
    flicker: float = 0.25
    variety: float = 1.0
    dead_zone: float = 2.0
    tint_room: float = 1.0
    widths: tuple[float, float] = (90, 450)


def fill_limits(sight: Sight, frames: Frames, changes: Tensor, width: float, dice: Tensor) -> Tensor:
    """`Sight.allowed`, made smooth for training.

    The box and the luma are a little off, as in a written file. Without that, the generator learns parts that cancel
    only in the estimate.
    """
    faces = Faces.within(frames.faces, frames.masks)
    luma = _mix_channels(_TO_YUV[:1], changes)
    changes = changes + luma * _LUMA_ERROR * (2 * dice[:, 4, None, None, None] - 1)
    changes = changes / sight.tint_strain(faces, changes)[:, None, None, None]
    margins = _MARGIN * dice[:, :4].view(-1, 2, 2) * constant(_CORNERS, dice.device)
    strain = sight.jod_strain(faces._replace(boxes=faces.boxes + margins), changes, width)
    return changes * (1 + strain[:, None, None, None] ** _SHARPNESS) ** (-1 / _SHARPNESS)


def after_codec(levels: Tensor, dead_zone: float) -> Tensor:
    """A differentiable stand-in for quantisation: where a YUV plane changes little, the change is lost."""
    planes = _mix_channels(_TO_YUV, levels)
    energy = functional.avg_pool2d(planes.square(), 5, 1, 2)
    return _mix_channels(_FROM_YUV, planes * energy / (energy + dead_zone**2 + 1e-8))


def up_and_down(
    swapper: AnySwapper,
    faces: Tensor,
    changes: Tensor,
    dice: Tensor,
    zoom: float = 1,
    merging: Merging = Merging(),
) -> tuple[Tensor, Tensor]:
    """The swaps of each face with its change and with the opposite, over the clean face, in a forger's own framing."""
    angle, right, down, closer = ((dice[:, :4] * 2 - 1) * constant(OTHER_FRAMING, dice.device)).unbind(1)
    both = torch.cat([faces, changes], 1)
    framed, change = move(both, angle, torch.stack([right, down], 1), zoom * (1 + closer)).chunk(2, 1)
    inputs = torch.cat([framed + change, framed - change])
    face, mask = swapper(inputs, "b")
    # The mask's gradient is small, and costs a third of the decoder's.
    swaps = blend(merging.apply(Prediction(face, mask.detach()), inputs), framed.repeat(2, 1, 1, 1))
    return swaps[: len(faces)], swaps[len(faces) :]


def damage(sight: Sight, up: Tensor, down: Tensor, width: float, objective: Objective) -> Tensor:
    """For each face. Only what flips counts: a viewer has no clean swap to compare a steady difference with."""
    swing = (up - down) / 2
    swaps = Faces(
        (down + swing).detach(), constant(_CORNERS, swing.device).expand(len(swing), 2, 2) * _SWAP_BOX
    )
    total = objective.flicker * swing.square().mean((1, 2, 3)).add(1e-10).log()
    if objective.jod:
        total = total + objective.jod * sight.jod_loss(swaps, swing, width).add(1e-3).log()
    return total


def likeness(patterns: Tensor) -> Tensor:
    """0 for patterns at right angles to each other, and the logarithm of their number if all are one."""
    with no_autocast(patterns.device):
        unit = functional.normalize(blur(patterns, 0.7).flatten(2), dim=2)
        return (unit @ unit.mT).square().sum(2).mean(1).log().mean()


def _mix_channels(matrix: tuple[tuple[float, ...], ...], pictures: Tensor) -> Tensor:
    return (constant(matrix, pictures.device)[:, :, None, None] * pictures[:, None]).sum(2)
