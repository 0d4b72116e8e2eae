"""Systematic samples: every nth row, so that the same data always gives the same sample."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Array = TypeVar("_Array", bound=NDArray[Any])
SMALL_SAMPLE, LARGE_SAMPLE = 2000, 20_000
"""Enough rows to find a share to about 2%, and to about half a percent."""


def sample_rows(count: int, most: int = SMALL_SAMPLE) -> NDArray[np.intp]:
    """The indices of at most `most` out of `count` rows."""
    return np.arange(0, count, _step(count, most))


def sample_of(values: _Array, most: int = SMALL_SAMPLE) -> _Array:
    return values[:: _step(len(values), most)]  # type: ignore[return-value]


def _step(count: int, most: int) -> int:
    return -(-count // most) or 1
