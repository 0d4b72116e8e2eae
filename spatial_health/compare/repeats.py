"""Finds duplicate rows, geometries and ids in an edition. The first occurrence does not count as a
duplicate."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import arrow, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.editions import fingerprint, moves, shapes
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning


def is_duplicate(keys: Any) -> Mask:
    """Mask of the non-null keys that already occurred earlier in this numpy or Arrow array."""
    keys = pa.array(keys) if isinstance(keys, np.ndarray) else keys
    codes = keys.dictionary_encode().indices.fill_null(-1).to_numpy()  # in order of appearance
    return np.asarray((codes >= 0) & (codes <= np.append(-1, np.maximum.accumulate(codes))[:-1]))


def is_unique(column: Any) -> bool:
    """Whether no value occurs twice. Pass all rows, since a sample seldom has both of a pair."""
    texts = pl.Series(meaning.as_text(column))
    return not texts.filter(texts != "").is_duplicated().any()


def copies(edition: Edition) -> Indices:
    rows = edition.stacked_rows if edition.has_geometry else np.arange(len(edition))
    keys = fingerprint.of_rows(edition, rows, edition.attributes) + shapes.exact_keys(edition, rows)
    return np.asarray(rows[is_duplicate(keys)])


def of_geometries(edition: Edition) -> Indices:
    rows = edition.stacked_rows
    return np.asarray(rows[is_duplicate(shapes.exact_keys(edition, rows))])


def cluster_size(edition: Edition, rows: Indices) -> float:
    """The mean, over `rows`, of how many of them share the row's location: sum(n²) / sum(n). One
    event may leave many rows at one location."""
    counts = np.unique(edition.place_keys[rows], return_counts=True)[1]
    return float((counts**2).sum() / len(rows)) if len(rows) and edition.has_geometry else 1


def _ids(edition: Edition) -> Any:
    ids = arrow.plain(edition.array("id")) if edition.id_column else pa.array([], pa.int64())
    return arrow.null_if_empty(ids) if arrow.is_text(ids) else ids


def of_ids(edition: Edition) -> Indices:
    ids = _ids(edition)
    return np.flatnonzero(is_duplicate(ids) if pl.Series(ids).n_unique() < len(ids) else [])


def without_id(edition: Edition) -> Indices:
    return np.flatnonzero(~arrow.valid(_ids(edition)))


def sharing_ids(edition: Edition, rows: Indices) -> Indices:
    """Extend `rows` with all rows that share their ids. Exact copies do not add their original."""
    ids = _ids(edition)
    unlike = rows[~np.isin(rows, copies(edition))]
    return np.union1d(rows, np.flatnonzero(pc.is_in(ids, ids.take(unlike), skip_nulls=True)))


def fastest_growing_stack(edition: Edition, earlier: Edition | None) -> dict[Edition, np.uint64]:
    """The stack (rows at one location) that grew most, or else the largest, as its key in each
    edition. The two keys differ if the coordinates have noise in their last digits."""
    keys = edition.place_keys[rows := edition.stacked_rows]
    places, first, counts = np.unique(keys, return_index=True, return_counts=True)
    if not len(places):
        return {}
    if not earlier:
        return {edition: places[counts.argmax()]}
    then = moves.snapped(earlier, edition, earlier.stacked_rows, rows[first])
    known = np.sort(earlier.place_keys[sets.among(earlier.place_keys, then)])
    gained = counts - (known.searchsorted(then, "right") - known.searchsorted(then))
    at = (gained if gained.max() > 1 else counts).argmax()
    return {earlier: then[at], edition: places[at]}


def at_place(keys: dict[Edition, np.uint64], edition: Edition) -> Indices:
    return np.flatnonzero(edition.place_keys == keys[edition] if keys else [])


def without_original(edition: Edition, stack: Indices) -> Indices:
    """The rows of a stack, without the first if all the others are exact copies."""
    return stack[1:] if np.isin(stack[1:], copies(edition)).all() else stack
