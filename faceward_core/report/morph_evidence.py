"""The pictures of a case: the whole photo, where the evidence lies, and spectrum and texture beside genuine ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib import colormaps
from scipy.ndimage import gaussian_filter
from skimage.segmentation import find_boundaries

from faceward_core.media.pixels import encode_jpeg, rescale, resize, to_grey, to_uint8, with_boxes
from faceward_core.morph.faces import Face
from faceward_core.morph.pages import Placed
from faceward_core.morph.systems.default import DefaultSystem
from faceward_core.morph.systems.differential import default_system_in
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import log_spectrum
from faceward_core.report.page import data_uri

_SIDE, _MAP_SIDE, _WHOLE_SIDE = 224, 400, 640
# All scales are fixed, so that the pictures of two photos can be compared.
MAP_LEVELS = {2.0: ("weak", (255, 224, 70)), 6.0: ("clear", (255, 130, 20)), 12.0: ("strong", (205, 0, 30))}
"""From which logit of the local branch a place gets which name and colour."""
_DECIBELS = (-15, 45)
_FULL_TEXTURE = 6.0


@dataclass(frozen=True)
class Comparison:
    """Like all pictures here, these are data URIs."""

    title: str
    face: str
    spectrum: str
    texture: str


@dataclass(frozen=True)
class Evidence:
    """The first of the `comparisons` is the judged face. Only some systems can tell where their evidence lies."""

    whole: str
    map: str | None
    comparisons: list[Comparison]


def evidence_for(
    system: System, placed: Placed, capture: Placed | None, references: Sequence[Face]
) -> Evidence:
    face = placed.face
    comparisons = [_comparison("This photo", face, face.width)]
    if capture:
        comparisons.append(_comparison("Live capture", capture.face, face.width))
    comparisons += [_comparison("Genuine reference", one, face.width) for one in references]
    drawn = _uri(_map(mapper, face)) if (mapper := default_system_in(system)) else None
    return Evidence(_uri(_whole(placed)), drawn, comparisons[:3])


def _uri(pixels: np.ndarray) -> str:
    return data_uri(encode_jpeg(pixels, 85), "image/jpeg")


def _comparison(title: str, face: Face, widest: float) -> Comparison:
    """A larger face is brought to the judged one's size. Enlarging a smaller one would fake a loss of detail."""
    if face.width > widest:
        zoom = widest / face.width
        face = replace(face, pixels=rescale(face.pixels, zoom, "lanczos"), box=face.box * zoom)
    pictures = (face.at_size(_SIDE), _spectrum(face, face.width / widest), _texture(face))
    return Comparison(f"{title}, {face.width:.0f} pixels", *map(_uri, pictures))


def _whole(placed: Placed) -> np.ndarray:
    zoom = min(1, _WHOLE_SIDE / max(placed.picture.shape))
    return with_boxes(rescale(placed.picture, zoom), [((placed.face.box * zoom).tolist(), "", "#0969da")])


def _map(system: DefaultSystem, face: Face) -> np.ndarray:
    """Outlined steps, which survive a grey printer and leave the face readable beneath."""
    levels = np.digitize(resize(system.evidence_map(face), _MAP_SIDE, _MAP_SIDE), list(MAP_LEVELS))
    colours = np.array([(0, 0, 0), *(colour for _, colour in MAP_LEVELS.values())])[levels]
    opacity = np.where(find_boundaries(levels), 1.0, 0.3 * (levels > 0))[..., None]
    return to_uint8((1 - opacity) * to_grey(face.at_size(_MAP_SIDE))[..., None] + opacity * colours)


def _coloured(values: np.ndarray, colours: str) -> np.ndarray:
    return colormaps[colours](values.clip(0, 1))[..., :3] * 255


def _spectrum(face: Face, share: float) -> np.ndarray:
    """For a face with this share of the judged one's width, on that one's axes and at its brightness."""
    grey = to_grey(face.pixels)
    # Without a taper, the crop's edges draw a bright cross.
    taper = np.outer(*(np.hanning(side) for side in grey.shape)) / 0.375
    margin = int(_SIDE * max(0, 1 - share) / 2)
    side = _SIDE - 2 * margin
    decibels = resize(log_spectrum((grey - grey.mean()) * taper / share), side, side)
    picture = to_uint8(_coloured((decibels - _DECIBELS[0]) / np.ptp(_DECIBELS), "magma"))
    return np.pad(picture, ((margin,), (margin,), (0,)), constant_values=200)


def _texture(face: Face) -> np.ndarray:
    grey = face.grey.astype(np.float32)
    strength = gaussian_filter(np.abs(grey - gaussian_filter(grey, 1.2)), 1.5)
    return to_uint8(_coloured(np.sqrt(strength / _FULL_TEXTURE), "viridis"))
