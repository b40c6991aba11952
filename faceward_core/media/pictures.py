"""From decoded frames to upright RGB pictures."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

# swscale's default rounding darkens by more than a level, which is half the budget.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True)
class Orientation:
    """How stored pixels are turned for display."""

    matrix: tuple[int, ...] | None

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        data = frame.side_data.get("DISPLAYMATRIX")
        return cls(None if data is None else tuple(np.frombuffer(bytes(data), np.int32).tolist()))

    @property
    def sideways(self) -> bool:
        return self.matrix is not None and abs(self.matrix[1]) > abs(self.matrix[0])

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        """A view of stored (rows, columns, ...) pixels the way they are shown."""
        if self.matrix is None:
            return pixels
        a, b, _, c, d = self.matrix[:5]
        if self.sideways:
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def to_picture(
    frame: av.VideoFrame, reformatter: VideoReformatter | None = None, exact: bool = True
) -> np.ndarray:
    """(height, width, 3) uint8 RGB, upright. Unless `exact`, it is three times as fast and a level darker."""
    interpolation = EXACT if exact else Interpolation.BILINEAR
    rgb = (reformatter or VideoReformatter()).reformat(frame, format="rgb24", interpolation=interpolation)
    return np.ascontiguousarray(Orientation.of(frame).upright(rgb.to_ndarray()))


class LazyPicture:
    """An 8-bit 4:2:0 frame that is sliced like its upright RGB picture, and converts only what is sliced."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self._frame, self._orientation = frame, Orientation.of(frame)
        self.shape = (*self._planes[0].shape, 3)
        self.nbytes = frame.width * frame.height * 3 // 2

    @property
    def _planes(self) -> list[np.ndarray]:
        """Never kept: from PyAV 19, a frame that has views cannot be made writable."""
        return [self._orientation.upright(plane) for plane in plane_views(self._frame)]

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        """With a step, the colours are those of a pixel nearby."""
        wanted = [range(*part.indices(side)) for part, side in zip(window, self.shape, strict=False)]
        # Whole pairs of pixels, which share their colour samples.
        starts = [part.start // 2 * 2 for part in wanted]
        height, width = ((len(part) + part.start % 2 + 1) // 2 * 2 for part in wanted)
        cut = av.VideoFrame(width, height, self._frame.format.name)
        cut.colorspace, cut.color_range = self._frame.colorspace, self._frame.color_range
        for target, plane, scale in zip(plane_views(cut), self._planes, (1, 2, 2), strict=True):
            part = plane[starts[0] // scale :: wanted[0].step, starts[1] // scale :: wanted[1].step]
            part = part[: target.shape[0], : target.shape[1]]
            target[: part.shape[0], : part.shape[1]] = part
        rgb = cut.reformat(format="rgb24", interpolation=Interpolation.BILINEAR, threads=1).to_ndarray()
        return rgb[wanted[0].start % 2 :, wanted[1].start % 2 :][: len(wanted[0]), : len(wanted[1])]


Picture = np.ndarray | LazyPicture
"""Upright RGB, of which only `shape`, `nbytes` and slices by rows and columns may be used."""


def to_lazy_picture(frame: av.VideoFrame, reformatter: VideoReformatter | None = None) -> Picture:
    """For looking at a few windows. They are as from `to_picture` when it is not `exact`."""
    common = frame.format.name in ("yuv420p", "yuvj420p") and frame.width % 2 == frame.height % 2 == 0
    return LazyPicture(frame) if common else to_picture(frame, reformatter, exact=False)


def plane_views(frame: av.VideoFrame) -> list[np.ndarray]:
    kind = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def to_fine_picture(frame: av.VideoFrame) -> np.ndarray:
    """Like `to_picture`, as floats that keep all the bits of a deep frame."""
    # swscale's exact conversion to packed 48-bit RGB overflows.
    rgb = frame.reformat(format="gbrp16le", interpolation=EXACT).to_ndarray()
    return Orientation.of(frame).upright(rgb).clip(max=255 * 256).astype(np.float32) / 256
