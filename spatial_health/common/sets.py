"""Set operations on integers. On a million, numpy 2.3's own are about 20x slower."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatial_health.common import lazy_polars as pl


def distinct(values: Any) -> Any:
    """As `np.unique`."""
    ordered = np.sort(values, axis=None)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def among(values: Any, known: Any) -> NDArray[np.bool_]:
    """As `np.isin`, for two arrays of one type."""
    return pl.Series(values).is_in(pl.Series(known).implode()).to_numpy(writable=True)


def among_sorted(values: Any, known: Any) -> NDArray[np.bool_]:
    """As `among`, if `known` is sorted. It builds no hash table, so it suits repeated calls."""
    if not len(known):
        return np.zeros(len(values), dtype=bool)
    return np.asarray(known.take(known.searchsorted(values), mode="clip") == values)


def repeated(values: Any) -> NDArray[np.bool_]:
    """Which values occur more than once."""
    import pyarrow as pa
    import pyarrow.compute as pc

    ordered = np.sort(values)
    known = pa.array(distinct(ordered[1:][ordered[1:] == ordered[:-1]]))
    return np.asarray(pc.is_in(pa.array(values), known))
