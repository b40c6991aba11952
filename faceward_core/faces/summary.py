"""Who was seen when, and who of them is protected. It says nothing about faces that were not seen."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from faceward_core.faces.detection import SMALLEST_FACE, FaceFinder
from faceward_core.faces.footage import Footage, runs
from faceward_core.faces.people import Cast
from faceward_core.faces.tracks import TURNED

Times = list[tuple[float, float]]
"""Ranges in seconds."""


@dataclass(frozen=True)
class TrackSummary:
    track: int
    start: float
    end: float
    width: int
    """Of the face, in pixels."""
    position: tuple[int, int]
    protected: bool


@dataclass(frozen=True)
class PersonSummary:
    person: int
    """From 1, in order of first appearance."""
    tracks: list[int]
    protected_times: Times
    turned_times: Times
    """The part of `protected_times` with the head in profile, where the change is not known to spoil a swap."""
    left_out_times: Times
    added: bool
    """Whether the user pointed the face out."""


@dataclass(frozen=True)
class FaceSummary:
    finder: str
    frames: int
    tracks: list[TrackSummary]
    people: list[PersonSummary]
    unprotected_times: Times
    """With no protected face, whether or not one was seen."""
    faceless_times: Times
    """With no face seen."""
    left_out_times: Times
    """With a face that was seen and is not protected."""
    limits: list[str]
    """What this search may have missed or confused."""


def summarise_tracks(footage: Footage, chosen: Collection[int]) -> list[TrackSummary]:
    summaries = []
    for number, track in enumerate(footage.tracks):
        start, end = footage.times[[track.frames.start, track.frames.stop]].round(3).tolist()
        x, y = track.landmarks.mean((0, 1)).round().astype(int).tolist()
        summaries.append(TrackSummary(number, start, end, round(track.width), (x, y), number in chosen))
    return summaries


def summarise(cast: Cast, chosen: Collection[int], finder: FaceFinder) -> FaceSummary:
    footage, protected = cast.footage, set(chosen)
    everyone = set(range(len(footage.tracks)))
    people = [
        PersonSummary(
            person,
            numbers,
            _times(footage, _shown(footage, protected.intersection(numbers))),
            _times(footage, _shown(footage, protected.intersection(numbers), turned=True)),
            _times(footage, _shown(footage, set(numbers) - protected)),
            any(footage.tracks[number].added for number in numbers),
        )
        for person, numbers in enumerate(cast.people, 1)
    ]
    limits = [
        f"Faces that were not seen are not protected; those under {SMALLEST_FACE} pixels wide may be missed."
    ]
    if not finder.sees_profiles:
        limits = [
            "Faces that were not seen are not protected. Without YuNet, faces in profile may be missed, "
            "and so may dim, masked and small ones."
        ]
    if cast.lacked_recogniser:
        limits.append(
            "The face recogniser could not be downloaded, so one person may be listed several times."
        )
    return FaceSummary(
        finder.name,
        footage.frame_count,
        summarise_tracks(footage, protected),
        people,
        _times(footage, ~_shown(footage, protected)),
        _times(footage, ~_shown(footage, everyone)),
        _times(footage, _shown(footage, everyone - protected)),
        limits,
    )


def _shown(footage: Footage, numbers: Iterable[int], turned: bool = False) -> np.ndarray:
    """For each frame, whether one of these tracks is in it; or is in it in profile."""
    shown = np.zeros(footage.frame_count, bool)
    for track in (footage.tracks[number] for number in numbers):
        shown[track.start : track.frames.stop] |= track.turn > TURNED if turned else True
    return shown


def _times(footage: Footage, frames: np.ndarray) -> Times:
    return [(start, end) for start, end in footage.times[runs(frames)].round(3).tolist()]


def length(times: Times) -> float:
    return sum(end - start for start, end in times)


def in_words(times: Sequence[tuple[float, float]], most: int = 6) -> str:
    listed = ", ".join(f"{start:.2f}-{end:.2f}" for start, end in times[:most])
    return f"{listed} s" + (f" and {len(times) - most} more times" if len(times) > most else "")


def person_in_words(person: PersonSummary, verb: str = "protected") -> str:
    parts = []
    if person.left_out_times:
        parts.append(f"seen but NOT protected at {in_words(person.left_out_times)}")
    if person.protected_times:
        parts.append(f"{verb} at {in_words(person.protected_times)}")
    if person.turned_times:
        parts.append(f"{length(person.turned_times):.2f} s of that in profile, where the effect is unproven")
    return "; ".join(parts) + " (added by you)" * person.added
