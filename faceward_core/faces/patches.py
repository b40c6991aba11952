"""How a face moves and changes from frame to frame, measured on small grey patches."""

from typing import NamedTuple

import numpy as np

from faceward_core.faces.alignment import Framing, scaling
from faceward_core.media.pixels import sample_square, shrink

PATCH = Framing(32, 0.9)
ITERATIONS = 6
SETTLED_PIXELS = 0.1
_CENTRE = (PATCH.size - 1) / 2
_X, _Y = np.meshgrid(*[np.arange(PATCH.size, dtype=np.float32) - _CENTRE] * 2)
# The background in the corners does not move with the face.
_WEIGHT = np.exp(-(((_X**2 + _Y**2) / (0.47 * PATCH.size) ** 2) ** 2)).astype(np.float32)


class GreyView(NamedTuple):
    """The surroundings of a face at about the patch's scale."""

    pixels: np.ndarray
    matrix: np.ndarray
    """From the picture to the pixels."""

    @classmethod
    def of(cls, view: np.ndarray, matrix: np.ndarray, framing: Framing) -> "GreyView":
        factor = round(framing.size * framing.coverage / (PATCH.size * PATCH.coverage))
        return cls(shrink(view, factor) @ np.full(3, 1 / 3, np.float32), scaling(1 / factor) @ matrix)

    def patch(self, to_patch: np.ndarray) -> np.ndarray:
        return sample_square(self.pixels, self.matrix @ np.linalg.inv(to_patch), PATCH.size)


def register(template: np.ndarray, view: GreyView, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix, near `guess`, whose patch best fits the template, and that patch (Lucas and Kanade's method)."""
    down, across = np.gradient(template)
    moves = np.stack([across * _X + down * _Y, down * _X - across * _Y, across, down])
    # Gain and offset are solved for too, so that a change of light is not taken for movement.
    basis = (np.stack([*moves, template, np.ones_like(template)]) * _WEIGHT).reshape(6, -1).astype(float)
    solver = np.linalg.solve(basis @ basis.T + 1e-3 * np.eye(6), basis * _WEIGHT.ravel())
    matrix = guess
    for _ in range(ITERATIONS):
        patch = view.patch(matrix)
        *scaled, gain, _ = solver @ patch.ravel()
        zoom, turn, x, y = (np.array(scaled) / max(gain, 0.3)).clip([-0.1, -0.1, -2, -2], [0.1, 0.1, 2, 2])
        x, y = x - _CENTRE * (zoom - turn), y - _CENTRE * (zoom + turn)
        step = np.array([[1 + zoom, -turn, x], [turn, 1 + zoom, y], [0, 0, 1]])
        matrix = step @ matrix
        if max(abs(x), abs(y), _CENTRE * abs(zoom), _CENTRE * abs(turn)) < SETTLED_PIXELS:
            break
    return matrix, patch


def _blur_matrix(sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * ((_X - _Y) / sigma) ** 2)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


_FINE, _BROAD = _blur_matrix(0.7), _blur_matrix(3.0)


def features(patches: np.ndarray) -> np.ndarray:
    """Patches as unit vectors without their light and noise. The product of two is their likeness, at most 1."""
    detail = (_FINE @ patches @ _FINE.T - _BROAD @ patches @ _BROAD.T) * _WEIGHT
    flat = detail.reshape(*detail.shape[:-2], -1)
    return flat / (np.linalg.norm(flat, axis=-1, keepdims=True) + 1e-3)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    return float(features(first) @ features(second))
