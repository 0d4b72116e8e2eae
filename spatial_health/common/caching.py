"""Thread-safe cached properties, and helpers that compute them in the background."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from threading import RLock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")
_under_way: dict[tuple[int, str], RLock] = {}

if TYPE_CHECKING:
    cached = cached_property
else:

    class cached(cached_property):
        """Locks per instance. `cached_property` has one shared lock in 3.11, and none later."""

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            key, known = (id(instance), self.attrname), vars(instance)
            try:
                with _under_way.setdefault(key, RLock()):
                    if self.attrname not in known:
                        known[self.attrname] = self.func(instance)
                    return known[self.attrname]
            finally:
                _under_way.pop(key, None)


def cores() -> int:
    """The cores that this process may use, up to 8, since each thread holds a chunk in memory."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)


def side_by_side(work: Callable[[_Given], _Result], each: Sequence[_Given]) -> list[_Result]:
    """Map `work` concurrently: the first item in this thread, the others on a thread per core."""
    with ThreadPoolExecutor(max(2, cores()), "spatial-health") as pool:
        others = [pool.submit(work, own) for own in each[1:]]
        return [*map(work, each[:1]), *(own.result() for own in others)]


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
