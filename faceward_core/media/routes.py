"""Routes: what happens to a file before a forger takes faces from it. Each ends in x264, yuv420p."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, tee, zip_longest
from pathlib import Path
from typing import cast

import av
import numpy as np

from faceward_core.errors import UsageError
from faceward_core.media.denoise import hqdn3d
from faceward_core.media.encoding import convert, write_frames
from faceward_core.media.filters import Stage, filtered
from faceward_core.media.pictures import to_picture
from faceward_core.media.planes import plane_arrays
from faceward_core.media.source import open_video
from faceward_core.plugins import instantiate


def _half_size(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    for frame in frames:
        small = frame.reformat(frame.width // 2, frame.height // 2, interpolation="BICUBIC")
        yield small.reformat(frame.width, frame.height, interpolation="BICUBIC")


def _jpeg_frames(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    for frame in frames:
        encoder = cast(av.VideoCodecContext, av.CodecContext.create("mjpeg", "w"))
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuvj420p"
        encoder.time_base, encoder.qmin, encoder.qmax = Fraction(1, 25), 5, 5
        (packet,) = encoder.encode(frame.reformat(format="yuvj420p", dst_color_range="JPEG"))
        (decoded,) = cast(av.VideoCodecContext, av.CodecContext.create("mjpeg", "r")).decode(packet)
        restored = decoded.reformat(format="yuv420p", dst_color_range=frame.color_range or "MPEG")
        # Only the pixels go back, so that the frame keeps its colour tags and orientation.
        for plane, pixels in zip(plane_arrays(frame), plane_arrays(restored), strict=True):
            plane[:] = pixels
        yield frame


@dataclass(frozen=True)
class Route:
    description: str
    stage: Stage = iter
    crf: int = 23
    stride: int = 1


ROUTES = {
    "upload": Route("H.264 at CRF 23"),
    "crf28": Route("H.264 at CRF 28", crf=28),
    "half_rate": Route("every second frame dropped", stride=2),
    "smoothed": Route("neighbouring frames averaged 1:2:1", filtered("tmix", "frames=3:weights=1 2 1")),
    "denoised": Route("the hqdn3d denoiser", hqdn3d),
    "half_size": Route("scaled to half size and back", _half_size),
    "jpeg": Route("frames saved as JPEG, quantiser 5", _jpeg_frames),
    "blur": Route("Gaussian blur of 1 pixel", filtered("gblur", "sigma=1")),
}


class PictureRoute:
    """The base of a user's route. It is built with no arguments."""

    description = "your own"
    crf = 23
    stride = 1
    """Only every so many frames are kept."""

    def __call__(self, pictures: Iterator[np.ndarray]) -> Iterable[np.ndarray]:
        """One upright (height, width, 3) uint8 picture for each that comes, of the same size."""
        raise NotImplementedError

    def stage(self, frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        name, (first, second) = type(self).__name__, tee(map(to_picture, frames))
        for before, after in zip_longest(first, self(second)):
            if before is None or getattr(after, "shape", None) != before.shape or after.dtype != np.uint8:
                raise UsageError(f"{name} must give one uint8 picture of the same size for each that it gets")
            yield convert(av.VideoFrame.from_ndarray(np.ascontiguousarray(after), "rgb24"), "yuv420p")


def find_route(name: str) -> Route | PictureRoute:
    if name in ROUTES:
        return ROUTES[name]
    if "." not in name:
        raise UsageError(f"there is no route {name!r}; choose {', '.join(ROUTES)} or a class path")
    return instantiate(name, {}, PictureRoute)


def send(source: Path, destination: Path, route: Route | PictureRoute, frames: range | None = None) -> None:
    """Write `source`, or a range of its frames, as it arrives after the route."""
    with open_video(source) as video:
        start, stop = (frames.start, frames.stop) if frames else (0, None)
        chosen = islice(video.frames(), start, stop, route.stride)
        even = filtered("crop", "trunc(iw/2)*2:trunc(ih/2)*2:0:0")(
            convert(frame, "yuv420p") for frame in chosen
        )
        write_frames(destination, route.stage(even), video.rate / route.stride, route.crf, video.aspect)
