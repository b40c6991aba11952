"""Share the cores between PyTorch and whole pieces of work."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
# More only wait for Python's lock, and each holds its own pictures.
_MOST_WORKERS = 4


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """For this thread, and for those that start meanwhile."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """`map` on PyTorch's cores, which are dealt out among a few threads. Only a few items are taken ahead.

    One piece of work seldom keeps them all busy, since decoding and finding faces use one.
    """
    cores, items = torch.get_num_threads(), iter(items)
    first = list(islice(items, min(cores, _MOST_WORKERS)))
    if (workers := len(first)) < 2:
        yield from map(work, chain(first, items))
        return
    pending: deque[Future[Result]] = deque()
    with torch_threads(cores // workers):
        pool = ThreadPoolExecutor(workers)
        try:
            for item in chain(first, items):
                pending.append(pool.submit(work, item))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
