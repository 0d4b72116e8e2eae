"""One-to-one joins between the rows of two editions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import hashing
from spatial_health.common import lazy_polars as pl
from spatial_health.common.parallel import in_chunks
from spatial_health.common.samples import LARGE_SAMPLE, sample_rows
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning

Sides = tuple[Any, Any]
"""One array for the earlier rows, and one for the later rows."""


def with_the_same_bytes(old: Edition, new: Edition) -> Indices:
    """For each row of `new`, the index of the `old` row with identical shape and values, or -1."""
    now = new["row_key"]
    partners = _inherited(old, new)
    for rows in in_chunks(len(new)) if len(old) else ():
        then = old["row_key", partners[rows]]
        own = now[rows]
        partners[rows[(then != own) | (own == 0)]] = -1
    left_old = np.flatnonzero(unpaired(partners, len(old)))
    left_new = np.flatnonzero(partners < 0)
    if len(old) - len(left_old) < len(new) - len(left_new):  # duplicates claim the same old row
        partners[np.bincount(partners + 1)[partners + 1] > 1] = -1
        left_old = np.flatnonzero(unpaired(partners, len(old)))
        left_new = np.flatnonzero(partners < 0)
    left_new = left_new[now[left_new] != 0]
    then = old["row_key", left_old]
    now = now[left_new]
    # Skip a large join if a sample has no matches. `Pairing` still finds the few that exist.
    if len(now) < LARGE_SAMPLE or share_among(now, then):
        old_at, new_at = joined([(then, now)])
        partners[left_new[new_at]] = left_old[old_at]
    return partners


def share_among(keys: hashing.Hashes, known: hashing.Hashes) -> float:
    """Estimate, from a sample, the fraction of the distinct `keys` that occur in `known`."""
    some = pl.Series(keys[sample_rows(len(keys))]).unique()
    return float(pl.Series(known).is_in(some.implode()).sum()) / len(some)


def _inherited(old: Edition, new: Edition) -> Indices:
    """Each later row's ancestor in `old`, or -1. This is only a shortcut that saves a join."""
    rows: Indices = np.arange(len(new), dtype=np.int32)
    while new is not old and (origin := new.origin):
        new = origin.base
        rows = _looked_up(rows, origin.sources)
    if new is old:
        return rows
    in_old = np.full(len(new) + 1, -1, np.int32)
    if old.origin and old.origin.base is new:  # both descend from one edition
        in_old[np.maximum(old.origin.sources, -1)] = np.arange(len(old), dtype=np.int32)
    return _looked_up(rows, in_old[:-1])


def _looked_up(rows: Indices, table: Any) -> Indices:
    """`table[rows]`, with -1 for every negative row or result."""
    return np.asarray(np.maximum(np.append(table, np.int32(-1))[rows], -1))


def unpaired(partners: Indices, earlier_rows: int) -> Mask:
    """A mask of the earlier rows that are unmatched."""
    found = np.ones(earlier_rows + 1, dtype=bool)
    found[partners] = False
    return found[:-1]


def joined(keys: Sequence[Sides]) -> tuple[Indices, Indices]:
    """A one-to-one join on all `keys`, as (earlier, later) indices. Duplicates pair up in order."""
    names = [str(number) for number in range(len(keys))]
    sides = [
        pl.DataFrame({name: key[side] for name, key in zip(names, keys, strict=True)})
        .with_row_index("row")
        .drop_nulls()
        for side in (0, 1)
    ]
    key = pl.struct(names).hash() if names[1:] else pl.col(names[0])
    if sides[0].select(key.n_unique() < pl.len()).item():
        sides = [side.with_columns(turn=pl.col("row").cum_count().over(names)) for side in sides]
        names.append("turn")
    pairs = sides[0].join(sides[1], on=names, suffix="_new", maintain_order="right")
    old, new = (pairs[name].to_numpy().astype(np.intp) for name in ("row", "row_new"))
    if np.bincount(old).max(initial=0) > 1:  # only the later side has duplicates
        is_first = pairs["row"].is_first_distinct().to_numpy()
        return old[is_first], new[is_first]
    return old, new


def as_ids(old: Any, new: Any) -> Sides:
    if pa.types.is_integer(old.type) and old.type == new.type:
        return pl.Series(old), pl.Series(new)
    return pl.Series(meaning.as_ids(old)), pl.Series(meaning.as_ids(new))
