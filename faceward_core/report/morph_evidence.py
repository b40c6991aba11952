"""The pictures that `detect` shows for a photo: heat map, spectrum and texture."""

import numpy as np
from matplotlib import colormaps
from scipy.ndimage import gaussian_filter

from faceward_core.media.pixels import blur, encode_jpeg, resize, to_grey, to_uint8
from faceward_core.morph.faces import Face
from faceward_core.morph.systems.default import DefaultSystem
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import log_spectrum
from faceward_core.report.page import data_uri

_SIDE = 256
# All scales are fixed, so that the pictures of two photos can be compared.
_FULL_HEAT = 5.0
_DECIBELS = (-15, 45)
_FULL_TEXTURE = 6.0
_OCCLUSIONS = 5


def evidence_pictures(system: System, face: Face) -> list[tuple[str, str]]:
    """(caption, data URI)"""
    pictures = {
        "Face": face.at_size(_SIDE),
        "Heat map": _heat(system, face),
        "Spectrum": _spectrum(face),
        "Texture": _texture(face),
    }
    return [(name, data_uri(encode_jpeg(pixels, 88), "image/jpeg")) for name, pixels in pictures.items()]


def _coloured(values: np.ndarray, colours: str) -> np.ndarray:
    return colormaps[colours](values.clip(0, 1))[..., :3] * 255


def _heat(system: System, face: Face) -> np.ndarray:
    heat = (
        system.heat_map(face) / _FULL_HEAT
        if isinstance(system, DefaultSystem)
        else _by_occlusion(system, face)
    )
    heat = resize(heat.astype(np.float32), _SIDE, _SIDE).clip(-1, 1)
    opacity = 0.75 * np.abs(heat)[..., None]
    grey = to_grey(face.at_size(_SIDE))[..., None]
    return to_uint8((1 - opacity) * grey + opacity * _coloured(heat / 2 + 0.5, "bwr"))


def _by_occlusion(system: System, face: Face) -> np.ndarray:
    """For a system without a map of its own: how far the score falls when each square is blurred away."""
    blurred = blur(face.pixels, len(face.pixels) / 30)
    edges = np.linspace(0, len(blurred), _OCCLUSIONS + 1).astype(int)
    faces = [face]
    for row, column in np.ndindex(_OCCLUSIONS, _OCCLUSIONS):
        pixels, square = (
            face.pixels.copy(),
            np.s_[edges[row] : edges[row + 1], edges[column] : edges[column + 1]],
        )
        pixels[square] = blurred[square]
        faces.append(Face(pixels, face.box, face.encoding))
    whole, *occluded = system.score(faces)
    falls = whole - np.reshape(occluded, (_OCCLUSIONS, _OCCLUSIONS))
    # Blur shifts the score wherever it is put; what matters is how the squares differ.
    falls -= np.median(falls)
    return falls / (np.abs(falls).max() + 1e-9)


def _spectrum(face: Face) -> np.ndarray:
    grey = to_grey(face.pixels)
    # Without a taper, the crop's edges draw a bright cross.
    taper = np.outer(*(np.hanning(side) for side in grey.shape)) / 0.375
    decibels = resize(log_spectrum((grey - grey.mean()) * taper), _SIDE, _SIDE)
    return to_uint8(_coloured((decibels - _DECIBELS[0]) / np.ptp(_DECIBELS), "magma"))


def _texture(face: Face) -> np.ndarray:
    grey = face.grey.astype(np.float32)
    strength = gaussian_filter(np.abs(grey - gaussian_filter(grey, 1.2)), 1.5)
    return to_uint8(_coloured(np.sqrt(strength / _FULL_TEXTURE), "viridis"))
