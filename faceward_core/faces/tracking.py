"""Follow faces through frames: a full scan now and then, and cheap tracking in between."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import dlib
import numpy as np
from scipy.ndimage import gaussian_filter1d

from faceward_core.faces.alignment import resize
from faceward_core.faces.finders import FaceFinder
from faceward_core.faces.shape import bounding_box, overlap

SMALLEST_FACE = 40
MAX_SCAN_PIXELS = 3840 * 2160
SCAN_EVERY = 12
CONFIRM_EVERY = 3
MAX_UNCONFIRMED = 75
# dlib's peak-to-sidelobe ratio: below this its tracker has lost the target.
MIN_CONFIDENCE = 7.0
# The mean change of a thumbnail, in levels, that counts as a cut.
CUT_LEVELS = 25.0


@dataclass(frozen=True)
class Track:
    """One face over consecutive frames."""

    start: int
    landmarks: np.ndarray
    """(frames, 68, 2)"""

    @property
    def frames(self) -> range:
        return range(self.start, self.start + len(self.landmarks))

    @property
    def width(self) -> float:
        return float(np.median(np.ptp(self.landmarks[..., 0], axis=1)))

    def at(self, frame: int) -> np.ndarray:
        return self.landmarks[frame - self.start]

    def smoothed(self) -> "Track":
        return replace(self, landmarks=gaussian_filter1d(self.landmarks, 1.0, axis=0, mode="nearest"))


def scan(picture: np.ndarray, finder: FaceFinder) -> np.ndarray:
    """All faces of SMALLEST_FACE pixels or more."""
    height, width = picture.shape[:2]
    zoom = min(max(1.0, finder.smallest_face / SMALLEST_FACE), (MAX_SCAN_PIXELS / (height * width)) ** 0.5)
    return finder.detect(resize(picture, round(height * zoom), round(width * zoom))) / zoom


def track_faces(pictures: Iterable[np.ndarray], finder: FaceFinder) -> list[Track]:
    """Every face's track, in order of first appearance and then from left to right."""
    followers: list[_Follower] = []
    active: list[_Follower] = []
    for first, chunk, after_cut in _chunks(pictures):
        if after_cut:
            active = []
        for index, picture in enumerate(chunk, first):
            active = [face for face in active if face.follow(index, picture)]
            active = [face for rank, face in enumerate(active) if not face.collides(index, active[:rank])]
        last = first + len(chunk) - 1
        for box in scan(chunk[-1], finder):
            face = _Follower(finder, last, chunk[-1], box)
            if not face.collides(last, active):
                face.trace_back(first, chunk, followers)
                followers.append(face)
                active.append(face)
    tracks = [face.track() for face in followers]
    return sorted(tracks, key=lambda track: (track.start, track.landmarks[0, :, 0].mean()))


def _chunks(pictures: Iterable[np.ndarray]) -> Iterator[tuple[int, list[np.ndarray], bool]]:
    """(first index, frames, follows a cut): runs that end where a scan is due. A shot's first frame is one."""
    chunk: list[np.ndarray] = []
    previous = None
    index = 0
    for index, picture in enumerate(pictures):
        stride = max(1, picture.shape[0] // 64)
        thumbnail = resize(picture[::stride, ::stride], 16, 16).astype(np.int16)
        if previous is None or np.abs(thumbnail - previous).mean() > CUT_LEVELS:
            if chunk:
                yield index - len(chunk), chunk, False
            yield index, [picture], True
            chunk = []
        else:
            chunk.append(picture)
            if len(chunk) == SCAN_EVERY:
                yield index + 1 - len(chunk), chunk, False
                chunk = []
        previous = thumbnail
    if chunk:
        yield index + 1 - len(chunk), chunk, False


class _Follower:
    """The correlation tracker moves the box steadily; the coarser detector corrects it slowly."""

    def __init__(self, finder: FaceFinder, index: int, picture: np.ndarray, box: np.ndarray) -> None:
        self.finder = finder
        self.tracker = dlib.correlation_tracker()
        self._restart(picture, box)
        self.unconfirmed = 0
        self.landmarks = {index: finder.landmarks(picture, box)}

    def follow(self, index: int, picture: np.ndarray) -> bool:
        """Move on to the next frame; False once the face is lost."""
        confident = self.tracker.update(picture) >= MIN_CONFIDENCE
        place = self.tracker.get_position()
        self.box = np.array([place.left(), place.top(), place.right(), place.bottom()]) + self.correction
        self.unconfirmed += 1
        if not confident or self.unconfirmed >= CONFIRM_EVERY:
            found = self._detect_nearby(picture)
            if found is not None:
                self.unconfirmed = 0
                self._correct(picture, found, confident)
            elif not confident or self.unconfirmed > MAX_UNCONFIRMED:
                return False
        self.landmarks[index] = self.finder.landmarks(picture, self.box)
        return True

    def trace_back(self, first: int, chunk: list[np.ndarray], others: Sequence["_Follower"]) -> None:
        """Find the frames, since the last scan, in which this new face was already there."""
        last = first + len(chunk) - 1
        backward = _Follower(self.finder, last, chunk[-1], self.box)
        for index in range(last - 1, first - 1, -1):
            if not backward.follow(index, chunk[index - first]) or backward.collides(index, others):
                break
            self.landmarks[index] = backward.landmarks[index]

    def collides(self, index: int, others: Sequence["_Follower"]) -> bool:
        box = bounding_box(self.landmarks[index])
        seen = (other.landmarks[index] for other in others if index in other.landmarks)
        return any(overlap(box, bounding_box(landmarks)) > 0.4 for landmarks in seen)

    def track(self) -> Track:
        order = sorted(self.landmarks)
        return Track(order[0], np.array([self.landmarks[index] for index in order], np.float32))

    def _restart(self, picture: np.ndarray, box: np.ndarray) -> None:
        self.tracker.start_track(picture, dlib.drectangle(*box))
        self.box, self.correction = box, np.zeros(4)

    def _correct(self, picture: np.ndarray, found: np.ndarray, confident: bool) -> None:
        if confident and overlap(found, self.box) > 0.55:
            self.correction += 0.1 * (found - self.box)
        else:
            self._restart(picture, found)

    def _detect_nearby(self, picture: np.ndarray) -> np.ndarray | None:
        side = max(*(self.box[2:] - self.box[:2]), 8)
        left, top = np.round((self.box[:2] + self.box[2:]) / 2 - side * 0.9).astype(int)
        # Clipped indices repeat the border, so a face at the edge keeps its surroundings.
        stride = max(1, int(side // 250))
        span = np.arange(0, round(side * 1.8), stride)
        region = picture.take(top + span, 0, mode="clip").take(left + span, 1, mode="clip")
        boxes = self.finder.detect(resize(region, 180, 180), lenient=True) * (len(span) * stride / 180)
        near = [box for box in boxes + np.array([left, top] * 2) if overlap(box, self.box) > 0.25]
        return max(near, key=lambda box: overlap(box, self.box), default=None)
