"""Share the cores between PyTorch and whole pieces of work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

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


@contextmanager
def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Iterator[Result]]:
    """`map` on PyTorch's cores, which are dealt out among a few threads. Only a few items are taken ahead.

    One piece of work seldom keeps them all busy, since decoding and finding faces use one.
    """
    cores, items = torch.get_num_threads(), iter(items)
    first = list(islice(items, min(cores, _MOST_WORKERS)))
    if (workers := len(first)) < 2:
        yield map(work, chain(first, items))
        return

    def results() -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    # NumPy's own threads would spin on the other workers' cores.
    with torch_threads(cores // workers), threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
        yield results()
