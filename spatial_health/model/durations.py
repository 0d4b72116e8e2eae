"""Parses durations such as `26h` or `8 days`."""

import re
from datetime import timedelta

DAY = 86_400
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(?:([smhdw])(?:ec|econd|in|inute|our|ay|eek)?s?(?<!ms))?")
_LONGEST = 100 * 366 * DAY


def in_seconds(given: object, option: str) -> float:
    """A number without a unit is in seconds. Raises a `ValueError` that names `option`."""
    if isinstance(given, str) and (found := _DURATION.fullmatch(given.strip().lower())):
        given = float(found[1]) * _SECONDS[found[2] or "s"]
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise ValueError(f"{option} is a number with a unit (s, m, h, d, w), like 26h")
    if not 0 < seconds <= _LONGEST:
        raise ValueError(f"{option} must be above zero, and at most 100 years")
    return seconds
