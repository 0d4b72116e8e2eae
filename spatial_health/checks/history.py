"""The earlier values of one number, newest first, and filters that pick those to learn from."""

from calendar import SATURDAY
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from datetime import date
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from spatial_health.compare.constants import YEAR_DAYS

RECENT_BATCHES = 30
"""Limits are learned from this many accepted batches. Older batches cap how far they can rise."""
FEWEST_BATCHES = 5
"""With this many accepted batches, an allowance tightens from `initial` to `default`."""
_SEASON_DAYS = 45
"""Dates this close in the calendar, in any year, are in the same season."""
_DAILY_DAYS = 3
"""Weekdays get their own limits if the median gap between batches is at most this many days."""


class Observed(NamedTuple):
    """A number's value in one accepted batch. Higher is worse."""

    value: float
    day: date | None = None
    breached: bool = False
    """Whether the value breached its limit, and the batch was accepted anyway."""


History = Sequence[Observed]


def released_twice(history: History) -> bool:
    return sum(seen.breached for seen in history) > 1


def counted(history: History) -> History:
    """Drop a breached value as an outlier, unless the number has been released at least twice."""
    return history if released_twice(history) else [s for s in history if not s.breached]


def old(history: History) -> History:
    """The 30 values before the recent ones. With a short history, the 5 oldest values."""
    return history[min(RECENT_BATCHES, max(0, len(history) - FEWEST_BATCHES)) : 2 * RECENT_BATCHES]


def _days_if_daily(history: History) -> list[date]:
    days = sorted({seen.day for seen in history if seen.day})
    gaps = [(later - earlier).days for earlier, later in pairwise(days)]
    return days if gaps and median(gaps) <= _DAILY_DAYS else []


def _is_weekend(day: date) -> bool:
    return day.weekday() >= SATURDAY


def is_first_of_its_days(history: History, today: date | None) -> bool:
    """Whether a daily feed has under two earlier days of today's kind (weekend or working day)."""
    if not (today and (days := _days_if_daily(history))):
        return False
    return sum(_is_weekend(day) == _is_weekend(today) for day in days) < 2


def like_today(
    history: History, today: date | None, differ: Callable[[float, float], bool]
) -> History:
    """Drop the weekdays and seasons whose median clearly differs from that of days like today."""
    if today is None or len({seen.value for seen in history}) < 2:
        return history

    def season(day: date) -> int | None:
        """The date's season as an integer, or None if it is in today's season."""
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
