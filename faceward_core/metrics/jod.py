"""ColorVideoVDP for the check inside `protect`: the library's own model and figures, several times as fast on a CPU.

As it comes, it takes two seconds for 48 small frames, as long as a short clip takes to encode.
"""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# cvvdp's displays, by a video's transfer function. Full HD fills each of them at the same angle.
DISPLAYS = {"sdr": "standard_fhd", "hlg": "standard_hdr_hlg", "pq": "standard_hdr_pq"}
# So many frames at a time stay in the processor's cache.
BLOCK_FRAMES = 8


def _as_matrices(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A separable linear filter as two matrix products, which PyTorch does far faster than one-channel convolutions.

    The matrices are read off the filter's answers to single rows and columns of ones.
    """

    @cache
    def matrices(height: int, width: int, device: torch.device, *arguments: Any) -> tuple[Tensor, Tensor]:
        rows, columns = (torch.eye(side, device=device) for side in (height, width))
        # A strip is enough, but its edges are treated by whether its size is odd.
        short, narrow = (min(side, 8 + side % 2) for side in (height, width))
        down = operation(rows[:, None, :, None].repeat(1, 1, 1, narrow), *arguments)[:, 0, :, 0]
        across = operation(columns[:, None, None].repeat(1, 1, short, 1), *arguments)[:, 0, 0]
        return down.T.contiguous(), across.contiguous()

    def apply(pictures: Tensor, *arguments: Any) -> Tensor:
        down, across = matrices(*pictures.shape[-2:], pictures.device, *arguments)
        return down @ (pictures @ across)

    return apply


def _speed_up(pyramid: Any) -> None:
    slow_expand = pyramid.gausspyr_expand
    expand = _as_matrices(
        lambda x, rows, columns: slow_expand(x, [2 * x.shape[-2] - rows, 2 * x.shape[-1] - columns])
    )
    pyramid.gausspyr_expand = lambda x, size, _: expand(x, size[0] % 2, size[1] % 2)
    pyramid.gausspyr_reduce = _as_matrices(pyramid.gausspyr_reduce)


def _blur(pictures: Tensor, sigma: float) -> Tensor:
    """As torchvision's GaussianBlur with cvvdp's settings."""
    reach = int(2 * sigma)
    weights = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=pictures.device) / sigma) ** 2)
    weights /= weights.sum()
    padded = functional.pad(pictures, [reach] * 4, "reflect")
    return functional.conv2d(functional.conv2d(padded, weights.view(1, 1, -1, 1)), weights.view(1, 1, 1, -1))


class JodMeter:
    """Judges videos against one reference of (frames, 3, height, width) in 0..1, with at least two frames.

    Videos that were scaled by `zoom` are judged as at their full size.
    """

    def __init__(
        self, reference: Tensor, rate: float, device: torch.device, zoom: float = 1.0, transfer: str = "sdr"
    ) -> None:
        # Importing cvvdp takes seconds, and makes torch look for a CUDA compiler and complain.
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        import pycvvdp

        display = pycvvdp.vvdp_display_geometry.load(DISPLAYS["sdr"])
        geometry = pycvvdp.vvdp_display_geometry(display.resolution, ppd=display.get_ppd() * zoom)
        self.device = device
        self.model = model = pycvvdp.cvvdp(
            DISPLAYS[transfer], display_geometry=geometry, quiet=True, device=device
        )
        model.pu_blur = SimpleNamespace(forward=_as_matrices(lambda each: _blur(each, model.pu_dilate)))
        frames, _, height, width = reference.shape
        self.pyramid = pycvvdp.lpyr_dec.weber_contrast_pyr(
            width, height, model.pix_per_deg, device, model.contrast
        )
        _speed_up(self.pyramid)
        # Each temporal filter as a matrix over the frames. The first frame stands for all before it.
        taps = torch.stack(model.get_temporal_filters(rate)[0]).float()
        sources = (torch.arange(frames)[:, None] - torch.arange(taps.shape[1])).clamp(min=0).to(device)
        self.filters = torch.einsum("ck,fkg->cfg", taps, functional.one_hot(sources, frames).float())
        self.reference = self._channels(reference)

    @torch.no_grad()
    def __call__(self, test: Tensor) -> float:
        """JOD: 10 is identical."""
        size = (*test.shape[2:], len(test))

        def errors_of(*pair: Tensor) -> Tensor:
            block = torch.stack(pair, 1).flatten(0, 1)[None]
            return self.model.process_block_of_frames(block, size, 2, self.pyramid, False)[0]

        blocks = (channels.split(BLOCK_FRAMES, 1) for channels in (self._channels(test), self.reference))
        # The cores that PyTorch was told to leave alone each take a block.
        with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // torch.get_num_threads())) as pool:
            errors = list(pool.map(errors_of, *blocks))
        return float(self.model.do_pooling_and_jods(torch.cat(errors, 2)))

    def _channels(self, video: Tensor) -> Tensor:
        """(4, frames, height, width): three sustained colour channels, and the transient luminance."""
        to_colours = self.model.display_photometry.source_2_target_colorspace
        parts = video.to(self.device).transpose(0, 1)[None].split(BLOCK_FRAMES, 2)
        colours = torch.cat([to_colours(part.contiguous(), "DKLd65")[0] for part in parts], 1)[[0, 1, 2, 0]]
        return (self.filters @ colours.flatten(2)).view_as(colours)
