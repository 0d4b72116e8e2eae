"""Deterministic samples, spread evenly over the rows."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Array = TypeVar("_Array", bound=NDArray[Any])
SMALL_SAMPLE, LARGE_SAMPLE = 2000, 20_000
"""Enough rows to find a share to about 2%, and to about half a percent."""
TINY_SAMPLE = 100
"""Enough rows to see what kind of values a column has."""
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def jitter(count: int) -> NDArray[Any]:
    """Irregular offsets from 0 to 1, to prevent aliasing.

    Data often repeats a cycle, such as one row for each sensor. Every nth row would then show only
    a part of that cycle.
    """
    return np.arange(count) * _GOLDEN_RATIO % 1


def sample_rows(count: int, most: int = SMALL_SAMPLE) -> NDArray[np.intp]:
    """The indices of at most `most` out of `count` rows: one from each run of equal length."""
    step = -(-count // most) or 1
    starts = np.arange(0, count, step)
    if step == 1:
        return starts
    offsets = jitter(len(starts)) * np.minimum(step, count - starts)
    return np.asarray(starts + offsets, np.intp)


def sample_of(values: _Array, most: int = SMALL_SAMPLE) -> _Array:
    return values if len(values) <= most else values[sample_rows(len(values), most)]  # type: ignore[return-value]
