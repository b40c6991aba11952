"""Find the tracks in a run of frames: a full scan now and then, and a closer look at each known face in between."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from faceward_core.errors import UsageError
from faceward_core.faces.detection import (
    SURE,
    Detection,
    FaceFinder,
    candidates,
    confirm,
    same_face,
)
from faceward_core.faces.following import GUESSED, Follower, Frame, advance
from faceward_core.faces.tracks import Track, tracks_of
from faceward_core.media.pictures import Picture
from faceward_core.media.pixels import resize

SCAN_FRAMES, SCAN_SECONDS = 12, 0.5
# A new face is traced back through this many frames, in case a scan missed it.
HISTORY_FRAMES = 24
# The frames that are kept for that, and those that wait for their scan, each take about this much memory at most.
HELD_BYTES = 200e6
# The mean change of a thumbnail, in levels, that counts as a cut.
CUT_LEVELS = 25.0
# Summaries and the page round a frame's time.
TIME_ROUNDING = 0.002
SMALLEST_BOX = 8


@dataclass(frozen=True)
class AddedFace:
    """A face that the user points out. It is followed as far as it can be, and at least to `end`."""

    start: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom at `start`, in pixels of the upright picture."""
    end: float | None = None

    def __post_init__(self) -> None:
        left, top, right, bottom = self.box
        if not min(right - left, bottom - top) >= SMALLEST_BOX:
            raise UsageError(
                f"a face's box is left, top, right, bottom, and at least {SMALLEST_BOX} pixels a side"
            )
        if self.end is not None and self.end < self.start:
            raise UsageError("an added face's time ends before it starts")


class _Chunk(NamedTuple):
    """Frames of one shot, of which the last is scanned."""

    frames: list[Frame]
    after_cut: bool


def track_faces(timed_pictures: Iterable[tuple[float, Picture]], finder: FaceFinder) -> list[Track]:
    """Every face's track, in order of first appearance and then from left to right."""
    tracker = _Tracker(finder)
    for chunk, found in _scanned(_chunks(timed_pictures), finder):
        if chunk.after_cut:
            tracker.cut(chunk.frames[0].time)
        for frame in chunk.frames:
            tracker.follow(frame)
        tracker.welcome(found)
    return tracker.finish()


def track_added(
    timed_pictures: Iterable[tuple[float, Picture]], finder: FaceFinder, face: AddedFace
) -> list[Track]:
    """The tracks of one face that the user points out in the last frame that starts by `face.start`."""
    tracker, started = _Tracker(finder), False
    for chunk in _chunks(timed_pictures):
        for frame in chunk.frames:
            if not started and frame.time > face.start + TIME_ROUNDING:
                tracker.add(face)
                started = True
            if chunk.after_cut:
                tracker.cut(frame.time)
            tracker.follow(frame)
        if started and not tracker.active:
            break
    if not started:
        tracker.add(face)
    return tracker.finish()


class _Tracker:
    def __init__(self, finder: FaceFinder) -> None:
        self.finder = finder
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

    def welcome(self, found: Sequence[Detection]) -> None:
        """Start to follow what a scan of the latest frame found, unless it is known or proves to be no face."""
        frame = self.history[-1]
        new = [face for face in found if not self._known(face)]
        for face in confirm(frame.picture, new, self.finder):
            if face.score >= SURE and not self._known(face):
                self._start(Follower(self.finder, frame, face))
        self._close(self.history[0].number)

    def add(self, added: AddedFace) -> None:
        frame, given = self.history[-1], Detection.from_drawn_box(added.box)
        near = (face for face in confirm(frame.picture, [given], self.finder) if face.score >= SURE)
        until = frame.time if added.end is None else added.end
        self._start(Follower(self.finder, frame, next(near, replace(given, score=GUESSED)), True, until))

    def finish(self) -> list[Track]:
        self.cut(np.inf)
        return sorted(self.tracks, key=lambda track: (track.start, track.landmarks[0, :, 0].mean()))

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
    cores = max(1, (os.cpu_count() or 1) - 1)
    waiting: deque[tuple[_Chunk, Future[list[Detection]]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for chunk in chunks:
            picture = chunk.frames[-1].picture
            waiting.append((chunk, pool.submit(candidates, picture, finder, sideways=True)))
            if len(waiting) > min(cores, HELD_BYTES // (SCAN_FRAMES * picture.nbytes)):
                done, found = waiting.popleft()
                yield done, found.result()
        yield from ((done, found.result()) for done, found in waiting)


def _chunks(timed_pictures: Iterable[tuple[float, Picture]]) -> Iterator[_Chunk]:
    """A shot's first and last frames are scanned, and every so many between."""
    run: list[Frame] = []
    previous = None
    for number, (time, picture) in enumerate(timed_pictures):
        frame = Frame(number, time, picture)
        stride = max(1, picture.shape[0] // 64)
        thumbnail = resize(picture[::stride, ::stride], 16, 16, "bilinear").astype(np.int16)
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
