"""Add a small RGB change to a frame's own YUV planes, so that all other pixels stay exactly as they are."""

from typing import NamedTuple

import av
import numpy as np

from faceward_core.media.pictures import Orientation, plane_views

# The luma weights of red and blue, by FFmpeg's AVColorSpace. Anything else is read as BT.601, as swscale does.
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_FULL_RANGE = 2
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
# Ordered dither rounds without bias: plain rounding would turn 2 RGB levels (1.72 in luma) into 2.33.
_DITHER = (np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], np.float32) + 0.5) / 16


class Change(NamedTuple):
    """(3, rows, columns) levels of 255 to add at a window of the upright picture."""

    window: tuple[slice, slice]
    levels: np.ndarray


def rgb_to_yuv_matrix(colorspace: int = 5) -> np.ndarray:
    """Full-range Y, Cb and Cr from differences in R, G and B."""
    red, blue = _LUMA_WEIGHTS.get(colorspace, (0.299, 0.114))
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)])


def plane_arrays(frame: av.VideoFrame) -> list[np.ndarray]:
    """Writable views of a planar frame."""
    # The decoder may still predict later frames from this buffer.
    frame.make_writable()
    return plane_views(frame)


def turned_upright(frame: av.VideoFrame) -> av.VideoFrame:
    """A planar frame with its orientation applied to its pixels, for containers that have no tag for it."""
    orientation = Orientation.of(frame)
    if orientation.matrix is None:
        return frame
    planes = [orientation.upright(plane) for plane in plane_arrays(frame)]
    height, width = planes[0].shape
    turned = av.VideoFrame(width, height, frame.format.name)
    for plane, pixels in zip(plane_arrays(turned), planes, strict=True):
        plane[:] = pixels
    for name in ("pts", "time_base", *COLOUR_TAGS):
        setattr(turned, name, getattr(frame, name))
    return turned


def add_change(frame: av.VideoFrame, change: Change) -> None:
    bits = frame.format.components[0].bits
    spans = np.array([255, 255, 255] if frame.color_range == _FULL_RANGE else [219, 224, 224]) * 2 ** (
        bits - 8
    )
    matrix = (rgb_to_yuv_matrix(frame.colorspace) * spans[:, None] / 255).astype(np.float32)
    orientation = Orientation.of(frame)
    planes = [orientation.upright(plane) for plane in plane_arrays(frame)]
    corner = change.window[0].start, change.window[1].start
    luma = np.einsum("c,cyx->yx", matrix[0], change.levels), *corner
    colours = (
        (change.levels, *corner) if planes[1].shape == planes[0].shape else _halve(change.levels, *corner)
    )
    chroma = [(steps, *colours[1:]) for steps in np.tensordot(matrix[1:], colours[0], 1)]
    for plane, (steps, top, left) in zip(planes, [luma, *chroma], strict=True):
        region = plane[top : top + steps.shape[0], left : left + steps.shape[1]]
        dither = _DITHER[:, (left + np.arange(region.shape[1])) % 4]
        steps += dither[(top + np.arange(len(region))) % 4]
        np.floor(steps, out=steps)
        steps += region
        region[:] = steps.clip(0, 2**bits - 1, out=steps)


def _halve(values: np.ndarray, top: int, left: int) -> tuple[np.ndarray, int, int]:
    """Means over the 2x2 blocks of the picture's own grid, and their corner."""
    _, height, width = values.shape
    padded = np.pad(values, ((0, 0), (top % 2, (top + height) % 2), (left % 2, (left + width) % 2)))
    rows = padded[:, ::2] + padded[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4, top // 2, left // 2
