"""Light a flatly lit studio face from elsewhere, by a rough relief that its landmarks give."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter, shift

from faceward_core.media.pixels import resize
from faceward_core.morph.making.blending import face_width
from faceward_core.morph.making.cameras import smooth_field

_SIDE = 88
# Landmarks whose middle carries a bump, then its height and its spreads across and down, in face widths.
_BUMPS = (
    ([1, 15], 0.55, 0.46, 0.75),  # head
    ([29], 0.07, 0.05, 0.13),  # bridge of the nose
    ([30], 0.08, 0.09, 0.06),  # its tip
    ([37, 38, 40, 41], -0.06, 0.13, 0.08),  # eye sockets
    ([43, 44, 46, 47], -0.06, 0.13, 0.08),
    ([19], 0.025, 0.15, 0.05),  # brows
    ([24], 0.025, 0.15, 0.05),
    ([2, 31, 41], 0.035, 0.11, 0.11),  # cheeks
    ([14, 35, 46], 0.035, 0.11, 0.11),
    ([51, 57], 0.05, 0.16, 0.07),  # lips
    ([8, 8, 57], 0.06, 0.14, 0.07),  # chin
)


@dataclass(frozen=True)
class Lamp:
    """`slant` is the light's direction over the camera's axis, and `hardness` its share of all light."""

    slant: np.ndarray
    hardness: float
    gloss: float
    tint: np.ndarray
    patches: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        strength, cell = rng.uniform(0, 0.12), rng.uniform(6, 30)
        grey, red, blue = (strength * smooth_field(rng, (_SIDE, _SIDE), cell) for _ in range(3))
        return cls(
            slant=rng.normal((0, -0.4), (0.6, 0.55)),
            hardness=rng.uniform(0.1, 0.75),
            gloss=rng.uniform(0, 60) * (rng.random() < 0.5),
            tint=np.exp(rng.normal(0, 0.15, 3)),
            patches=np.exp(np.dstack([grey + 0.3 * red, grey, grey + 0.4 * blue])),
        )

    def shine_on(self, levels: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """`levels` is a square float picture."""
        side = len(levels)
        depth = _relief(landmarks * _SIDE / side)
        down, across = np.gradient(depth)
        norm = np.sqrt(1 + across**2 + down**2)

        def facing(slant: np.ndarray) -> np.ndarray:
            return ((1 - across * slant[0] - down * slant[1]) / norm / np.sqrt(1 + slant @ slant)).clip(0)

        blockers = [
            shift(depth, -height * self.slant[::-1], order=1, mode="nearest") - height for height in (2, 5, 9)
        ]
        lit = gaussian_filter(1 - (np.max(blockers, axis=0) - depth).clip(0, 1), 1.2)
        ambient = np.exp(0.1 * (depth - gaussian_filter(depth, 4)))
        direct = self.hardness * lit * facing(self.slant)
        gain = direct[..., None] + (1 - self.hardness) * ambient[..., None] * self.tint
        gain *= self.patches / gain[20:-20, 20:-20].mean()
        highlight = self.gloss * lit * facing(self.slant / 2) ** 30 * (depth > 0.5 * depth.max())
        *gains, glow = (
            resize(plane.astype(np.float32), side, side) for plane in (*gain.transpose(2, 0, 1), highlight)
        )
        return levels * np.dstack(gains) + glow[..., None] * (levels / 160)


def _relief(landmarks: np.ndarray) -> np.ndarray:
    """Height towards the camera, in pixels."""
    unit, places = face_width(landmarks), np.arange(_SIDE)
    depth = np.zeros((_SIDE, _SIDE))
    for points, height, *spreads in _BUMPS:
        across, down = np.exp(
            -np.square((places[:, None] - landmarks[points].mean(axis=0)) / spreads / unit)
        ).T
        depth += height * unit * np.outer(down, across)
    return depth
