"""Follow one face from frame to frame.

Template matching moves the box steadily, and the coarser detector corrects it slowly. dlib's own
correlation tracker swings by 4% of the width on a still face, which would shake every crop.
"""

from collections.abc import Sequence

import numpy as np
from skimage.feature import match_template

from faceward_core.faces.alignment import cut_crop
from faceward_core.faces.finders import FaceFinder
from faceward_core.faces.shape import bounding_box, overlap

CONFIRM_EVERY = 3
# How long a face that the detector does not see, such as one turned aside, is still followed.
MAX_UNCONFIRMED = 150
MIN_CORRELATION = 0.7
# Where the box is all there is, it is not moved for a difference within the detector's own steps.
CLOSE_ENOUGH = 0.7
# A face is matched at this width, inside a square twice as wide.
MATCH_WIDTH = 40


class Follower:
    def __init__(self, finder: FaceFinder, index: int, picture: np.ndarray, box: np.ndarray) -> None:
        self.finder = finder
        self.box = box
        self.unconfirmed = 0
        self.landmarks: dict[int, np.ndarray] = {}
        self._settle(picture)
        self._record(index, picture)

    def follow(self, index: int, picture: np.ndarray) -> bool:
        """Move on to the next frame; False once the face is lost."""
        matched = self._match(picture)
        self.unconfirmed += 1
        if not matched or self.unconfirmed >= CONFIRM_EVERY:
            found = self._detect_nearby(picture)
            if found is not None:
                self.unconfirmed = 0
                agrees = matched and overlap(found, self.box) > 0.55
                if not agrees:
                    self.box = found
                    self._settle(picture)
                elif self.finder.sees_landmarks or overlap(found, self.box) < CLOSE_ENOUGH:
                    self.box = self.box + 0.1 * (found - self.box)
            elif not matched or self.unconfirmed > MAX_UNCONFIRMED:
                return False
        self._record(index, picture)
        return True

    def trace_back(self, first: int, chunk: list[np.ndarray], others: Sequence["Follower"]) -> None:
        """Find the frames, since the last scan, in which this new face was already there."""
        last = first + len(chunk) - 1
        backward = Follower(self.finder, last, chunk[-1], self.box)
        for index in range(last - 1, first - 1, -1):
            if not backward.follow(index, chunk[index - first]) or backward.collides(index, others):
                break
            self.landmarks[index] = backward.landmarks[index]

    def collides(self, index: int, others: Sequence["Follower"]) -> bool:
        box = bounding_box(self.landmarks[index])
        seen = (other.landmarks[index] for other in others if index in other.landmarks)
        return any(overlap(box, bounding_box(landmarks)) > 0.4 for landmarks in seen)

    def _settle(self, picture: np.ndarray) -> None:
        """HOG's boxes come in steps of a fifth of their size. The mean over several zooms is much finer."""
        if not self.finder.sees_landmarks:
            found = (self._detect_nearby(picture, width) for width in range(88, 128, 2))
            self.box = np.mean([self.box, *(box for box in found if box is not None)], 0)

    def _record(self, index: int, picture: np.ndarray) -> None:
        self.landmarks[index] = self.finder.landmarks(picture, self.box)
        self.template = self._view(picture, MATCH_WIDTH, MATCH_WIDTH)[0].mean(2)

    def _view(self, picture: np.ndarray, face_width: int, size: int) -> tuple[np.ndarray, float]:
        """A square centred on the box, in which the box is `face_width` wide, and its scale."""
        scale = face_width / max(*(self.box[2:] - self.box[:2]), 8)
        x, y = (size - 1) / 2 - scale * (self.box[:2] + self.box[2:]) / 2
        matrix = np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])
        return cut_crop(picture, matrix, size).permute(1, 2, 0).numpy(), scale

    def _match(self, picture: np.ndarray) -> bool:
        view, scale = self._view(picture, MATCH_WIDTH, 2 * MATCH_WIDTH)
        scores = match_template(view.mean(2), self.template)
        row, column = np.add(np.unravel_index(scores[1:-1, 1:-1].argmax(), np.subtract(scores.shape, 2)), 1)
        if scores[row, column] < MIN_CORRELATION:
            return False
        x = column + _peak_offset(*scores[row, column - 1 : column + 2])
        y = row + _peak_offset(*scores[row - 1 : row + 2, column])
        self.box = self.box + (np.array([x, y, x, y]) - MATCH_WIDTH / 2) / scale
        centre = (self.box[:2] + self.box[2:]) / 2
        return bool((centre >= 0).all() and (centre < picture.shape[1::-1]).all())

    def _detect_nearby(self, picture: np.ndarray, face_width: int = 100) -> np.ndarray | None:
        size = 180
        view, scale = self._view(picture, face_width, size)
        centre = np.tile((self.box[:2] + self.box[2:]) / 2, 2)
        boxes = (self.finder.detect(view, lenient=True) - (size - 1) / 2) / scale + centre
        near = [box for box in boxes if overlap(box, self.box) > 0.25]
        return max(near, key=lambda box: overlap(box, self.box), default=None)


def _peak_offset(before: float, peak: float, after: float) -> float:
    """Where the parabola through three neighbouring scores has its top."""
    return float(np.clip((after - before) / max(2 * (2 * peak - before - after), 1e-9), -1, 1))
