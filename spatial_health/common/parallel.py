"""An ordered parallel map over a stream of chunks."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Chunk = TypeVar("_Chunk")
_Result = TypeVar("_Result")

_ROWS_IN_A_CHUNK = 65_536
_MOST_THREADS = 8
"""Each holds a chunk in memory."""


def in_chunks(rows: int) -> Iterator[NDArray[np.intp]]:
    """The indices of that many rows, in at least one chunk. A chunk's arrays fit the CPU's cache."""
    for start in range(0, rows or 1, _ROWS_IN_A_CHUNK):
        yield np.arange(start, min(start + _ROWS_IN_A_CHUNK, rows))


def on_all_cores(work: Callable[[_Chunk], _Result], chunks: Iterable[_Chunk]) -> Iterator[_Result]:
    """The results in order. Reading waits for the workers, which keeps memory bounded."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    cores = min(cores, _MOST_THREADS)
    # Freeing a block this large raises glibc's mmap threshold, so the chunks' arrays reuse heap
    # memory instead of mapping and zeroing new pages each time.
    np.empty(30 << 20, dtype=np.uint8)
    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(cores, thread_name_prefix="spatial-health")
    try:
        for chunk in chunks:
            pending.append(pool.submit(work, chunk))
            if len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
