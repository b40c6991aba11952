"""Turn a few studio portraits into many sitters: other shapes, poses, light, glasses and walls."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import binary_propagation, grey_opening
from scipy.spatial.distance import cdist

from faceward_core.faces.shape import AVERAGE_SHAPE, pixel_window
from faceward_core.media.pixels import blur, rescale, resize, to_uint8
from faceward_core.morph.making.blending import face_width, splice_mask
from faceward_core.morph.making.cameras import smooth_field
from faceward_core.morph.making.lighting import Lamp
from faceward_core.morph.making.warping import Portrait, resized, warp

# The index of each landmark's counterpart on the other side of the face.
_MIRRORED = cdist(AVERAGE_SHAPE * (-1, 1) + (1, 0), AVERAGE_SHAPE).argmin(axis=1)
_EYES = (slice(36, 42), slice(42, 48))
_PARTS = (slice(36, 48), slice(28, 36), slice(48, 68))  # eyes, nose, mouth


@dataclass(frozen=True)
class Scene:
    """What the people who sit for one morph share.

    Nearly every oddity is shared. One that each sitter drew alone would average out in the morph, and a
    network would learn that whatever looks unlike the studio is bona fide.

    `relief` multiplies wrinkles, pores and small shadows. `build` seeds the shape of face and expression;
    without it, the sitters stay as they were photographed.
    """

    side: int
    build: int | None
    relief: float
    lamp: Lamp | None
    wall: np.ndarray | None
    glasses_chance: float

    @classmethod
    def random(cls, rng: np.random.Generator, side: int) -> Self:
        return cls(
            side=side,
            build=int(rng.integers(2**63)),
            relief=np.exp(rng.normal(0.1, 0.28)),
            lamp=Lamp.random(rng) if rng.random() < 0.75 else None,
            wall=rng.uniform(10, 220) * np.exp(rng.normal(0, 0.3, 3)) if rng.random() < 0.65 else None,
            glasses_chance=0.65 if rng.random() < 0.2 else 0.0,
        )

    @classmethod
    def plain(cls, side: int) -> Self:
        return cls(side, build=None, relief=1, lamp=None, wall=None, glasses_chance=0)

    def pose(self, portrait: Portrait, rng: np.random.Generator) -> Portrait:
        """`portrait` is square, with the face in its middle."""
        if rng.random() < 0.5:
            portrait = _mirror(portrait)
        if self.build is None:
            return resized(portrait, self.side)
        shared = np.random.default_rng(self.build)
        if shared.random() < 0.85:
            shape = _reshape(_reshape(portrait.landmarks, shared, shared.uniform(0.3, 1.2)), rng, 0.3)
            portrait = warp(portrait, shape, "spline")
        portrait = resized(portrait, self.side)
        pixels = portrait.pixels
        base = blur(pixels, self.side * shared.uniform(0.008, 0.04)).astype(np.float32)
        levels = base + np.float32(self.relief) * (pixels - base)
        if shared.random() < 0.5:
            _change_catchlights(levels, portrait.landmarks, shared)
        if self.lamp:
            levels = self.lamp.shine_on(levels, portrait.landmarks)
        if self.wall is not None:
            clutter = 1 + shared.uniform(0, 0.3) * smooth_field(shared, pixels.shape, shared.uniform(15, 150))
            levels += _wall_mask(portrait) * (clutter[..., None] * self.wall.astype(np.float32) - levels)
        if rng.random() < self.glasses_chance:
            _add_glasses(levels, portrait.landmarks, rng)
        return Portrait(to_uint8(levels * rng.uniform(0.88, 1.05)), portrait.landmarks)


def _reshape(landmarks: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    unit, centre = face_width(landmarks), landmarks.mean(axis=0)
    points = (landmarks - centre) / unit
    for part in _PARTS:
        middle = points[part].mean(axis=0)
        points[part] = middle + (points[part] - middle) * np.exp(
            rng.normal(0, strength * np.array([0.05, 0.11]))
        )
    points[17:27, 1] += rng.normal(0, 0.012 * strength)
    waves = np.sin(points @ rng.normal(0, 3.5, (2, 4)) + rng.uniform(0, 7, 4))
    points += waves @ rng.normal(0, 0.009 * strength, (4, 2))
    # The middle of a face is nearest to the camera, so it moves most when the head turns.
    nearness = np.exp(-np.square(points).sum(axis=1, keepdims=True) / 0.12)
    points += nearness * rng.normal(0, 0.025 * strength, 2)
    angle = rng.normal(0, 0.045 * strength)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return centre + unit * (points * np.exp(rng.normal(0, 0.03 * strength, 2))) @ turn


def _change_catchlights(levels: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> None:
    """One studio puts the same reflection in every eye, and its blurring would give away only its morphs."""
    unit = face_width(landmarks)
    offset, size, glint = rng.normal(0, 0.008, 2), rng.uniform(0.003, 0.008), rng.uniform(-150, 220)
    for eye in _EYES:
        middle = landmarks[eye].mean(axis=0)
        window = pixel_window(np.r_[middle - 0.07 * unit, middle + 0.07 * unit], *levels.shape[:2])
        places = (np.moveaxis(np.mgrid[window][::-1], 0, -1) - middle) / unit
        patch, speck = levels[window], round(0.028 * unit) | 1
        iris = np.exp(-((np.square(places).sum(axis=-1, keepdims=True) / 0.04**2) ** 2))
        patch += iris * (grey_opening(patch, (speck, speck, 1)) - patch)
        patch += max(0, glint) * np.exp(-np.square((places - offset) / size).sum(axis=-1, keepdims=True))


def _mirror(portrait: Portrait) -> Portrait:
    landmarks = portrait.landmarks[_MIRRORED] * (-1, 1) + (portrait.pixels.shape[1] - 1, 0)
    return Portrait(portrait.pixels[:, ::-1], landmarks)


def _wall_mask(portrait: Portrait) -> np.ndarray:
    """What has the colour of the left and right edges, touches them, and is not face."""
    small = rescale(portrait.pixels, 1 / 3).astype(np.float32)
    edges = np.zeros(small.shape[:2], bool)
    edges[:, [0, -1]] = True
    alike = np.abs(small - np.median(small[edges], axis=0)).max(axis=-1) < 22
    wall = binary_propagation(edges & alike, mask=alike).astype(np.uint8) * 255
    side = len(portrait.pixels)
    soft = blur(resize(wall, side, side, "bilinear"), 1.0)[..., None] / np.float32(255)
    return soft * (1 - splice_mask(portrait, 1.0, 0.2, 0.01))


def _add_glasses(levels: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> None:
    """Rims and reflections look like the ghosts of a second face, unless the network has met them."""
    left, right = (landmarks[eye].mean(axis=0) for eye in _EYES)
    unit, (middle, height) = float(np.linalg.norm(right - left)), (left + right) / 2
    rows = slice(max(0, round(height - 0.6 * unit)), round(height + 0.7 * unit))
    band = levels[rows]
    y, x = np.indices(band.shape[:2])
    y = (y + rows.start - height - (x - middle) * (right - left)[1] / unit) / unit - rng.uniform(0.02, 0.12)
    x = np.abs(x - middle) / unit
    half_width, half_height, squareness = rng.uniform((0.36, 0.2, 2), (0.44, 0.36, 4))
    radius = np.abs((x - 0.53) / half_width) ** squareness + np.abs(y / half_height) ** squareness
    radius **= 1 / squareness
    on_bar = (np.abs(x - 0.53) > half_width) & (x < 1.15)
    distance = np.minimum(np.abs(radius - 1) * half_height, np.where(on_bar, np.abs(y + 0.08), 1))
    glare = rng.uniform(0, 45) * (smooth_field(rng, band.shape, unit / 4) - 0.5).clip(0)
    band += (radius < 1)[..., None] * (glare[..., None] - rng.uniform(0, 0.12) * band)
    rim = rng.uniform(0.5, 1) * ((rng.uniform(0.006, 0.04) - distance) * unit + 0.5).clip(0, 1)[..., None]
    band += rim * (rng.uniform(10, 150) * rng.uniform(0.8, 1.2, 3) - band)
