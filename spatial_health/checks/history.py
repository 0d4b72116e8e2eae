"""The earlier values of one number, newest first, and which of them to learn from."""

from calendar import SATURDAY
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from datetime import date
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from spatial_health.compare.constants import YEAR_DAYS

RECENT_BATCHES = 30
"""A limit follows this many accepted batches. Older ones keep it from creeping."""
FEWEST_BATCHES = 5
"""From this many on, a quiet history tightens a default."""
_SEASON_DAYS = 45
"""Days this near in the year are of one season."""
_DAILY_DAYS = 3
"""The day of the week counts for batches that come at least this often."""


class Seen(NamedTuple):
    """A number of an accepted batch. Higher is worse."""

    value: float
    day: date | None = None
    breached: bool = False
    """Whether the batch was held for this number, and released."""


History = Sequence[Seen]


def released_twice(history: History) -> bool:
    return sum(seen.breached for seen in history) > 1


def counted(history: History) -> History:
    """A release teaches only about its own number, and only if there is a second one."""
    return history if released_twice(history) else [s for s in history if not s.breached]


def old(history: History) -> History:
    """What came before the recent batches, or else the first few."""
    return history[min(RECENT_BATCHES, max(0, len(history) - FEWEST_BATCHES)) : 2 * RECENT_BATCHES]


def _days_if_daily(history: History) -> list[date]:
    days = sorted({seen.day for seen in history if seen.day})
    gaps = [(later - earlier).days for earlier, later in pairwise(days)]
    return days if gaps and median(gaps) <= _DAILY_DAYS else []


def _is_weekend(day: date) -> bool:
    return day.weekday() >= SATURDAY


def is_first_of_its_days(history: History, today: date | None) -> bool:
    """Whether a daily feed is at its first weekend, or its first working days. They may differ."""
    if not (today and (days := _days_if_daily(history))):
        return False
    return sum(_is_weekend(day) == _is_weekend(today) for day in days) < 2


def like_today(
    history: History, today: date | None, differ: Callable[[float, float], bool]
) -> History:
    """The history without the weekdays or seasons in which the number clearly differs from today's."""
    if today is None or len({seen.value for seen in history}) < 2:
        return history

    def season(day: date) -> int | None:
        """None for today's."""
        apart = (day - today).days % YEAR_DAYS
        return None if min(apart, YEAR_DAYS - apart) <= _SEASON_DAYS else (day.month + 1) // 3

    long_ago = {s.day for s in history if s.day and (today - s.day).days > 2 * _SEASON_DAYS}
    kinds: list[Callable[[date], Hashable]] = (
        [season] if ([*map(season, long_ago)].count(None) > 1) else []
    )
    for kind_of in [_is_weekend, date.weekday, *kinds] if _days_if_daily(history) else kinds:
        values = defaultdict(list)
        for seen in (seen for seen in history if seen.day):
            values[kind_of(seen.day or today)].append(seen.value)
        levels = {kind: median(own[:RECENT_BATCHES]) for kind, own in values.items() if own[1:]}
        level = levels.get(kind_of(today), median(seen.value for seen in history[:RECENT_BATCHES]))
        unlike = {kind for kind, own in levels.items() if differ(own, level)}
        history = [s for s in history if not (s.day and kind_of(s.day) in unlike)] or history
    return history
