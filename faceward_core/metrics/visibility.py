"""How visible the difference between two videos is."""

import logging
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torchmetrics.functional.image import structural_similarity_index_measure

DISPLAY = "standard_fhd"


@torch.no_grad()
def video_quality(
    test: Tensor, reference: Tensor, rate: float, device: torch.device, zoom: float = 1.0
) -> float:
    """JOD. Videos that were scaled by `zoom` are judged as at their full size."""
    # Importing cvvdp makes torch look for a CUDA compiler and complain.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    import pycvvdp

    display = pycvvdp.vvdp_display_geometry.load(DISPLAY)
    geometry = pycvvdp.vvdp_display_geometry(display.resolution, ppd=display.get_ppd() * zoom)
    metric = pycvvdp.cvvdp(DISPLAY, display_geometry=geometry, quiet=True, device=device)
    return float(metric.predict(test.contiguous(), reference.contiguous(), "FCHW", rate)[0])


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
