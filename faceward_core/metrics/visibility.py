"""How visible the difference between two videos is."""

import logging
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torchmetrics.functional.image import structural_similarity_index_measure

# cvvdp's displays, by a video's transfer function. Full HD fills each of them at the same angle.
DISPLAYS = {"sdr": "standard_fhd", "hlg": "standard_hdr_hlg", "pq": "standard_hdr_pq"}


@torch.no_grad()
def video_quality(
    test: Tensor,
    reference: Tensor,
    rate: float,
    device: torch.device,
    zoom: float = 1.0,
    transfer: str = "sdr",
) -> float:
    """JOD on the display for `transfer`. Videos that were scaled by `zoom` are judged as at their full size."""
    # Importing cvvdp makes torch look for a CUDA compiler and complain.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    import pycvvdp

    display = pycvvdp.vvdp_display_geometry.load(DISPLAYS["sdr"])
    geometry = pycvvdp.vvdp_display_geometry(display.resolution, ppd=display.get_ppd() * zoom)
    metric = pycvvdp.cvvdp(DISPLAYS[transfer], display_geometry=geometry, quiet=True, device=device)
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
    """ColorVideoVDP: 10 is identical, and three viewers in four notice a drop of 1."""


def rms_difference(test: Tensor, reference: Tensor) -> float:
    return math.sqrt(
        sum(float((a.float() - b).square().mean()) for a, b in zip(test, reference, strict=True)) / len(test)
    )


def visibility(
    test: Tensor, reference: Tensor, rate: float, device: torch.device, transfer: str = "sdr"
) -> Visibility:
    """Compare two (frames, 3, height, width) videos in levels of 255."""
    rms = rms_difference(test, reference)
    if rms == 0:
        return Visibility(0.0, MAX_PSNR, 1.0, 10.0)
    ssim = [
        structural_similarity_index_measure(a[None] / 255, b[None] / 255, data_range=1.0)
        for a, b in zip(test, reference, strict=True)
    ]
    psnr = min(MAX_PSNR, 20 * math.log10(255 / rms))
    if test.is_floating_point():  # cvvdp scales only integers
        test, reference = test / 255, reference / 255
    jod = video_quality(test, reference, rate, device, transfer=transfer)
    return Visibility(rms, psnr, float(torch.tensor(ssim).mean()), jod)
