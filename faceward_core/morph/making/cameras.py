"""Simulated cameras, from a studio's to a webcam."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faceward_core.media.pixels import blur, rescale, resize, sharpen, through_jpeg, to_uint8


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(rng: np.random.Generator, shape: tuple[int, ...], cell: float) -> np.ndarray:
    """Random values of about unit deviation that change over `cell` pixels."""
    height, width = shape[:2]
    coarse = rng.standard_normal((max(2, round(height / cell)), max(2, round(width / cell))), np.float32)
    return resize(coarse, width, height)


def add_noise(
    pixels: np.ndarray, rng: np.random.Generator, luma: float, chroma: float, grain: float
) -> np.ndarray:
    """`luma` and `chroma` are deviations in levels, and `grain` is the width of a speck in pixels."""
    noisy = pixels + luma * smooth_field(rng, pixels.shape, grain)[..., None]
    for channel in (0, 2) if chroma else ():
        speckle = chroma * smooth_field(rng, pixels.shape, 2 * grain)
        noisy[..., channel] += speckle
        noisy[..., 1] -= 0.35 * speckle
    return to_uint8(noisy)


def smooth_fine_detail(pixels: np.ndarray, sigma: float, threshold: float) -> np.ndarray:
    """Drop faint detail and keep edges, as phones do. It leaves real skin as smooth as a morph's."""
    base = blur(pixels, sigma).astype(np.float32)
    detail = pixels - base
    energy = detail * detail
    return to_uint8(base + detail * energy / (energy + np.float32(threshold**2)))


def regrade(
    pixels: np.ndarray, gains: np.ndarray, gamma: float, saturation: float, black: float
) -> np.ndarray:
    """White balance and exposure, tone curve, saturation and black level."""
    curves = black + (255 - black) * (np.linspace(0, 1, 256)[:, None] * gains).clip(0, 1) ** gamma
    toned = np.stack([curves[:, c].astype(np.float32)[pixels[..., c]] for c in range(3)], axis=-1)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([[0.299], [0.587], [0.114]])
    return to_uint8(toned @ mixing.astype(np.float32))


@dataclass(frozen=True)
class Camera:
    """A stage whose setting is 0 is left out."""

    gains: np.ndarray
    gamma: float
    saturation: float
    black: float
    defocus: float
    luma_noise: float
    chroma_noise: float
    grain: float
    denoising: float
    sharpening: float
    radius: float
    colour_bleed: bool
    quality: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        def sometimes(chance: float, low: float, high: float) -> float:
            return log_uniform(rng, low, high) if rng.random() < chance else 0.0

        return cls(
            gains=log_uniform(rng, 0.65, 1.3) * np.exp(rng.normal(0, (0.08, 0.04, 0.14))),
            gamma=log_uniform(rng, 0.7, 1.4),
            saturation=log_uniform(rng, 0.55, 1.8),
            black=rng.uniform(-15, 25),
            defocus=sometimes(0.5, 0.35, 1.4),
            luma_noise=sometimes(0.7, 0.7, 6),
            chroma_noise=sometimes(0.45, 0.7, 5),
            grain=rng.uniform(1, 2),
            denoising=sometimes(0.3, 2, 10),
            sharpening=sometimes(0.45, 0.3, 1.8),
            radius=rng.uniform(0.7, 2.0),
            colour_bleed=rng.random() < 0.2,
            quality=round(rng.triangular(35, 90, 98)) if rng.random() < 0.6 else 0,
        )

    def shoot(self, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        pixels = regrade(scene, self.gains, self.gamma, self.saturation, self.black)
        if self.defocus:
            pixels = blur(pixels, self.defocus)
        if self.luma_noise or self.chroma_noise:
            pixels = add_noise(pixels, rng, self.luma_noise, self.chroma_noise, self.grain)
        if self.denoising:
            pixels = smooth_fine_detail(pixels, self.radius, self.denoising)
        if self.sharpening:
            pixels = sharpen(pixels, self.radius, self.sharpening)
        if self.colour_bleed:
            pixels = _bleed_colours(pixels)
        return through_jpeg(pixels, self.quality) if self.quality else pixels


def _bleed_colours(pixels: np.ndarray) -> np.ndarray:
    """Video cameras keep colour at a fraction of the resolution of brightness."""
    coarse = resize(rescale(pixels, 1 / 3), pixels.shape[1], pixels.shape[0], "bilinear")
    detail = (pixels.astype(np.float32) - coarse) @ np.array([0.299, 0.587, 0.114], np.float32)
    return to_uint8(coarse + detail[..., None])
