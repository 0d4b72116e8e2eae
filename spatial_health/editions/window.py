"""Finds the rows that have expired from a rolling window, such as the last 30 days of readings."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from spatial_health.common.samples import sample_of
from spatial_health.editions.values import ColumnPair
from spatial_health.geo.arrays import Floats, Indices
from spatial_health.measures import meaning
from spatial_health.measures.meaning import Meaning

_UNEVEN = 3
"""One end of the window may advance this many times as far as the other, as over a weekend."""
_LEAST_SHARE = 0.1
"""The expired rows must be this share of the unmatched ones. The rest may have been edited."""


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
    some, later = _ordered(meaning.of(first(sample_of(rows)))), meaning.of(second(sample))
    if (some < np.fmin.reduce(_ordered(later))).mean() < _LEAST_SHARE or not is_time(later):
        return rows[:0]
    then, now = _ordered(meaning.of(first())), _ordered(meaning.of(second()))
    start = np.nanmin(now)
    less, more = sorted([start - np.nanmin(then), np.nanmax(now) - np.nanmax(then)])
    return np.asarray(rows[then[rows] < start]) if 0 < more <= _UNEVEN * less else rows[:0]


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
