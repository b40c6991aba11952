"""Follow one face from frame to frame: the finder says where it is, and its own pixels say how it moved."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from faceward_core.faces.alignment import map_points
from faceward_core.faces.detection import CLEAR, CloseUp, Detection, FaceFinder, look_twice, same_face
from faceward_core.faces.patches import PATCH, GreyView, likeness, register
from faceward_core.faces.shape import bounding_box, pixel_window
from faceward_core.media.pictures import Picture

# The score that keeps a known face, and the likeness to the last frame at which a measured movement is believed.
STILL_THERE = 0.5
MATCHED = 0.75
# The score of a face that the user vouches for, where the finder does not see it.
GUESSED = 1e-3
# For how many seconds a face that the finder does not see is waited for: if its pixels stay in view, and if not.
MATCHED_WAIT, BLIND_WAIT = 1.5, 0.35
# How far each detection pulls the next view away from the measured movement.
PULL = 0.3
# A face is calm if a sample of its pixels changed by less than this share of their spread.
CALM, GLIMPSE_SIDE = 0.12, 24


class Frame(NamedTuple):
    number: int
    time: float
    picture: Picture


class Sighting(NamedTuple):
    """What one frame showed of a followed face."""

    landmarks: np.ndarray
    """The finder's, or a guess if `score` is 0."""
    score: float
    movement: np.ndarray | None
    """The matrix from the frame before, if it could be measured."""
    likeness: float
    """To the face as it was last seen."""
    patch: np.ndarray


class Follower:
    """A face that the user pointed out is `trusted` without the finder, and held in view `until` that time."""

    def __init__(
        self, finder: FaceFinder, frame: Frame, face: Detection, trusted: bool = False, until: float = -np.inf
    ) -> None:
        self.finder, self.trusted, self.until = finder, trusted, until
        self.expected = face.landmarks
        self.start = frame.number
        self.coasted = False
        self.glimpse: tuple[tuple[slice, slice], np.ndarray] | None = None
        self.seen_at = self.matched_at = frame.time
        close_up = CloseUp.cut(frame.picture, face.landmarks, finder)
        self.template = self._grey(close_up).patch(PATCH.fit(self.expected))
        self.sightings = [_compact(face.landmarks, face.score, None, 1.0, self.template)]

    @property
    def frames(self) -> range:
        return range(self.start, self.start + len(self.sightings))

    def at(self, number: int) -> Sighting:
        return self.sightings[number - self.start]

    def coast(self, frame: Frame) -> bool:
        """Pass over every second frame in which a clear face hardly changed. The next step fills it in."""
        glimpse, self.glimpse = self.glimpse, None
        if glimpse is None or np.abs(frame.picture[glimpse[0]] - glimpse[1]).mean() > CALM * glimpse[1].std():
            return False
        self.sightings.append(self.sightings[-1]._replace(movement=np.eye(3), likeness=1.0))
        self.seen_at, self.matched_at, self.coasted = frame.time, frame.time, True
        return True

    def step(self, frame: Frame, close_up: CloseUp, face: Detection | None) -> bool:
        """Take in the next frame; False once the face is lost."""
        if face and face.score < STILL_THERE:
            face = None
        if face and not self.finder.sees_landmarks:  # only the view would tell its tilt, and that would drift
            face = Detection.from_box(face.box, face.score)
        view, before = self._grey(close_up), PATCH.fit(self.expected)
        after, patch = register(self.template, view, before)
        alike = likeness(self.template, patch)
        if face and alike < MATCHED:  # too fast to measure from where it was
            after, patch = register(self.template, view, PATCH.fit(face.landmarks))
            alike = likeness(self.template, patch)
        movement = np.linalg.inv(after) @ before if alike >= MATCHED else None
        if movement is not None:
            self.expected = map_points(movement, self.expected)
        if face:
            self.expected = self.expected + (1 if movement is None else PULL) * (
                face.landmarks - self.expected
            )
        if self.coasted and movement is not None:
            half, skipped = (np.eye(3) + movement) / 2, self.sightings[-1]
            self.sightings[-1] = skipped._replace(
                landmarks=map_points(half, skipped.landmarks).astype(np.float32), movement=half
            )
            movement = movement @ np.linalg.inv(half)
        self.coasted = False
        if face and face.score >= CLEAR and movement is not None:
            self.glimpse = _glimpse(frame.picture, self.expected)
        held = frame.time <= self.until
        if face or held or movement is not None:
            self.template, self.matched_at = view.patch(PATCH.fit(self.expected)), frame.time
        score = face.score if face else GUESSED * (held or (self.trusted and movement is not None))
        if score:
            self.seen_at = frame.time
        self.sightings.append(
            _compact(face.landmarks if face else self.expected, score, movement, alike, self.template)
        )
        waiting = (
            abs(frame.time - self.seen_at) <= MATCHED_WAIT and abs(frame.time - self.matched_at) <= BLIND_WAIT
        )
        box, (height, width) = bounding_box(self.expected), frame.picture.shape[:2]
        return held or (waiting and box[2] > 0 and box[3] > 0 and box[0] < width and box[1] < height)

    def trace_back(self, history: Sequence[Frame], others: Sequence["Follower"]) -> None:
        """Find the frames before this new face's first in which it was already there."""
        first = self.sightings[0]
        backward = Follower(
            self.finder, history[-1], Detection(np.zeros(4), first.landmarks, first.score), self.trusted
        )
        for frame in reversed(history[:-1]):
            if not advance([backward], frame) or any(
                o.shows(frame.number, backward.expected) for o in others
            ):
                del backward.sightings[history[-1].number - frame.number :]
                break
        # Each measurement is between two frames, and belongs to the later one.
        earlier = backward.sightings[::-1]
        self.sightings = [earlier[0]._replace(movement=None, likeness=1.0)] + [
            own._replace(
                movement=None if before.movement is None else np.linalg.inv(before.movement),
                likeness=before.likeness,
            )
            for before, own in pairwise(earlier)
        ]
        self.start -= len(earlier) - 1

    def shows(self, number: int, landmarks: np.ndarray) -> bool:
        """Whether this follower saw that face in that frame."""
        return (
            number in self.frames
            and self.at(number).score > 0
            and same_face(self.at(number).landmarks, landmarks)
        )

    def _grey(self, close_up: CloseUp) -> GreyView:
        return GreyView.of(close_up.pixels, close_up.matrix, self.finder.close_up)


