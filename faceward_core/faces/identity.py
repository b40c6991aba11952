"""Tell people apart with dlib's face recogniser, where the user has it."""

from pathlib import Path

import dlib
import numpy as np

from faceward_core.errors import InputError
from faceward_core.faces.finders import models_folder
from faceward_core.faces.shape import bounding_box

RECOGNISER_FILE = "dlib_face_recognition_resnet_model_v1.dat"
SAME_PERSON_DISTANCE = 0.6  # the threshold that dlib's model was trained for


class Recogniser:
    def __init__(self, path: Path) -> None:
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
        return np.array(self._network.compute_face_descriptor(np.ascontiguousarray(picture), shape))


def find_recogniser(models: Path | str | None = None) -> Recogniser | None:
    folder = models_folder(models)
    return Recogniser(folder / RECOGNISER_FILE) if folder and (folder / RECOGNISER_FILE).is_file() else None
