"""Find the tracks in a run of frames: a full scan now and then, and a closer look at each known face in between."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faceward_core.faces.detection import (
    SURE,
    Detection,
    FaceFinder,
    candidates,
    confirm,
    find_in_picture,
    same_face,
)
from faceward_core.faces.following import Follower, Frame, advance
from faceward_core.faces.tracks import Track, tracks_of
from faceward_core.media.pixels import resize

SCAN_FRAMES, SCAN_SECONDS = 12, 0.5
# A new face is traced back through this many frames, in case a scan missed it.
HISTORY_FRAMES = 36
# The frames that are kept for that, and those that wait for their scan, each take about this much memory at most.
HELD_BYTES = 200e6
# The mean change of a thumbnail, in levels, that counts as a cut.
CUT_LEVELS = 25.0


@dataclass(frozen=True)
class AddedFace:
    """A face that the user points out. It is followed as far as it can be, and at least to `end`."""

    start: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom at `start`, in pixels of the upright picture."""
    end: float | None = None


class _Chunk(NamedTuple):
    """Frames of one shot, of which the last is scanned."""

    frames: list[Frame]
    after_cut: bool


def track_faces(
    timed_pictures: Iterable[tuple[float, np.ndarray]], finder: FaceFinder, added: Sequence[AddedFace] = ()
) -> list[Track]:
    """Every face's track, in order of first appearance and then from left to right."""
    tracker = _Tracker(finder, added)
    frames = (Frame(number, *pair) for number, pair in enumerate(timed_pictures))
    for chunk, found in _scanned(_chunks(frames), finder):
        if chunk.after_cut:
            tracker.cut(chunk.frames[0].time)
        for frame in chunk.frames:
            tracker.follow(frame)
        tracker.welcome(found)
    tracker.cut(np.inf)
    return sorted(tracker.tracks, key=lambda track: (track.start, track.landmarks[0, :, 0].mean()))


class _Tracker:
    def __init__(self, finder: FaceFinder, added: Sequence[AddedFace]) -> None:
        self.finder, self.added = finder, sorted(added, key=lambda face: face.start)
        self.history: deque[Frame] = deque()
        self.active: list[Follower] = []
        self.recent: list[Follower] = []
        """The active followers, and those whose last frames are still in the history."""
        self.tracks: list[Track] = []

    def cut(self, time: float) -> None:
        self.active = [follower for follower in self.active if time <= follower.until]
        self.history.clear()
        self._close(np.inf)

    def follow(self, frame: Frame) -> None:
        self.history.append(frame)
        if len(self.history) > max(SCAN_FRAMES, min(HISTORY_FRAMES, HELD_BYTES / frame.picture.nbytes)):
            self.history.popleft()
        self.active = advance(self.active, frame)
        while self.added and self.added[0].start <= frame.time + 1e-3:
            self._add(self.added.pop(0), frame)

    def welcome(self, found: Sequence[Detection]) -> None:
        """Start to follow what a scan of the latest frame found, unless it is known or proves to be no face."""
        frame = self.history[-1]
        new = [face for face in found if not self._known(face)]
        for face in confirm(frame.picture, new, self.finder):
            if face.score >= SURE and not self._known(face):
                self._start(Follower(self.finder, frame, face))
        self._close(self.history[0].number)

    def _add(self, added: AddedFace, frame: Frame) -> None:
        given = Detection.from_drawn_box(added.box)
        near = (face for face in confirm(frame.picture, [given], self.finder) if face.score >= SURE)
        self._start(Follower(self.finder, frame, next(near, given), True, added.end or frame.time))

    def _start(self, follower: Follower) -> None:
        # One that was waiting for its face in that place hands it over.
        self.active = [other for other in self.active if not same_face(other.expected, follower.expected)]
        follower.trace_back(list(self.history), self.recent)
        self.active.append(follower)
        self.recent.append(follower)

    def _known(self, face: Detection) -> bool:
        return any(follower.shows(self.history[-1].number, face.landmarks) for follower in self.active)

    def _close(self, oldest: float) -> None:
        for follower in [f for f in self.recent if f not in self.active and f.frames.stop <= oldest]:
            self.recent.remove(follower)
            self.tracks += tracks_of(follower)


def _scanned(chunks: Iterable[_Chunk], finder: FaceFinder) -> Iterator[tuple[_Chunk, list[Detection]]]:
    """Each chunk with what its last picture may show. Scans are the costly part, so other cores run them ahead."""
    cores = os.cpu_count() or 1
    waiting: deque[tuple[_Chunk, Future[list[Detection]]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for chunk in chunks:
            picture = chunk.frames[-1].picture
            waiting.append((chunk, pool.submit(candidates, picture, finder, sideways=True)))
            if len(waiting) > min(cores, HELD_BYTES // (SCAN_FRAMES * picture.nbytes)):
                done, found = waiting.popleft()
                yield done, found.result()
        yield from ((done, found.result()) for done, found in waiting)


def _chunks(frames: Iterable[Frame]) -> Iterator[_Chunk]:
    """A shot's first and last frames are scanned, and every so many between."""
    run: list[Frame] = []
    previous = None
    for frame in frames:
        stride = max(1, frame.picture.shape[0] // 64)
        thumbnail = resize(frame.picture[::stride, ::stride], 16, 16, "bilinear").astype(np.int16)
        if previous is None or np.abs(thumbnail - previous).mean() > CUT_LEVELS:
            if run:
                yield _Chunk(run, False)
            yield _Chunk([frame], True)
            run = []
        else:
            run.append(frame)
            if len(run) == SCAN_FRAMES or frame.time - run[0].time >= SCAN_SECONDS:
                yield _Chunk(run, False)
                run = []
        previous = thumbnail
    if run:
        yield _Chunk(run, False)


def scan(picture: np.ndarray, finder: FaceFinder) -> np.ndarray:
    """The boxes of `find_in_picture`."""
    return np.array([face.box for face in find_in_picture(picture, finder)]).reshape(-1, 4)
