"""What happens to a portrait, morphed or not, on its way to the examiner."""

from collections.abc import Callable

import numpy as np

from faceward_core.media.pixels import (
    Resampling,
    blur,
    rescale,
    resize,
    sharpen,
    through_jpeg,
    to_grey,
    to_uint8,
)
from faceward_core.morph.faces import CROP_SPAN, cut_face, hog_box
from faceward_core.morph.making.cameras import Camera, add_noise, log_uniform, regrade, smooth_field

Chain = Callable[[np.ndarray, np.random.Generator], np.ndarray]
PASSPORT_HEIGHT = 531  # 45 mm at 300 dpi
# The faces of the smallest public morphs are a little wider than this, so none is enlarged.
_EQUAL_FACE, _EQUAL_SIDE = 180, 288
_RESAMPLINGS: tuple[Resampling, ...] = ("box", "bilinear", "bicubic", "lanczos")


def print_and_scan(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A printer's tones, halftone screens and ink spread, then paper grain and a scanner's optics."""
    height, width = pixels.shape[:2]
    gains = np.exp(rng.normal(-0.02, 0.03, 3))
    inked = regrade(pixels, gains, rng.uniform(0.9, 1.3), rng.uniform(0.7, 1.1), rng.uniform(5, 25))
    inked = blur(inked, rng.uniform(0.4, 0.9)).astype(np.float32)
    y, x = np.mgrid[:height, :width].astype(np.float32)
    frequency, depth = 2 * np.pi / rng.uniform(2.2, 4.0), rng.uniform(0, 14)
    for channel, angle in enumerate(np.radians([15, 75, 0]) + rng.uniform(-0.1, 0.1)):
        along, across = np.float32(frequency * np.cos(angle)), np.float32(frequency * np.sin(angle))
        screen = np.cos(along * x + across * y) + np.cos(along * y - across * x)
        tone = inked[..., channel] / 255
        inked[..., channel] += 4 * depth * tone * (1 - tone) * screen
    inked += rng.uniform(1, 4) * smooth_field(rng, pixels.shape, rng.uniform(1.5, 3))[..., None]
    scanned = blur(to_uint8(inked), rng.uniform(0.5, 1.0))
    scanned = resize(rescale(scanned, rng.uniform(0.8, 1.2)), width, height)
    scanned = add_noise(scanned, rng, rng.uniform(0.5, 2.5), rng.uniform(0, 1.5), 1)
    return through_jpeg(sharpen(scanned, 1.2, rng.uniform(0, 1)), int(rng.integers(80, 96)))


def _to_passport(pixels: np.ndarray) -> np.ndarray:
    return rescale(pixels, PASSPORT_HEIGHT / len(pixels), "lanczos")


def equalise(pixels: np.ndarray) -> np.ndarray:
    """One picture size, face width and JPEG quality, so that no file gives its class away."""
    if (box := hog_box(pixels, None)) is not None:
        growth = (_EQUAL_SIDE / _EQUAL_FACE / CROP_SPAN - 1) * (box[2] - box[0]) / 2
        pixels = cut_face(pixels, box + growth * np.array([-1, -1, 1, 1])).pixels
    return through_jpeg(rescale(pixels, _EQUAL_SIDE / len(pixels), "lanczos"), 90)


# Chains for whole portraits, by the names that `mad evaluate` and `morph` take.
CHAINS: dict[str, Chain] = {
    "digital": lambda pixels, rng: pixels,
    "passport": lambda pixels, rng: through_jpeg(_to_passport(pixels), 75),
    "jpeg50": lambda pixels, rng: through_jpeg(pixels, 50),
    "half_size": lambda pixels, rng: through_jpeg(rescale(pixels, 0.5), 85),
    "print_scan": lambda pixels, rng: print_and_scan(_to_passport(pixels), rng),
    "camera": lambda pixels, rng: Camera.random(rng).shoot(pixels, rng),
    "equalised": lambda pixels, rng: equalise(pixels),
    "equalised_print_scan": lambda pixels, rng: print_and_scan(equalise(pixels), rng),
}


def random_chain(pixels: np.ndarray, rng: np.random.Generator, smallest_scale: float) -> np.ndarray:
    """Any mixture of retouching, resizing, printing and compression. It keeps the framing."""
    if rng.random() < 0.2:
        pixels = sharpen(pixels, rng.uniform(0.7, 2.5), rng.uniform(0.3, 1.5))
    if rng.random() < 0.7:
        scale = log_uniform(rng, smallest_scale, 1) if rng.random() < 0.3 else rng.uniform(0.8, 1.25)
        pixels = rescale(pixels, scale, _RESAMPLINGS[rng.integers(len(_RESAMPLINGS))])
    if len(pixels) < 250 and rng.random() < 0.3:
        pixels = rescale(pixels, rng.uniform(1.3, 2))
    if rng.random() < 0.18:
        pixels = print_and_scan(pixels, rng)
    elif rng.random() < 0.12:
        pixels = add_noise(pixels, rng, log_uniform(rng, 1, 5), 0, rng.uniform(1, 1.5))
    if rng.random() < 0.1:
        pixels = np.repeat(to_grey(pixels)[..., None], 3, axis=-1)
    if rng.random() < 0.85:
        pixels = through_jpeg(
            pixels, round(rng.triangular(35, 90, 98)), "4:2:0" if rng.random() < 0.8 else "4:4:4"
        )
    return pixels
