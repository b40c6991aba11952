"""How visible the difference between two videos is."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torchmetrics.functional.image import structural_similarity_index_measure

from faceward_core.metrics.perception import video_quality

# Equal videos have no finite PSNR, and JSON has no infinity.
MAX_PSNR = 100.0


@dataclass(frozen=True)
class Visibility:
    rms: float
    """In levels of 255."""
    psnr: float
    ssim: float
    jod: float
    """ColorVideoVDP on a full-HD display: 10 is identical, and three viewers in four notice a drop of 1."""


def rms_difference(test: Tensor, reference: Tensor) -> float:
    return math.sqrt(
        sum(float((a.float() - b).square().mean()) for a, b in zip(test, reference, strict=True)) / len(test)
    )


def visibility(test: Tensor, reference: Tensor, rate: float, device: torch.device) -> Visibility:
    """Compare two (frames, 3, height, width) uint8 videos."""
    rms = rms_difference(test, reference)
    if rms == 0:
        return Visibility(0.0, MAX_PSNR, 1.0, 10.0)
    ssim = [
        structural_similarity_index_measure(a[None] / 255, b[None] / 255, data_range=1.0)
        for a, b in zip(test, reference, strict=True)
    ]
    psnr = min(MAX_PSNR, 20 * math.log10(255 / rms))
    return Visibility(
        rms, psnr, float(torch.tensor(ssim).mean()), video_quality(test, reference, rate, device)
    )
