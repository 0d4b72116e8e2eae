"""Finds what a log or a rolling window, such as the last 30 days of readings, gains and loses."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from spatial_health.common.samples import TINY_SAMPLE, sample_of
from spatial_health.editions.values import ColumnPair
from spatial_health.geo.arrays import Floats, Indices
from spatial_health.measures import meaning
from spatial_health.measures.meaning import Meaning
from spatial_health.measures.slashed_dates import as_times, may_have_dates

_UNEVEN = 3
"""One end of the window may advance this many times as far as the other, as over a weekend."""
_SOME = 0.1
"""The least share of the unmatched rows that must have expired. The rest may have been edited.
Also the share of a log's times that may be outliers."""
_SHORTEST_DAYS = 0.8
"""A shorter period, as after a rerun, may consist of quiet hours."""
_UNIX_TIMES = 1e12, 2.5e12
"""From 2001 to 2049, in milliseconds."""
_RECENT_PERIODS = 14
"""Enough for a daily log to show each weekday twice."""


class Period(NamedTuple):
    """The span of time that an edition appends to a log or a rolling window."""

    appended: Indices
    """The later edition's rows in it."""
    length: float
    days: float
    """The whole `length` in days, and the `days` in which most of the rows arrived."""
    usual_rows: float
    """The median row count of the earlier edition's last periods of that length, or 0 if unknown."""
    oldest: Indices
    """The earlier edition's rows in its first period of that length."""

    @property
    def is_short(self) -> bool:
        return self.length < _SHORTEST_DAYS


def expired(columns: Iterable[ColumnPair], old: Indices, sample: Indices) -> Indices:
    """Those of the unmatched earlier rows `old` that lie before the later edition's window.

    A window is a column of times or years whose minimum and maximum have advanced about equally.
    `sample` has some later rows, to rule columns out cheaply.
    """
    found = (_before_window(own.old, own.new, old, sample, _may_be_time) for own in columns)
    return next(filter(len, found), old[:0])


def returned(columns: Iterable[ColumnPair], new: Indices, sample: Indices) -> Indices:
    """Those of the added rows `new` that had expired before, if the window has moved back in time.

    `sample` has some earlier rows. Only times count here, since other numbers may well fall.
    """
    found = (_before_window(own.new, own.old, new, sample, _has_times) for own in columns)
    return next(filter(len, found), new[:0])


def new_period(column: ColumnPair, new: Indices, sample: Indices) -> Period | None:
    """The period that the added rows `new` append, as in a log.

    None if `column` shows no such period. `sample` has some earlier rows, to rule it out cheaply.
    """
    few = column.new(sample_of(new, TINY_SAMPLE))
    if not (may_have_dates(few) or _unix_unit(meaning.of(few).numbers)):
        return None
    some, earlier = _times(column.new(sample_of(new)), column.old(sample))
    if not _has_times(some) or _end_before(_ordered(some), _ordered(earlier), len(new)) is None:
        return None
    now, then = map(_ordered, _times(column.new(), column.old()))
    if (end := _end_before(now[new], then, len(new))) is None:
        return None
    appended = new[now[new] > end]
    if 2 * len(appended) <= (now > end).sum():  # it is the time of an edit, or of the export
        return None
    # A mistyped date must not stretch the period.
    since = now[appended] - end
    most = float(np.quantile(since, 1 - _SOME, method="lower"))
    length = since[since <= 2 * most].max()
    ages = (end - then[then <= end]) / length
    periods = min(round(ages.max()), _RECENT_PERIODS)
    counts = np.bincount(ages[ages < periods].astype(np.intp), minlength=max(periods, 1))
    oldest = np.flatnonzero(then < np.nanmin(then) + length)
    return Period(appended, length / meaning.DAY, most / meaning.DAY, np.median(counts), oldest)


def _end_before(added: Floats, earlier: Floats, count: int) -> float | None:
    """The last earlier time before the `added` ones' median. None if over a few lie after it."""
    if not len(added := added[~np.isnan(added)]):
        return None
    middle = np.median(added)
    before = earlier[earlier < middle]
    return before.max() if len(before) and (earlier >= middle).sum() <= _SOME * count else None


def _before_window(
    first: Callable[..., Any],
    second: Callable[..., Any],
    rows: Indices,
    sample: Indices,
    is_time: Callable[[Meaning], bool],
) -> Indices:
    """Those `rows` of a column's `first` side that lie before the window of its `second` side."""
    if not (len(rows) and len(sample)):
        return rows[:0]
    some, later = _times(first(sample_of(rows)), second(sample))
    share = (_ordered(some) < np.fmin.reduce(_ordered(later))).mean()
    if share < _SOME or not is_time(later):
        return rows[:0]
    then, now = map(_ordered, _times(first(), second()))
    start = np.nanmin(now)
    less, more = sorted([start - np.nanmin(then), np.nanmax(now) - np.nanmax(then)])
    return np.asarray(rows[then[rows] < start]) if 0 < more <= _UNEVEN * less else rows[:0]


def _times(*columns: Any) -> list[Meaning]:
    """Each column's meaning, with dates in any spelling, and Unix times, as times."""
    found = as_times(*columns)
    unit = _unix_unit(np.concatenate([own.numbers[own.kinds == meaning.NUMBER] for own in found]))
    if not unit:
        return found
    return [
        Meaning(hashes, np.where(kinds == meaning.NUMBER, meaning.TIME, kinds), numbers * unit)
        for hashes, kinds, numbers in found
    ]


def _unix_unit(numbers: Floats) -> float:
    """The milliseconds in one unit if the numbers are Unix times, as ArcGIS sends them, or else 0."""
    if not len(numbers := numbers[~np.isnan(numbers)]):
        return 0
    first, last = _UNIX_TIMES
    units = (
        u for u in (1, meaning.SECOND) if first <= numbers.min() * u <= numbers.max() * u < last
    )
    return next(units, 0)


def _ordered(values: Meaning) -> Floats:
    """The times and numbers as floats, and NaN for other values."""
    _, kinds, numbers = values
    is_ordered = np.isin(kinds, (meaning.NUMBER, meaning.TIME)) & np.isfinite(numbers)
    return np.where(is_ordered, numbers, np.nan)


def _has_times(values: Meaning) -> bool:
    return bool((values.kinds == meaning.TIME).any())


def _may_be_time(values: Meaning) -> bool:
    """Whether it has times, or numbers that repeat as years do. Losing the lowest ids is a fault."""
    hashes = values.hashes
    return _has_times(values) or bool(2 * len(np.unique(hashes)) < (hashes > 0).sum())
