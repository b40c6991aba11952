"""A labelled photo, and who is in it."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from faceward_core.errors import InputError
from faceward_core.progress import steps, tell

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """`chain` names the processing that the photo goes through after it is read."""

    path: Path
    is_morph: bool
    people: tuple[str, ...]
    tool: str = ""
    chain: str = "digital"


def person_name(text: str) -> str:
    """One spelling for one person. A spreadsheet turns 007 into 7, which must not make them two."""
    name = unicodedata.normalize("NFKC", text.strip()).casefold()
    return name.lstrip("0").zfill(3) if name.isdecimal() else name


def people_in(samples: Iterable[Sample]) -> frozenset[str]:
    return frozenset(person for sample in samples for person in sample.people)


def has_both_classes(samples: Iterable[Sample]) -> bool:
    return len({sample.is_morph for sample in samples}) == 2


def each_usable(
    samples: Iterable[Sample], read: Callable[[Sample], Result]
) -> tuple[dict[Sample, Result], list[InputError]]:
    """One bad photo does not stop a set of thousands; it is named and left out."""
    results, faults = {}, []
    for sample in steps(list(samples), "Finding faces"):
        try:
            results[sample] = read(sample)
        except InputError as fault:
            tell(f"left out {fault}")
            faults.append(fault)
    return results, faults
