"""The hqdn3d denoiser at FFmpeg's default strengths. PyAV's build of FFmpeg leaves that filter out."""

import functools
import math
from collections.abc import Iterable, Iterator

import av
import numba
import numpy as np

from faceward_core.media.planes import plane_arrays

# (spatial, temporal) for Y, U and V: the difference, in levels, at which a neighbour counts for a quarter.
_STRENGTHS = ((4.0, 6.0), (3.0, 4.5), (3.0, 4.5))
_STEPS_PER_LEVEL = 16


def hqdn3d(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    history: list[np.ndarray] = []
    for frame in frames:
        planes = plane_arrays(frame)
        history = history or [plane.astype(np.float32) for plane in planes]
        for plane, past, (spatial, temporal) in zip(planes, history, _STRENGTHS, strict=True):
            _smooth(plane.astype(np.float32), past, _weights(spatial), _weights(temporal))
            plane[:] = past.round()
        yield frame


@functools.cache
def _weights(strength: float) -> np.ndarray:
    """How much of a neighbour is mixed in, by the size of its difference."""
    similarity = np.linspace(1, 0, 255 * _STEPS_PER_LEVEL + 1, dtype=np.float32)
    return similarity ** (math.log(0.25) / math.log(1 - strength / 255))


@numba.njit
def _mix(earlier: float, value: float, weights: np.ndarray) -> float:
    return value + (earlier - value) * weights[int(abs(earlier - value) * _STEPS_PER_LEVEL)]


@numba.njit
def _smooth(plane: np.ndarray, past: np.ndarray, spatial: np.ndarray, temporal: np.ndarray) -> None:
    """Three recursive low-pass filters: from the left, from above, and from the frame before."""
    above = plane[0].copy()
    for y in range(plane.shape[0]):
        left = plane[y, 0]
        for x in range(plane.shape[1]):
            left = _mix(left, plane[y, x], spatial)
            above[x] = _mix(above[x], left, spatial) if y else left
            past[y, x] = _mix(past[y, x], above[x], temporal)
