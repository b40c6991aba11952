"""How visible the difference between two videos is."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import full_precision
from faceward_core.metrics.colour import to_xyz
from faceward_core.metrics.jod import JodMeter, load_cvvdp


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
    metric = load_cvvdp(device, transfer, zoom)
    with full_precision(device):
        return float(metric.predict(test.contiguous(), reference.contiguous(), "FCHW", rate)[0])


# Equal videos have no finite PSNR, and JSON has no infinity.
MAX_PSNR = 100.0
_TINT_FRAMES = 12
_SWAP_WIDTH = 192


@dataclass(frozen=True)
class Visibility:
    rms: float
    """In levels of 255."""
    psnr: float
    ssim: float
    jod: float
    """ColorVideoVDP: 10 is identical, and three viewers in four notice a drop of 1."""
    tint: float
    """What a paused frame shows, which JOD does not see: nothing at 2, a faint cast at 4, plain colours at 9."""


def rms_difference(test: Tensor, reference: Tensor) -> float:
    return math.sqrt(
        sum(float((a.float() - b).square().mean()) for a, b in zip(test, reference, strict=True)) / len(test)
    )


def tint(test: Tensor, reference: Tensor, transfer: str = "sdr") -> float:
    """The 95th percentile of CIEDE2000 over some frames, after a blur of a sixtieth of their width."""
    from scipy.ndimage import gaussian_filter
    from skimage.color import deltaE_ciede2000, xyz2lab

    chosen, sigma = torch.linspace(0, len(test) - 1, _TINT_FRAMES).long().unique(), test.shape[-1] / 60
    # The blur leaves nothing between pixels that lie this close.
    every = np.s_[:, :, :: max(1, int(sigma)), :: max(1, int(sigma))]
    blurred = (
        gaussian_filter(video[chosen].numpy() / 255, sigma, axes=(2, 3))[every] for video in (test, reference)
    )
    first, second = (
        xyz2lab(to_xyz(torch.tensor(video).float(), transfer).permute(1, 2, 3, 0).numpy())
        for video in blurred
    )
    return float(np.percentile(deltaE_ciede2000(first, second), 95))


def quality_of_swap(
    test: Tensor, reference: Tensor, rate: float, device: torch.device, transfer: str
) -> float:
    """JOD of uint8 videos that differ in no fine detail. Wide ones are judged scaled down, and from closer."""
    if torch.equal(test, reference):
        return 10.0
    zoom = min(1.0, _SWAP_WIDTH / test.shape[-1])
    small, clean = (
        functional.interpolate(one / 255, scale_factor=zoom, mode="area") for one in (test, reference)
    )
    with full_precision(device):
        return JodMeter(clean, rate, device, zoom, transfer)(small)


def visibility(
    test: Tensor,
    reference: Tensor,
    rate: float,
    device: torch.device,
    transfer: str = "sdr",
    jod: float | None = None,
) -> Visibility:
    """Compare two (frames, 3, height, width) videos in levels of 255. `jod` is for a caller who has it already."""
    rms = rms_difference(test, reference)
    if rms == 0:
        return Visibility(0.0, MAX_PSNR, 1.0, 10.0, 0.0)
    from torchmetrics.functional.image import structural_similarity_index_measure

    ssim = [
        structural_similarity_index_measure(a[None] / 255, b[None] / 255, data_range=1.0)
        for a, b in zip(test, reference, strict=True)
    ]
    psnr = min(MAX_PSNR, 20 * math.log10(255 / rms))
    colour_cast = tint(test, reference, transfer)
    if test.is_floating_point():  # cvvdp scales only integers
        test, reference = test / 255, reference / 255
    jod = jod or video_quality(test, reference, rate, device, transfer=transfer)
    return Visibility(rms, psnr, float(torch.tensor(ssim).mean()), jod, colour_cast)
