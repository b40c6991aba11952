"""Tell people apart with dlib's face recogniser."""

import threading
from pathlib import Path

import dlib
import numpy as np

from faceward_core.downloads import ModelFile, models_folder
from faceward_core.errors import InputError
from faceward_core.faces.shape import bounding_box

RECOGNISER_FILE = "dlib_face_recognition_resnet_model_v1.dat"
RECOGNISER = ModelFile(
    RECOGNISER_FILE,
    "https://raw.githubusercontent.com/davisking/dlib-models/"
    f"2a61575dd45d818271c085ff8cd747613a48f20d/{RECOGNISER_FILE}.bz2",
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
SAME_PERSON_DISTANCE = 0.6  # the threshold that dlib's model was trained for


class Recogniser:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()  # the network keeps its last picture's features
        try:
            self._network = dlib.face_recognition_model_v1(str(path))
        except RuntimeError as error:
            raise InputError(path, "is not dlib's face recogniser") from error

    def embed(self, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """128 numbers that lie within SAME_PERSON_DISTANCE of each other for one person."""
        shape = dlib.full_object_detection(
            dlib.rectangle(*(round(side) for side in bounding_box(landmarks))),
            [dlib.point(round(x), round(y)) for x, y in landmarks],
        )
        with self._lock:
            return np.array(self._network.compute_face_descriptor(np.ascontiguousarray(picture), shape))


def fetch_recogniser(models: Path | str | None = None) -> Recogniser:
    """From the user's folder, or downloaded from its author."""
    return Recogniser(RECOGNISER.fetch(models))


def find_recogniser(models: Path | str | None = None) -> Recogniser | None:
    """Only from the user's folder: for work that can do without it, such as training."""
    folder = models_folder(models)
    return Recogniser(folder / RECOGNISER_FILE) if folder and (folder / RECOGNISER_FILE).is_file() else None
