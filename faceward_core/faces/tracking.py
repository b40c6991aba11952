"""Follow faces through frames: a full scan now and then, and cheap tracking in between."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from faceward_core.faces.alignment import resize
from faceward_core.faces.finders import FaceFinder
from faceward_core.faces.following import Follower

SMALLEST_FACE = 40
MAX_SCAN_PIXELS = 3840 * 2160
SCAN_EVERY = 12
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

    @property
    def prominence(self) -> float:
        return self.width * len(self.landmarks)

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
    followers: list[Follower] = []
    active: list[Follower] = []
    for first, chunk, after_cut in _chunks(pictures):
        if after_cut:
            active = []
        for index, picture in enumerate(chunk, first):
            active = [face for face in active if face.follow(index, picture)]
            active = [face for rank, face in enumerate(active) if not face.collides(index, active[:rank])]
        last = first + len(chunk) - 1
        for box in scan(chunk[-1], finder):
            face = Follower(finder, last, chunk[-1], box)
            if not face.collides(last, active):
                face.trace_back(first, chunk, followers)
                followers.append(face)
                active.append(face)
    tracks = [
        Track(
            min(face.landmarks),
            np.array([points for _, points in sorted(face.landmarks.items())], np.float32),
        )
        for face in followers
    ]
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
