"""Splits by person, so that no face is on both sides."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

from faceward_core.morph.samples import Sample, people_in

DEV_SHARE = 0.25


def dev_people(people: Iterable[str], seed: int = 0) -> frozenset[str]:
    """A quarter of the people. Only their names and the seed decide which."""
    ranked = sorted(set(people), key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
    return frozenset(ranked[: round(len(ranked) * DEV_SHARE)])


def without(samples: Iterable[Sample], people: Collection[str]) -> list[Sample]:
    return [sample for sample in samples if not any(person in people for person in sample.people)]


def split(
    train: Sequence[Sample], test: Sequence[Sample], seed: int = 0, share_people: bool = False
) -> tuple[list[Sample], list[Sample]]:
    """What may be trained on and tested on, given two sets or the same set twice.

    A person who is in both goes to the side that the training set's own split gives them, and a morph stays
    only where all its people are. `share_people` is the paper's protocol, which keeps both sets whole.
    """
    shared = frozenset() if share_people else people_in(train) & people_in(test)
    held_out = dev_people(people_in(train), seed) & shared
    return without(train, held_out), without(test, shared - held_out)
