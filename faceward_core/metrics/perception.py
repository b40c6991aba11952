"""ColorVideoVDP's judgement of a video against its reference."""

import logging

import torch
from torch import Tensor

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
