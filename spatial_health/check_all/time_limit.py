"""A timeout that uses SIGALRM."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from spatial_health.model.errors import Stopped

# The alarm repeats, because the clean-up may hang too.
_AGAIN_AFTER_SECONDS = 30


class OutOfTime(Stopped):
    pass


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block after `seconds`. Works only in the main thread."""

    def stop(*_: object) -> NoReturn:
        raise OutOfTime(f"stopped at its time limit of {seconds:,g} s")

    handler = signal.signal(signal.SIGALRM, stop)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_AFTER_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
