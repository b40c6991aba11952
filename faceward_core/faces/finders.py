"""Choose a face finder by name; and dlib's HOG finders, which need no download."""

import copy
import functools
import inspect
import threading
from pathlib import Path

import dlib
import numpy as np

from faceward_core.downloads import DownloadError, is_offline, models_folder
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.detection import POSSIBLE, SURE, Detection, FaceFinder, find_in_picture
from faceward_core.faces.shape import shape_in_box
from faceward_core.faces.yunet import YUNET, YunetFinder
from faceward_core.media.pixels import to_grey
from faceward_core.plugins import load_class
from faceward_core.progress import tell

__all__ = ["Detection", "FaceFinder", "find_in_picture", "make_finder"]

PREDICTOR_FILE = "shape_predictor_68_face_landmarks.dat"
DEBIAN_MODELS = Path("/usr/share/dlib")


class BoxFinder(FaceFinder):
    """dlib's HOG detector with the average face placed in its box. Needs no model file."""

    name = "box"
    face_widths = (80, np.inf)
    sees_landmarks = False
    sees_profiles = False

    def __init__(self) -> None:
        self._detector = dlib.get_frontal_face_detector()
        self._own = threading.local()

    def find(self, picture: np.ndarray) -> list[Detection]:
        # HOG's own threshold is a margin of 0. It does as well, and is faster, without colour.
        boxes, margins = self._run(to_grey(picture), POSSIBLE - SURE)
        return [
            Detection(box, self.landmarks(picture, box), min(1.0, SURE + margin))
            for box, margin in zip(boxes, margins, strict=True)
        ]

    def detect(self, picture: np.ndarray, lenient: bool = False) -> np.ndarray:
        """Version 1 morph detectors depend on exactly these boxes."""
        return self._run(picture, -0.4 if lenient else 0.0)[0]

    def landmarks(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        return shape_in_box(box)

    def _run(self, picture: np.ndarray, least_margin: float) -> tuple[np.ndarray, list[float]]:
        if not hasattr(self._own, "detector"):  # a detector keeps the picture that it is working on
            self._own.detector = copy.copy(self._detector)
        found, margins, _ = self._own.detector.run(np.ascontiguousarray(picture), 0, least_margin)
        return np.array([[r.left(), r.top(), r.right(), r.bottom()] for r in found], float).reshape(
            -1, 4
        ), margins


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


def make_finder(name: str = "auto", models: Path | str | None = None, device: str = "cpu") -> FaceFinder:
    """`auto` is YuNet, or HOG where YuNet cannot be had. A name with a dot is the class path of a user's finder."""
    folder = models_folder(models)
    places = [place / PREDICTOR_FILE for place in (folder, DEBIAN_MODELS) if place]
    predictor = next((place for place in places if place.is_file()), None)
    match name:
        case "auto":
            return _best_at_hand(folder, predictor, device, is_offline())
        case "yunet":
            return YunetFinder(YUNET.fetch(folder), device)
        case "box":
            return _hog_finder(None)
        case "dlib" if predictor:
            return _hog_finder(predictor)
        case "dlib":
            raise InputError(
                places[0], "no such file; install libdlib-data, or name its folder with --face-models"
            )
        case "fan":
            return _fan_finder(folder, device)
        case _ if "." in name:
            return _users_finder(name, folder, device)
    raise UsageError(f"unknown finder {name!r}: choose auto, yunet, dlib, fan, box or a class path")


@functools.cache  # so that one run waits for a dead network once, and keeps to one finder
def _best_at_hand(folder: Path | None, predictor: Path | None, device: str, offline: bool) -> FaceFinder:
    try:
        return make_finder("yunet", folder, device)
    except DownloadError as error:
        tell(f"{error}. Using HOG instead, which may miss faces in profile.")
        return _hog_finder(predictor)


@functools.cache
def _hog_finder(predictor: Path | None) -> FaceFinder:
    return DlibFinder(predictor) if predictor else BoxFinder()


def _fan_finder(folder: Path | None, device: str) -> FaceFinder:
    try:
        from faceward_core.faces.fan import FanFinder

        return FanFinder(folder, device)
    except ImportError as error:
        cause = f"needs OpenCV, which did not load ({error}); install libgl1 or opencv-python-headless"
        raise InputError("the fan finder", cause) from error


def _users_finder(class_path: str, folder: Path | None, device: str) -> FaceFinder:
    kind = load_class(class_path, FaceFinder)
    if kind.find is FaceFinder.find:
        raise UsageError(f"{class_path} has no method `find`")
    offered, wanted = {"models": folder, "device": device}, inspect.signature(kind).parameters
    finder = kind(**{key: value for key, value in offered.items() if key in wanted})
    if not {"name"} & (vars(kind).keys() | vars(finder).keys()):  # an inherited name would share a cache
        finder.name = class_path
    return finder
