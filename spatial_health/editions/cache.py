"""Skips parsing and validating the rows that are byte-identical to a row of an earlier edition.

The keys are hashes that depend on the library version or the database. If either changes, every
lookup is a cache miss, which costs time but changes no result.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spatial_health.common import arrow, hashing
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.parallel import by_rows
from spatial_health.editions.key_index import KeyIndex
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import Rows, assess

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_NULL = np.uint64(0x7FF5_C1A3_9B27_E46D)
"""Arbitrary bits that stand for a null. As a float they are a NaN that no arithmetic produces."""


def shape_keys(chunk: Chunk, rows: Indices | None = None) -> hashing.Hashes:
    rows = None if rows is None or len(rows) == len(chunk) else rows
    if chunk.shape_keys is not None:
        return np.asarray(chunk.shape_keys if rows is None else chunk.shape_keys[rows])
    wkb = chunk.arrow_wkb if rows is None else chunk.arrow_wkb.take(rows)
    return of_shapes(wkb, seed_of(chunk))


def seed_of(chunk: Chunk) -> np.uint64:
    """The hash seed for a chunk's CRS, since the same WKB in another CRS is a different shape."""
    return hashing.of_name(f"{chunk.crs.label} {chunk.crs.definition} {chunk.spherical}")


def of_shapes(wkb: Any, seed: np.uint64) -> hashing.Hashes:
    return np.asarray(_of_column(wkb) + seed)


def row_keys(shapes: hashing.Hashes, columns: Mapping[str, Any]) -> hashing.Hashes:
    def of_rows(some: slice) -> hashing.Hashes:
        keys = shapes[some]
        for name, column in sorted(columns.items()) if len(keys) else ():
            own = _of_column(column[some])
            keys = hashing.mixed(keys + own * hashing.of_name(f"{name} {column.type}"))
        return keys

    return by_rows(of_rows, len(shapes))


def _of_column(column: Any) -> Any:
    if (numbers := arrow.numbers_in(column) if len(column) else None) is None:
        return pl.Series(hashing.as_bytes(column).cast(pa.large_binary())).hash().to_numpy()
    # Hash the bit patterns, since Polars treats -0 as 0.
    bits = numbers.view(f"u{numbers.itemsize}").astype(np.uint64, copy=False)
    return np.where(arrow.valid(column), bits, _NULL) if column.null_count else bits


class Cache:
    def __init__(self, edition: "Edition") -> None:
        self.edition = edition

    @cached
    def _by_shape(self) -> KeyIndex:
        keys = self.edition["shape_key", np.arange(len(self.edition))]  # a copy that `forget` frees
        return KeyIndex(keys, np.flatnonzero(self.edition["reusable"]))

    @cached
    def _by_row(self) -> KeyIndex:
        keys = self.edition["row_key"]
        return KeyIndex(keys, np.flatnonzero((keys != 0) & (self.edition["reusable"] > 0)))

    def prepare(self) -> None:
        _ = self._by_shape, self.edition.description.format == "postgis" and self._by_row

    def forget(self) -> None:
        """Free the indexes. They are built again if the batch is read again."""
        vars(self).pop("_by_shape", None)
        vars(self).pop("_by_row", None)

    def find_shapes(self, keys: hashing.Hashes) -> Indices:
        """For each shape key, the index of a valid earlier row with that key, or -1."""
        return self._by_shape.find(keys)

    def find_rows(self, keys: hashing.Hashes) -> Indices:
        """For each row key, the index of a valid earlier row with that key, or -1."""
        return self._by_row.find(keys)

    def assess(self, chunk: Chunk) -> Rows:
        """Like `geo.rows.assess`, but parses only the rows that miss the cache."""
        if not chunk.has_geometry:
            return assess(chunk)
        keys = shape_keys(chunk)
        edition = self.edition
        cached_rows = self.find_shapes(keys) if chunk.cached_rows is None else chunk.cached_rows
        chunk = replace(chunk, shape_keys=keys, cached_rows=cached_rows)
        is_known = cached_rows >= 0
        if not is_known.any():
            return assess(chunk)
        chunk = replace(chunk, known_checksums=edition["checksum", cached_rows] * is_known)
        return assess(chunk, edition.proved(cached_rows, is_known))
