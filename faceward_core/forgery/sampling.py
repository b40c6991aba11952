"""Choose the stretches of a video that stand for it: each main person, in each of their main shots."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from faceward_core.faces.footage import Footage

MIN_FRAMES = 8
MAX_PEOPLE, MAX_STRETCHES = 4, 12
# A person counts as a main one with this share of the first one's screen time times face width.
MAIN_SHARE = 0.15
# A long shot gets a stretch for every so many seconds.
SECONDS_PER_STRETCH = 30


class Stretch(NamedTuple):
    person: int
    track: int
    frames: range


def choose_stretches(footage: Footage, people: Sequence[Sequence[int]], frames: int) -> list[Stretch]:
    """The most prominent first, with up to `frames` frames; the others get half as many.

    `people` lists each one's tracks. They take turns, so that nobody is left out for another's many shots.
    """

    def prominence(numbers: Sequence[int]) -> float:
        return sum(footage.tracks[number].prominence for number in numbers)

    usable = {
        person: [number for number in numbers if len(footage.tracks[number].frames) >= MIN_FRAMES]
        for person, numbers in enumerate(people, 1)
    }
    ranked = sorted(filter(usable.get, usable), key=lambda person: -prominence(usable[person]))[:MAX_PEOPLE]
    queues = [
        _places(footage, person, usable[person])
        for person in ranked
        if prominence(usable[person]) >= MAIN_SHARE * prominence(usable[ranked[0]])
    ]
    turns = sorted(
        (turn, rank, place) for rank, queue in enumerate(queues) for turn, place in enumerate(queue)
    )
    stretches: list[Stretch] = []
    for _, _, (person, number, middle) in turns[:MAX_STRETCHES]:
        whole = footage.tracks[number].frames
        length = min(len(whole), max(MIN_FRAMES, frames // 2) if stretches else frames)
        start = min(max(0, round(middle * len(whole) - length / 2)), len(whole) - length)
        stretches.append(Stretch(person, number, whole[start : start + length]))
    return stretches


def _places(footage: Footage, person: int, numbers: Sequence[int]) -> list[tuple[int, int, float]]:
    """Every shot once, the most prominent first, and then more places in the long ones, each as a share of its shot."""
    places = []
    for number in numbers:
        track = footage.tracks[number]
        seconds = footage.times[track.frames.stop] - footage.times[track.start]
        count = min(math.ceil(seconds / SECONDS_PER_STRETCH), MAX_STRETCHES)
        # From the ends inwards, so that a list that is cut short still spans the shot.
        middles = sorted(((part + 0.5) / count for part in range(count)), key=lambda at: -abs(at - 0.5))
        places += [(turn, -track.prominence, number, middle) for turn, middle in enumerate(middles)]
    return [(person, number, middle) for _, _, number, middle in sorted(places)]
