"""What a forger who knows the method does to get rid of it. Each works on a clip's aligned faces."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from faceward_core.faces.alignment import Framing
from faceward_core.faces.shape import bounding_box, pixel_window

# In frames. Change that this takes out counts as fast; it covers two frames up and two down.
_FAST_SIGMA = 1.5


def _unchanged(video: Tensor) -> Tensor:
    return video


def smoothed(video: Tensor) -> Tensor:
    """Neighbouring frames averaged 1:2:1."""
    padded = torch.cat([video[:1], video, video[-1:]])
    return (padded[:-2] + 2 * video + padded[2:]) / 4


def without_components(video: Tensor, count: int) -> Tensor:
    """The video less the `count` main components of its fast change."""
    flat = video.flatten(1).cpu()
    fast = flat - torch.from_numpy(gaussian_filter1d(flat.numpy(), _FAST_SIGMA, axis=0, mode="nearest"))
    # From the small side: there are far fewer frames than pixels.
    courses = torch.linalg.eigh(fast @ fast.T).eigenvectors[:, -count:]
    return (flat - courses @ (courses.T @ fast)).view(video.shape).clamp(0, 1).to(video.device)


@dataclass(frozen=True)
class Trick:
    """What happens to the faces before the swapper, to its codes, and to its output."""

    description: str = "none"
    faces: Callable[[Tensor], Tensor] = _unchanged
    codes: Callable[[Tensor], Tensor] | None = None
    swaps: Callable[[Tensor], Tensor] = _unchanged


def _subtracting(count: int) -> Trick:
    description = f"subtracting {count} flicker pattern{'s' * (count > 1)}"
    return Trick(description, faces=lambda faces: without_components(faces, count))


TRICKS = {
    "swap_smoothed": Trick("smoothing the swap", swaps=smoothed),
    "code_smoothed": Trick("smoothing the swapper's code", codes=smoothed),
    **{f"subtracted_{count}": _subtracting(count) for count in (1, 8, 32)},
}


def mouth_kept(tricked: Tensor, plain: Tensor, framing: Framing) -> float:
    """The share of the plain swap's mouth movement that the tricked one still has; 0 for a mouth that stands still."""
    margin = 0.08 * framing.size * framing.coverage
    box = bounding_box(framing.template[48:]) + margin * np.array([-1, -1, 1, 1])
    rows, columns = pixel_window(box, framing.size, framing.size)
    ours, theirs = (faces[:, :3, rows, columns].mean(1).flatten(1) for faces in (tricked, plain))
    ours, theirs = ours - ours.mean(0), theirs - theirs.mean(0)
    return float((1 - (ours - theirs).square().sum() / theirs.square().sum().clamp(min=1e-9)).clamp(min=0))
