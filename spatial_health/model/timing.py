"""How long each step of a run took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from spatial_health.model.base import Frozen


class Timing(Frozen):
    """When one step of a run began and ended, in nanoseconds since the epoch."""

    step: str
    start: int
    end: int


@contextmanager
def timed(step: str, timings: list[Timing]) -> Iterator[None]:
    start = time.time_ns()
    try:
        yield
    finally:
        timings.append(Timing(step=step, start=start, end=time.time_ns()))
