"""ColorVideoVDP for swaps, limits and training: the library's own model and figures, several times as fast on a CPU.

As it comes, it takes two seconds for 48 small frames, as long as a short clip takes to encode.
"""

import logging
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import no_autocast
from faceward_core.threads import side_by_side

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


def load_cvvdp(device: torch.device, transfer: str, zoom: float = 1.0) -> Any:
    """The library's metric, for videos that were scaled by `zoom` and are judged as at their full size."""
    # Importing cvvdp takes seconds, and makes torch look for a CUDA compiler and complain.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    import pycvvdp

    display = pycvvdp.vvdp_display_geometry.load(DISPLAYS["sdr"])
    geometry = pycvvdp.vvdp_display_geometry(display.resolution, ppd=display.get_ppd() * zoom)
    return pycvvdp.cvvdp(DISPLAYS[transfer], display_geometry=geometry, quiet=True, device=device)


def _quick_cvvdp(device: torch.device, transfer: str, zoom: float = 1.0) -> Any:
    model = load_cvvdp(device, transfer, zoom)
    model.pu_blur = SimpleNamespace(forward=_as_matrices(lambda each: _blur(each, model.pu_dilate)))
    return model


def _quick_pyramid(model: Any, height: int, width: int, zoom: float = 1.0) -> Any:
    from pycvvdp.lpyr_dec import weber_contrast_pyr

    pyramid = weber_contrast_pyr(width, height, model.pix_per_deg * zoom, model.device, model.contrast)
    _speed_up(pyramid)
    return pyramid


def _colours(model: Any, video: Tensor) -> Tensor:
    """(4, frames, height, width): the three sustained channels' input, and the transient one's."""
    to_colours = model.display_photometry.source_2_target_colorspace
    return to_colours(video.transpose(0, 1)[None].contiguous(), "DKLd65")[0, [0, 1, 2, 0]]


def _errors(model: Any, pyramid: Any, test: Tensor, reference: Tensor) -> Tensor:
    """(1, channels, frames, bands), from filtered channels."""
    block = torch.stack([test, reference], 1).flatten(0, 1)[None]
    return model.process_block_of_frames(block, (*test.shape[2:], test.shape[1]), 2, pyramid, False)[0]


class JodMeter:
    """Judges videos against one reference of (frames, 3, height, width) in 0..1, with at least two frames.

    Videos that were scaled by `zoom` are judged as at their full size.
    """

    def __init__(
        self, reference: Tensor, rate: float, device: torch.device, zoom: float = 1.0, transfer: str = "sdr"
    ) -> None:
        self.device = device
        self.model = model = _quick_cvvdp(device, transfer, zoom)
        frames, _, height, width = reference.shape
        self.pyramid = _quick_pyramid(model, height, width)
        # Each temporal filter as a matrix over the frames. The first frame stands for all before it.
        taps = torch.stack(model.get_temporal_filters(rate)[0]).float()
        sources = (torch.arange(frames)[:, None] - torch.arange(taps.shape[1])).clamp(min=0).to(device)
        self.filters = torch.einsum("ck,fkg->cfg", taps, functional.one_hot(sources, frames).float())
        self.reference = self._channels(reference)

    @torch.no_grad()
    def __call__(self, test: Tensor) -> float:
        """JOD: 10 is identical."""
        blocks = (channels.split(BLOCK_FRAMES, 1) for channels in (self._channels(test), self.reference))
        with side_by_side(
            lambda pair: _errors(self.model, self.pyramid, *pair), zip(*blocks, strict=True)
        ) as each:
            errors = list(each)
        return float(self.model.do_pooling_and_jods(torch.cat(errors, 2)))

    def _channels(self, video: Tensor) -> Tensor:
        """(4, frames, height, width): three sustained colour channels, and the transient luminance."""
        colours = torch.cat(
            [_colours(self.model, part) for part in video.to(self.device).split(BLOCK_FRAMES)], 1
        )
        return (self.filters @ colours.flatten(2)).view_as(colours)


class FlickerMeter:
    """The JOD that a picture would lose if it stood still while a change on it flipped its sign in a rhythm.

    That takes one picture's work in place of a video's, and has a gradient. Movement only hides a change.
    """

    def __init__(self, signs: Tensor, rate: float, device: torch.device, transfer: str = "sdr") -> None:
        """`signs` is a few seconds of the rhythm, at `rate`."""
        self.model = model = _quick_cvvdp(device, transfer)
        self.pyramid = cache(partial(_quick_pyramid, model))
        taps = torch.stack(model.get_temporal_filters(rate)[0]).float()[:, None]
        answers = functional.conv1d(signs.to(taps)[None], taps).abs()
        # cvvdp raises a difference to this power, in effect, before it averages over time.
        power = float(model.mask_p * model.beta_t)
        self.gains = (answers**power).mean(1)[:, None, None, None] ** (1 / power)
        self.steady = taps.sum(2)[..., None, None]

    def __call__(self, pictures: Tensor, changes: Tensor, zoom: float) -> Tensor:
        """For each picture in 0..1, which was scaled by `zoom`."""
        with no_autocast(pictures.device):
            before, after = (_colours(self.model, one.clamp(0, 1)) for one in (pictures, pictures + changes))
            reference, pyramid = before * self.steady, self.pyramid(*pictures.shape[2:], zoom)
            errors = _errors(self.model, pyramid, reference + self.gains * (after - before), reference)
            # Each picture as a video of its own; one frame alone would be pooled as a photo.
            videos = errors.transpose(0, 2).expand(-1, -1, 2, -1)
            return 10 - self.model.do_pooling_and_jods(videos).reshape(-1)
