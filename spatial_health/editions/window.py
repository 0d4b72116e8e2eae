"""Finds the rows that have expired from a rolling window, such as the last 30 days of readings."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from spatial_health.common.samples import sample_of
from spatial_health.editions.values import ColumnPair
from spatial_health.geo.arrays import Floats, Indices
from spatial_health.measures import meaning

_UNEVEN = 3
"""One end of the window may advance this many times as far as the other, as over a weekend."""
_LEAST_SHARE = 0.1
"""The expired rows must be this share of the unmatched ones. The rest may have been edited."""


def expired(columns: Iterable[ColumnPair], old: Indices, sample: Indices) -> Indices:
    """Those of the unmatched earlier rows `old` that lie before the later edition's window.

    A window is a column of times or years whose minimum and maximum have advanced about equally.
    `sample` has some later rows, to rule columns out cheaply.
    """
    for column in columns if len(old) and len(sample) else ():
        some, later = _ordered(column.old(sample_of(old))), column.new(sample)
        are_before = some < np.fmin.reduce(_ordered(later))
        if are_before.mean() < _LEAST_SHARE or not _may_be_time(later):
            continue
        then, now = _ordered(column.old()), _ordered(column.new())
        start = np.nanmin(now)
        less, more = sorted([start - np.nanmin(then), np.nanmax(now) - np.nanmax(then)])
        if 0 < more <= _UNEVEN * less:
            return np.asarray(old[then[old] < start])
    return old[:0]


def _ordered(column: Any) -> Floats:
    """The times and numbers as floats, and NaN for other values."""
    _, kinds, numbers = meaning.of(column)
    is_ordered = np.isin(kinds, (meaning.NUMBER, meaning.TIME)) & np.isfinite(numbers)
    return np.where(is_ordered, numbers, np.nan)


def _may_be_time(column: Any) -> bool:
    """Whether it has times, or numbers that repeat as years do. Losing the lowest ids is a fault."""
    hashes, kinds, _ = meaning.of(column)
    return bool((kinds == meaning.TIME).any() or 2 * len(np.unique(hashes)) < (hashes > 0).sum())
