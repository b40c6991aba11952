"""A morph system of your own for the tables. It need not use PyTorch."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from faceward_core.morph.faces import Face


class Smoothness:
    def __init__(self, steps: int = 3) -> None:
        self.steps, self.model = steps, LogisticRegression()

    def fit(self, faces: Sequence[Face], is_morph: np.ndarray) -> None:
        self.model.fit(self.features(faces), is_morph)

    def score(self, faces: Sequence[Face]) -> np.ndarray:
        """One number a face, higher for a morph."""
        return self.model.decision_function(self.features(faces))

    def features(self, faces: Sequence[Face]) -> list[list[float]]:
        return [
            [np.log1p(np.diff(face.grey * 1.0, n + 1).std()) for n in range(self.steps)] for face in faces
        ]
