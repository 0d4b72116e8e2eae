"""Stops work that takes too long, as a signal from outside would."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from spatial_health.model.errors import Stopped

# The clean-up may hang on the same thing.
_AGAIN_AFTER_SECONDS = 30


class OutOfTime(Stopped):
    pass


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Only for the main thread."""

    def stop(*_: object) -> NoReturn:
        raise OutOfTime(f"stopped at its time limit of {seconds:,g} s")

    handler = signal.signal(signal.SIGALRM, stop)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_AFTER_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
