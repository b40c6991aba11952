"""Follow faces through frames: a full scan now and then, and cheap tracking in between."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from faceward_core.faces.finders import FaceFinder
from faceward_core.faces.following import Follower
from faceward_core.media.pixels import rescale, resize, to_grey

SMALLEST_FACE = 40
MAX_SCAN_PIXELS = 3840 * 2160
SCAN_EVERY = 12
# The frames that wait for their scan, while other cores work on it, take at most about this much memory.
WAITING_BYTES = 300e6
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
    zoom = min(max(1.0, finder.face_widths[0] / SMALLEST_FACE), (MAX_SCAN_PIXELS / (height * width)) ** 0.5)
    seen = picture if finder.sees_profiles else to_grey(picture)
    return finder.detect(rescale(seen, zoom, "bilinear")) / zoom


def track_faces(pictures: Iterable[np.ndarray], finder: FaceFinder) -> list[Track]:
    """Every face's track, in order of first appearance and then from left to right."""
    followers: list[Follower] = []
    active: list[Follower] = []
    for (first, chunk, after_cut), boxes in _scanned(_chunks(pictures), finder):
        if after_cut:
            active = []
        for index, picture in enumerate(chunk, first):
            active = [face for face in active if face.follow(index, picture)]
            active = [face for rank, face in enumerate(active) if not face.collides(index, active[:rank])]
        last = first + len(chunk) - 1
        for box in boxes:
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


class _Chunk(NamedTuple):
    first: int
    pictures: list[np.ndarray]
    after_cut: bool


def _scanned(chunks: Iterable[_Chunk], finder: FaceFinder) -> Iterator[tuple[_Chunk, np.ndarray]]:
    """Each chunk with the boxes in its last picture. Scans are the costly part, so they run ahead on all cores."""
    cores = torch.get_num_threads()
    waiting: deque[tuple[_Chunk, Future[np.ndarray]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for chunk in chunks:
            waiting.append((chunk, pool.submit(scan, chunk.pictures[-1], finder)))
            if len(waiting) > min(cores, WAITING_BYTES // (SCAN_EVERY * chunk.pictures[0].nbytes)):
                done, boxes = waiting.popleft()
                yield done, boxes.result()
        yield from ((done, boxes.result()) for done, boxes in waiting)


def _chunks(pictures: Iterable[np.ndarray]) -> Iterator[_Chunk]:
    """Runs of frames that end where a scan is due. A shot's first frame is one."""
    chunk: list[np.ndarray] = []
    previous = None
    index = 0
    for index, picture in enumerate(pictures):
        stride = max(1, picture.shape[0] // 64)
        thumbnail = resize(picture[::stride, ::stride], 16, 16, "bilinear").astype(np.int16)
        if previous is None or np.abs(thumbnail - previous).mean() > CUT_LEVELS:
            if chunk:
                yield _Chunk(index - len(chunk), chunk, False)
            yield _Chunk(index, [picture], True)
            chunk = []
        else:
            chunk.append(picture)
            if len(chunk) == SCAN_EVERY:
                yield _Chunk(index + 1 - len(chunk), chunk, False)
                chunk = []
        previous = thumbnail
    if chunk:
        yield _Chunk(index + 1 - len(chunk), chunk, False)
