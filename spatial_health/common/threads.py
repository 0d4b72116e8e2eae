"""Runs a few jobs at once, or in the background. Unlike `parallel`, it does not load numpy."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import TypeVar

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")


def cores() -> int:
    """The cores that this process may use, up to 8, since each thread holds a chunk in memory."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)


def side_by_side(work: Callable[[_Given], _Result], each: Sequence[_Given]) -> list[_Result]:
    """Map `work` concurrently: the first item in this thread, and each other one in its own."""
    with ThreadPoolExecutor(len(each) or 1, "spatial-health") as pool:
        others = [pool.submit(work, own) for own in each[1:]]
        return [*map(work, each[:1]), *(own.result() for own in others)]


def one_ahead(items: Iterator[_Result]) -> Generator[_Result, None, None]:
    """The same items. A thread computes the next one while the caller works on this one."""
    with ThreadPoolExecutor(1, "spatial-health") as pool:
        pending = pool.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item


def ahead(*works: Callable[[], object]) -> Thread:
    """Prefetch `cached` properties or imports in a background thread.

    Errors are ignored here. The real caller repeats the work and gets the error.
    """

    def run() -> None:
        for work in works:
            with suppress(Exception):
                work()

    (thread := Thread(target=run, name="spatial-health-ahead")).start()
    return thread
