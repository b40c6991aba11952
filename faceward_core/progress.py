"""Progress on stderr, which leaves stdout to results."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress_bar(description: str, total: int | None, iterable: Iterable[Any] | None = None) -> tqdm:
    # A log file gets a line now and then instead of ten a second.
    interval = 0.1 if sys.stderr.isatty() else 20.0
    return tqdm(
        iterable,
        desc=description,
        total=total,
        file=sys.stderr,
        leave=False,
        mininterval=interval,
        maxinterval=interval,
        delay=0.5,
    )


def steps(iterable: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with progress_bar(description, total, iterable) as bar:
        yield from bar


def tell(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
