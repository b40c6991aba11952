"""A labelled photo, who is in it, and splits by person, so that no face is on both sides."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from faceward_core.errors import InputError
from faceward_core.progress import steps, tell
from faceward_core.threads import side_by_side

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """`chain` names the processing that the photo goes through after it is read."""

    path: Path
    is_morph: bool
    people: tuple[str, ...]
    tool: str = ""
    chain: str = "digital"
    capture: Path | None = None
    """Another picture of one of its people. It goes through no chain."""
    sources: tuple[str, ...] = field(default=(), compare=False)
    """The names of the photos that it was made from, where a manifest tells them."""


def person_name(text: str) -> str:
    """One spelling for one person. A spreadsheet turns 007 into 7, which must not make them two."""
    # A manifest joins people with a plus, so no name may hold one.
    name = unicodedata.normalize("NFKC", text.strip()).casefold().replace("+", "&")
    return name.lstrip("0").zfill(3) if name.isdecimal() else name


def people_in(samples: Iterable[Sample]) -> frozenset[str]:
    return frozenset(person for sample in samples for person in sample.people)


def labels_of(samples: Iterable[Sample]) -> np.ndarray:
    return np.array([sample.is_morph for sample in samples], bool)


def has_both_classes(samples: Iterable[Sample]) -> bool:
    return len({sample.is_morph for sample in samples}) == 2


def each_usable(
    samples: Iterable[Sample], read: Callable[[Sample], Result]
) -> tuple[dict[Sample, Result], list[InputError]]:
    """One bad photo does not stop a set of thousands; it is named and left out."""

    def attempt(sample: Sample) -> Result | InputError:
        try:
            return read(sample)
        except InputError as fault:
            return fault

    listed, results, faults = list(samples), {}, []
    with side_by_side(attempt, listed) as outcomes:
        for sample, outcome in zip(steps(listed, "Finding faces"), outcomes, strict=True):
            if isinstance(outcome, InputError):
                tell(f"left out {outcome}")
                faults.append(outcome)
            else:
                results[sample] = outcome
    return results, faults


DEV_SHARE = 0.25
# Someone who is in this many of a set's morphs, and in this share of them, is a hub.
_HUB_MORPHS, _HUB_SHARE = 50, 0.1


def dev_people(people: Iterable[str], seed: int = 0, share: float = DEV_SHARE) -> frozenset[str]:
    """A quarter of the people. Only their names and the seed decide which."""
    ranked = sorted(set(people), key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
    return frozenset(ranked[: round(len(ranked) * share)])


def _held_out(samples: Sequence[Sample], seed: int, share: float) -> frozenset[str]:
    """All of SMDD's morphs hold one of five hubs. They are split by themselves, so that each side has morphs."""
    morphs = [sample for sample in samples if sample.is_morph]
    counts = Counter(person for morph in morphs for person in morph.people)
    hubs = {person for person, count in counts.items() if count >= max(_HUB_MORPHS, _HUB_SHARE * len(morphs))}
    chosen = dev_people(hubs, seed, max(share, 1 / len(hubs))) if len(hubs) > 1 else frozenset()
    return dev_people(people_in(samples) - hubs, seed, share) | chosen


def without(samples: Iterable[Sample], people: Collection[str]) -> list[Sample]:
    return [sample for sample in samples if not any(person in people for person in sample.people)]


def split(
    train: Sequence[Sample],
    test: Sequence[Sample],
    seed: int = 0,
    share_people: bool = False,
    share: float = DEV_SHARE,
) -> tuple[list[Sample], list[Sample]]:
    """What may be trained on and tested on, given two sets or the same set twice.

    A person who is in both goes to the side that the training set's own split gives them, and a morph stays
    only where all its people are. `share_people` is the paper's protocol, which keeps both sets whole.
    `share` of the training set's people are on the test side.
    """
    shared = frozenset() if share_people else people_in(train) & people_in(test)
    held_out = _held_out(train, seed, share) & shared
    return without(train, held_out), without(test, shared - held_out)
