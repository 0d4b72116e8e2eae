"""An ordered parallel map over a stream of chunks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spatial_health.common import threads

_Chunk = TypeVar("_Chunk")
_Result = TypeVar("_Result")

_ROWS_IN_A_CHUNK = 65_536


def in_slices(rows: int) -> Iterator[slice]:
    """Split `rows` rows into one or more slices, whose arrays fit the CPU's cache."""
    for start in range(0, rows or 1, _ROWS_IN_A_CHUNK):
        yield slice(start, min(start + _ROWS_IN_A_CHUNK, rows))


def in_chunks(rows: int) -> Iterator[NDArray[np.intp]]:
    """Like `in_slices`, as indices."""
    return (np.arange(some.start, some.stop) for some in in_slices(rows))


@cache
def _raise_mmap_threshold() -> None:
    """After freeing a block this large, glibc serves smaller arrays from the heap. Otherwise each
    chunk's arrays would map and zero new pages."""
    np.empty(30 << 20, dtype=np.uint8)


def on_all_cores(work: Callable[[_Chunk], _Result], chunks: Iterable[_Chunk]) -> Iterator[_Result]:
    """The results in order. Reading waits for the workers, which keeps memory bounded."""
    chunks = iter(chunks)
    cores = threads.cores()
    first = [*islice(chunks, 2)]
    if len(first) < 2:  # a new thread would have to set up PROJ again
        yield from map(work, first)
        return
    _raise_mmap_threshold()
    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(cores, thread_name_prefix="spatial-health")
    try:
        pending.extend(pool.submit(work, first.pop(0)) for _ in range(2))
        for chunk in chunks:
            pending.append(pool.submit(work, chunk))
            while len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def by_rows(work: Callable[[slice], NDArray[Any]], rows: int) -> NDArray[Any]:
    """An array with a value for each row, computed in slices on all cores."""
    if rows <= _ROWS_IN_A_CHUNK:
        return work(slice(0, rows))
    return np.concatenate([*on_all_cores(work, in_slices(rows))])
