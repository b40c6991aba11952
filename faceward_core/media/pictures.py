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
    picture = Orientation.of(frame).upright(rgb.to_ndarray())
    # Padded rows do no harm, and copying a picture takes longer than converting it.
    return picture if picture.strides[1] == 3 and picture.strides[0] > 0 else np.ascontiguousarray(picture)


def to_fine_picture(frame: av.VideoFrame) -> np.ndarray:
    """Like `to_picture`, as floats that keep all the bits of a deep frame."""
    # swscale's exact conversion to packed 48-bit RGB overflows.
    rgb = frame.reformat(format="gbrp16le", interpolation=EXACT).to_ndarray()
    return Orientation.of(frame).upright(rgb).clip(max=255 * 256).astype(np.float32) / 256
