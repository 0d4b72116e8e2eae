"""The dates that are missing from a daily, weekly or monthly series."""

from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from itertools import pairwise
from statistics import median_low

_FEWEST_DATES = 4
_LEAST_REGULAR_SHARE = 0.6
_WEEK_DAYS, _MONTH_DAYS = 7, 30.44
_WEEKEND = {5, 6}


def missing_dates(dates: Collection[date], days_since_last: int = 0) -> list[date]:
    """Oldest first. A missing month is given as its first day. Empty if the series is irregular."""
    days = sorted(set(dates))
    if len(days) < _FEWEST_DATES:
        return []
    gaps = [(later - earlier).days for earlier, later in pairwise(days)]
    step = median_low(gaps)
    # A weekly batch may be a day early or late, and a monthly one six.
    if sum(abs(gap - step) <= step // 5 for gap in gaps) < _LEAST_REGULAR_SHARE * len(gaps):
        return []
    missing = [
        _after(day, step, count)
        for day, gap in zip(days, [*gaps, days_since_last], strict=True)
        if gap > 1.75 * step
        for count in range(1, round(gap / step))
    ]
    quiet = _quiet_weekdays(days, missing) if step == 1 else set()
    if 1 < step < _WEEK_DAYS:  # as on Tuesdays and Thursdays
        quiet = set(range(_WEEK_DAYS)) - {day.weekday() for day in days}
    return [day for day in missing if day.weekday() not in quiet]


def _after(day: date, step: int, count: int) -> date:
    if step < 28:
        return day + timedelta(step * count)
    year, month = divmod(day.year * 12 + day.month - 1 + round(step / _MONTH_DAYS) * count, 12)
    return date(year, month + 1, 1)


def _quiet_weekdays(days: list[date], missing: list[date]) -> set[int]:
    """The weekdays on which a batch usually does not arrive."""
    present, absent = (Counter(day.weekday() for day in some) for some in (days, missing))
    quiet = {weekday for weekday, count in absent.items() if count > max(present[weekday], 1)}
    return quiet | (_WEEKEND if _WEEKEND.isdisjoint(present) else set())
