"""Bring every photo into one passport frame, with landmarks that are good enough to morph by."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from skimage.registration import optical_flow_tvl1

from faceward_core.errors import InputError
from faceward_core.faces.alignment import fit_similarity, map_points
from faceward_core.media.photos import read_photo
from faceward_core.media.pixels import rescale
from faceward_core.morph.faces import cached_box
from faceward_core.morph.making.warping import Portrait, structure, warp, warp_affine
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample, each_usable
from faceward_core.progress import steps
from faceward_core.threads import side_by_side

WIDTH, HEIGHT = 450, 600
# The middles of the eyes and the mouth. They make the finder's box about 250 pixels wide.
_ANCHORS = np.array([[173, 270], [276, 270], [224.5, 380]])
_FEATURES = (slice(36, 42), slice(42, 48), slice(48, 68))
# The square that training examples are made from, and its side in widths of the finder's box.
_HEAD_CORNER, _HEAD_SIDE = np.array([50, 136]), 350
HEAD_SPAN = 1.4
_FLOW_SIDE = 140


def read_framed(
    samples: Iterable[Sample], reader: FaceReader
) -> tuple[dict[Sample, Portrait], list[InputError]]:
    """The photos that show one face, and what is wrong with the others."""

    finder, outliner = reader.finder, reader.outliner

    def read(sample: Sample) -> Portrait:
        photo = read_photo(sample.path)
        box, _ = cached_box(photo, sample.path, finder)
        return frame(Portrait(photo, outliner.landmarks(photo, box)))

    framed, faults = each_usable(samples, read)
    if not outliner.sees_landmarks and framed:
        framed = dict(zip(framed, refine_by_flow(list(framed.values())), strict=True))
    return framed, faults


def frame(portrait: Portrait) -> Portrait:
    scale = float(np.hypot(*_fit(portrait.landmarks)[0, :2]))
    if scale < 0.9:
        landmarks = (portrait.landmarks + 0.5) * scale - 0.5
        portrait = Portrait(rescale(portrait.pixels, scale, "lanczos"), landmarks)
    return warp_affine(portrait, _fit(portrait.landmarks)[:2], WIDTH, HEIGHT)


def head(framed: Portrait) -> Portrait:
    left, top = _HEAD_CORNER
    pixels = framed.pixels[top : top + _HEAD_SIDE, left : left + _HEAD_SIDE]
    return Portrait(pixels.copy(), framed.landmarks - _HEAD_CORNER)


def _fit(landmarks: np.ndarray) -> np.ndarray:
    return fit_similarity(np.array([landmarks[feature].mean(axis=0) for feature in _FEATURES]), _ANCHORS)


def refine_by_flow(framed: Sequence[Portrait], rounds: int = 2) -> list[Portrait]:
    """Fit average-shape landmarks to each face, for machines that have no landmark predictor.

    The points follow the optical flow from the set's mean face. They need not sit on the eyes' corners:
    a morph only needs them to sit on the same spots in every face.
    """
    portraits = list(framed)
    shape = np.mean([portrait.landmarks for portrait in portraits], axis=0)
    zoom = _FLOW_SIDE / _HEAD_SIDE
    small = np.array([[zoom, 0, -zoom * _HEAD_CORNER[0]], [0, zoom, -zoom * _HEAD_CORNER[1]]])
    places = map_points(small, shape).T[::-1]

    def fitted(mean_face: np.ndarray, portrait: Portrait) -> Portrait:
        flow = optical_flow_tvl1(mean_face, _structure(portrait), attachment=3, num_warp=4, num_iter=8)
        shifts = [
            map_coordinates(gaussian_filter(part, 1.5), places, order=1, mode="nearest") for part in flow
        ]
        return Portrait(portrait.pixels, shape + np.transpose(shifts[::-1]) / zoom)

    for _ in range(rounds):
        mean_face = np.mean([_structure(warp(portrait, shape, "spline")) for portrait in portraits], axis=0)
        with side_by_side(partial(fitted, mean_face), framed) as results:
            portraits = list(steps(results, "Fitting landmarks", len(framed)))
    return portraits


def _structure(framed: Portrait) -> np.ndarray:
    return structure(head(framed).pixels, _FLOW_SIDE)
