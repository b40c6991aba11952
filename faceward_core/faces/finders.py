"""Face finders: a detector and 68 landmarks behind one interface."""

import copy
import functools
import os
import threading
from pathlib import Path
from typing import Protocol

import dlib
import numpy as np

from faceward_core.errors import InputError, UsageError
from faceward_core.faces.shape import shape_in_box

PREDICTOR_FILE = "shape_predictor_68_face_landmarks.dat"
DEBIAN_MODELS = Path("/usr/share/dlib")


class FaceFinder(Protocol):
    name: str
    smallest_face: int
    """The width in pixels below which `detect` misses faces."""
    sees_landmarks: bool
    """False if the landmarks are only as good as the box."""
    sees_colour: bool
    """False if `detect` does as well, and faster, on a picture with one channel."""

    def detect(self, picture: np.ndarray, lenient: bool = False) -> np.ndarray:
        """(N, 4) boxes as left, top, right, bottom. `lenient` is for places where a face is expected.

        Several threads may call it at once.
        """

    def landmarks(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(68, 2) points as x, y."""


class BoxFinder:
    """dlib's HOG detector with the average face placed in its box. Needs no model file."""

    name = "box"
    smallest_face = 80
    sees_landmarks = False
    sees_colour = False

    def __init__(self) -> None:
        self._detector = dlib.get_frontal_face_detector()
        self._own = threading.local()

    def detect(self, picture: np.ndarray, lenient: bool = False) -> np.ndarray:
        if not hasattr(self._own, "detector"):  # a detector keeps the picture that it is working on
            self._own.detector = copy.copy(self._detector)
        found, _, _ = self._own.detector.run(np.ascontiguousarray(picture), 0, -0.4 if lenient else 0.0)
        return np.array([[r.left(), r.top(), r.right(), r.bottom()] for r in found], float).reshape(-1, 4)

    def landmarks(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        return shape_in_box(box)


class DlibFinder(BoxFinder):
    """dlib's HOG detector and its 68-point predictor."""

    name = "dlib"
    sees_landmarks = True

    def __init__(self, predictor: Path) -> None:
        super().__init__()
        try:
            self._predictor = dlib.shape_predictor(str(predictor))
        except RuntimeError as error:
            raise InputError(predictor, "is not a dlib landmark predictor") from error

    def landmarks(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        shape = self._predictor(np.ascontiguousarray(picture), dlib.rectangle(*(round(side) for side in box)))
        return np.array([[point.x, point.y] for point in shape.parts()], float)


def models_folder(models: Path | str | None) -> Path | None:
    """The folder of face models that the user named, as an argument or in FACEWARD_FACE_MODELS."""
    named = models or os.environ.get("FACEWARD_FACE_MODELS")
    if named and not Path(named).is_dir():
        raise InputError(named, "no such folder of face models")
    return Path(named) if named else None


def make_finder(name: str = "auto", models: Path | str | None = None, device: str = "cpu") -> FaceFinder:
    folder = models_folder(models)
    places = [place / PREDICTOR_FILE for place in (folder, DEBIAN_MODELS) if place]
    predictor = next((place for place in places if place.is_file()), None)
    if name == "fan":
        from faceward_core.faces.fan import FanFinder

        return FanFinder(folder, device)
    if name not in ("auto", "dlib", "box"):
        raise UsageError(f"unknown finder {name!r}: choose auto, dlib, fan or box")
    if name == "dlib" and predictor is None:
        raise InputError(
            places[0], "no such file; install libdlib-data, or name its folder with --face-models"
        )
    return _hog_finder(None if name == "box" else predictor)


@functools.cache
def _hog_finder(predictor: Path | None) -> FaceFinder:
    return DlibFinder(predictor) if predictor else BoxFinder()
