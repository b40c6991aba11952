"""The paper's measures of flicker. Pictures are uint8, or floats in 0..1."""

import math

import torch
from torch import Tensor

GAMMA = 1000


def squared_steps(earlier: Tensor, later: Tensor) -> Tensor:
    """For (channels, height, width) pictures: the squared colour distance, as a mean over pixels."""
    unit = 255 if earlier.dtype == torch.uint8 else 1
    # This stays in 8 bits for longer, which is several times as fast as subtracting floats.
    distance = torch.maximum(earlier, later).sub_(torch.minimum(earlier, later))
    return distance.float().square_().mean() * (len(earlier) / unit**2)


def video_steps(video: Tensor) -> Tensor:
    """`squared_steps` from each frame to the next."""
    return torch.stack(list(map(squared_steps, video[:-1], video[1:])))


def e_tmp(steps: Tensor) -> float:
    """Equation 14."""
    return GAMMA * math.sqrt(steps.mean().clamp(min=0))


def s_tmp(attacked_steps: Tensor, clean_steps: Tensor) -> float:
    """Equation 15. The floor, far below one level, keeps a video that never moves from dividing by zero."""
    floor = 0.01
    return max(e_tmp(attacked_steps), floor) / max(e_tmp(clean_steps), floor) - 1