def _glimpse(picture: Picture, landmarks: np.ndarray) -> tuple[tuple[slice, slice], np.ndarray]:
    """A sparse window on the face, and its pixels."""
    rows, columns = (
        slice(side.start // 2 * 2, side.stop, 1 + (side.stop - side.start) // GLIMPSE_SIDE)
        for side in pixel_window(bounding_box(landmarks), *picture.shape[:2])
    )
    return (rows, columns), picture[rows, columns].astype(np.float32)


def _compact(
    landmarks: np.ndarray, score: float, movement: np.ndarray | None, alike: float, patch: np.ndarray
) -> Sighting:
    return Sighting(landmarks.astype(np.float32), score, movement, alike, patch.astype(np.uint8))


def advance(followers: Sequence[Follower], frame: Frame) -> list[Follower]:
    """Move all on to the frame, and return those that still have a face of their own."""
    coasting = [follower for follower in followers if follower.coast(frame)]
    looking = [follower for follower in followers if follower not in coasting]
    close_ups = [CloseUp.cut(frame.picture, each.expected, each.finder) for each in looking]
    faces = look_twice(frame.picture, close_ups, looking[0].finder) if looking else []
    found = zip(looking, close_ups, faces, strict=True)
    alive = coasting + [
        follower for follower, close_up, face in found if follower.step(frame, close_up, face)
    ]
    # Where one head hides another, the face belongs to the follower that it looks like.
    kept: list[Follower] = []
    for follower in sorted(alive, key=lambda f: (frame.time > f.until, -f.sightings[-1].likeness)):
        if frame.time > follower.until and any(o.shows(frame.number, follower.expected) for o in kept):
            follower.sightings.pop()
        else:
            kept.append(follower)
    return kept
