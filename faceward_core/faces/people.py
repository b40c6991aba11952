"""Group a video's tracks into people, and find the person of a photo among them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from faceward_core.downloads import DownloadError
from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing, cut_view, map_points
from faceward_core.faces.detection import FaceFinder, find_in_picture
from faceward_core.faces.footage import Footage
from faceward_core.faces.identity import SAME_PERSON_DISTANCE, Recogniser, fetch_recogniser
from faceward_core.faces.patches import PATCH, features
from faceward_core.faces.tracks import Track
from faceward_core.media.photos import read_photo
from faceward_core.media.video import read_frames
from faceward_core.progress import steps

HEADSHOT = Framing(160, 0.55)
# The recogniser takes a tenth of a second, so a track gets one headshot for so many frames, and few in all.
FRAMES_PER_HEADSHOT, MOST_HEADSHOTS = 50, 3
# Stricter than the recogniser's own threshold: to list a person twice hides nobody, but to merge two does.
GROUPING_DISTANCE = 0.55
# Without the recogniser, only a shot that comes back is known again. No two studio portraits were this alike.
SAME_SHOT_LIKENESS = 0.92
# Tracks that share more frames than a dissolve does show different people.
SHARED_FRAMES = 12


@dataclass(frozen=True)
class Headshot:
    pixels: np.ndarray
    landmarks: np.ndarray


class Cast:
    """Who is in the footage. The video is read again, and the recogniser fetched, only if that takes them."""

    def __init__(self, footage: Footage, models: Path | None = None) -> None:
        self.footage, self.models = footage, models
        self.lacked_recogniser = False

    @cached_property
    def people(self) -> list[list[int]]:
        """The numbers of each person's tracks, in order of first appearance."""
        tracks = self.footage.tracks
        apart = np.array([[_together(first, second) for second in tracks] for first in tracks], bool)
        if apart.all():
            return [[number] for number in range(len(tracks))]
        try:
            distances = _distances(self._embeddings, self._embeddings) / GROUPING_DISTANCE
        except DownloadError:
            self.lacked_recogniser = True
            looks = [features(np.array([_patch(each) for each in own])) for own in self.headshots]
            distances = np.array([[1 - (a @ b.T).max() for b in looks] for a in looks]) / (
                1 - SAME_SHOT_LIKENESS
            )
        return _clusters(np.where(apart, np.inf, distances))

    @cached_property
    def headshots(self) -> list[list[Headshot]]:
        """For each track its clearest views, the best first."""
        chosen = [_clearest(track) for track in self.footage.tracks]
        wanted = defaultdict(list)
        for number, frames in enumerate(chosen):
            for frame in frames:
                wanted[frame].append(number)
        if not wanted:
            return []
        pictures = steps(read_frames(self.footage.path, wanted, exact=False), "Taking headshots", len(wanted))
        taken = {
            (number, frame): _headshot(picture, self.footage.tracks[number].at(frame))
            for frame, picture in zip(sorted(wanted), pictures, strict=True)
            for number in wanted[frame]
        }
        return [[taken[number, frame] for frame in frames] for number, frames in enumerate(chosen)]

    def tracks_of_photo(self, photo: Path, finder: FaceFinder) -> list[int]:
        """The tracks of everyone who resembles the photo's largest face."""
        picture = read_photo(photo)
        faces = find_in_picture(picture, finder)
        if not faces:
            raise InputError(photo, "no face found")
        wanted = self._embed([_headshot(picture, faces[0].landmarks)])
        alike = _distances(wanted[None], self._embeddings)[0] < SAME_PERSON_DISTANCE
        if not alike.any():
            raise InputError(self.footage.path, f"the person in {photo} was not seen in it")
        return sorted(number for person in self.people if alike[person].any() for number in person)

    def tracks_of_person(self, number: int) -> list[int]:
        """People are numbered from 1."""
        if not 1 <= number <= len(self.people):
            raise InputError(
                self.footage.path, f"has no person {number}; its people are 1 to {len(self.people)}"
            )
        return self.people[number - 1]

    @cached_property
    def _recogniser(self) -> Recogniser:
        return fetch_recogniser(self.models)

    @cached_property
    def _embeddings(self) -> np.ndarray:
        return np.array([self._embed(own) for own in steps(self.headshots, "Telling people apart")])

    def _embed(self, headshots: Sequence[Headshot]) -> np.ndarray:
        return np.mean([self._recogniser.embed(each.pixels, each.landmarks) for each in headshots], 0)


def clarity(track: Track) -> np.ndarray:
    """For each frame: higher where the face is surer, more frontal and larger."""
    widths = np.ptp(track.landmarks[..., 0], axis=1).clip(max=HEADSHOT.size) / HEADSHOT.size
    return track.scores - 0.1 * track.turn.clip(max=2) + 0.1 * widths


def _clearest(track: Track) -> list[int]:
    values = clarity(track)
    parts = np.array_split(
        np.arange(len(values)), min(MOST_HEADSHOTS, 1 + len(values) // FRAMES_PER_HEADSHOT)
    )
    best = sorted((part[values[part].argmax()] for part in parts), key=lambda index: -values[index])
    return [track.start + int(index) for index in best]


def _headshot(picture: np.ndarray, landmarks: np.ndarray) -> Headshot:
    matrix = HEADSHOT.fit(landmarks)
    return Headshot(cut_view(picture, matrix, HEADSHOT.size), map_points(matrix, landmarks))


def _patch(headshot: Headshot) -> np.ndarray:
    return cut_view(headshot.pixels, PATCH.fit(headshot.landmarks), PATCH.size).mean(2)


def _together(first: Track, second: Track) -> bool:
    shared = min(first.frames.stop, second.frames.stop) - max(first.start, second.start)
    return shared > min(SHARED_FRAMES, len(first.frames) / 2, len(second.frames) / 2)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([np.linalg.norm(second - point, axis=1) for point in first])


def _clusters(distances: np.ndarray) -> list[list[int]]:
    """Join the two nearest groups while the mean distance between their members is below 1."""
    groups = [[number] for number in range(len(distances))]
    while distances.min() < 1:
        kept, joined = sorted(np.unravel_index(distances.argmin(), distances.shape))
        mean = np.average(distances[[kept, joined]], 0, [len(groups[kept]), len(groups[joined])])
        distances[kept] = distances[:, kept] = mean
        distances[joined] = distances[:, joined] = np.inf
        groups[kept], groups[joined] = groups[kept] + groups[joined], []
    return [sorted(group) for group in groups if group]
