"""Measures a table and fetches its edition. Cached rows send only hashes, and skip validation."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spatial_health.common import lazy_polars as pl
from spatial_health.common import sets
from spatial_health.common.names import find_column
from spatial_health.common.parallel import on_all_cores
from spatial_health.common.samples import sample_rows
from spatial_health.common.statements import Template
from spatial_health.common.threads import side_by_side
from spatial_health.editions import sampling
from spatial_health.editions.arrays import COLUMN
from spatial_health.editions.cache import Cache
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.base import Column, Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.columns import COLUMNS, MOST_TABLE_COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES, needs_framing
from spatial_health.model.places import MAX_COORDINATE, Crs
from spatial_health.model.profile import Profile, merge_profiles
from spatial_health.model.rows import Row
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS
from spatial_health.sources.postgis import binary_copy, keys
from spatial_health.sources.postgis.scan import named_columns
from spatial_health.sources.postgis.selection import INTEGERS, Selection, id_text, text_of

if TYPE_CHECKING:
    from spatial_health.sources.postgis.source import TableSource

_OF_SHAPES = (COUNTS, FAULTS, PLACES)
_OF_VALUES = (COLUMNS, CHECKSUM)
_MOST_MISSES = 0.25
"""Above this cache miss rate, listing the misses for the server costs more than it saves."""
_MANY_ROWS, _PROBES = 100_000, 1000
Scan = Callable[[Selection, Request], Profile]


class EditionReader:
    def __init__(self, source: "TableSource", request: Request, scan: Scan) -> None:
        self._source, self._request, self._scan = source, request, scan
        self._selection = source.selection
        self._table = source.table()
        by_name = {column.name: column for column in self._table.columns}
        self._key = by_name.get(find_column(request.id_column, list(by_name)) or "")
        kept = (own for own in self._table.columns[:MOST_TABLE_COLUMNS] if request.keeps(own.name))
        self._columns = list(dict.fromkeys([*kept, *filter(None, [self._key])]))
        self._id, self._id_type = self._row_id()
        self._of_keys = keys.variables(self._table, self._columns, self._id)

    def _row_id(self) -> tuple[str, str]:
        """The SQL of the id that reports show, and its type."""
        if (column := self._key or self._selection.integer_id()) and column.type in INTEGERS:
            return column.sql, column.type
        return id_text(self._key) if self._key else "(:row_id)::text", "text"

    def measure(self) -> Profile:
        if cached := self._with_cache():
            return cached
        profile = self._scan(self._selection, _without(self._request, [EDITION]))
        request = replace(self._request, rows_known=profile.features, cache=None)
        can_be_sampled = self._key or self._selection.geometry_column
        rate = min(1, request.most_rows / max(profile.features, 1)) if can_be_sampled else 1
        return profile.merge(self._fetched(self._selection, request, rate, None))

    def _may_use(self, earlier: Edition) -> bool:
        """False for a sample, another engine or CRS, or a typed column that fell back to text."""
        if earlier.description.format != "postgis" or earlier.rate < 1 or not earlier.has_geometry:
            return False
        frame, schema = self._request.frame, earlier.schema
        for crs in earlier.description.systems:
            is_redefined = crs.srid is not None and crs != self._table.crs_of(crs.srid)
            if is_redefined or (frame and needs_framing(crs, frame)):
                return False
        typed = {own.name for own in self._columns if own.type in binary_copy.FROM_TEXT}
        fell_back = any(field.name in typed and field.type == pa.string() for field in schema)
        return bool(earlier.frame.definition) and not fell_back

    def _with_cache(self) -> Profile | None:
        request, cache = self._request, self._request.cache
        if not (cache and self._selection.geometry_column and self._may_use(cache.edition)):
            return None
        if len(cache.edition) > _MANY_ROWS and self._seems_rewritten(cache):
            return None
        summed = _only(request, _OF_VALUES).measures
        arguments = self._selection, self._table, self._of_keys, summed, request.most_rows
        if not (found := keys.read(self._source.session, *arguments)):
            return None
        cached_rows = cache.find_rows(found.of("row"))
        is_new_shape = cached_rows < 0
        is_new_shape[cached_rows < 0] = cache.find_shapes(found.of("shape")[cached_rows < 0]) < 0
        if is_new_shape.mean() > _MOST_MISSES:
            return None
        missing = found.narrowed("row", cached_rows < 0)
        new_shapes = found.rows["shape"][is_new_shape]
        if (cached_rows < 0).mean() > _MOST_MISSES:  # as when each load rewrites a column
            missing = self._selection
            cached_rows = cached_rows[:0]

        def in_database() -> list[Profile]:
            new = found.narrowed("shape", is_new_shape)
            others = _without(request, (EDITION, *_OF_SHAPES, *_OF_VALUES))
            return [
                self._scan(new, _only(request, _OF_SHAPES)),
                *([self._scan(self._selection, others)] if others.measures else []),
                self._fetched(missing, request, 1, new_shapes.tolist()),
            ]

        def from_cache() -> list[Profile]:
            chunks = self._cached_chunks(cache.edition, np.sort(cached_rows[cached_rows >= 0]))
            measures = _only(request, (EDITION, *_OF_SHAPES))
            return [*on_all_cores(measures.of_chunk, chunks)]

        (*scanned, fetched), known = side_by_side(call, [in_database, from_cache])
        profile = merge_profiles([found.profile, *scanned, *known, fetched])
        # A view may return different rows each time. If the counts disagree, skip the cache.
        return profile if profile.features == profile[EDITION].rows == len(found.rows) else None

    def _seems_rewritten(self, cache: Cache) -> bool:
        """Whether the cache lacks the table's first shapes, so that hashing all would be wasted."""
        first = keys.of_first_shapes(self._source.session, self._selection, self._of_keys, _PROBES)
        # A sample will do, and the whole index is still being built.
        known = cache.edition["shape_key", sample_rows(len(cache.edition), _MANY_ROWS)]
        return not sets.among(known, first).any()

    def _cached_chunks(self, earlier: Edition, rows: Indices) -> Iterator[Chunk]:
        systems = earlier["system", rows]
        names = ["shape_key", "row_key", "id", *(COLUMN + own.name for own in self._columns)]
        for number, crs in enumerate(earlier.description.systems):
            own = rows[systems == number]
            for at in np.array_split(own, len(own) // MAX_CHUNK_ROWS + 1) if len(own) else ():
                at = at[_smallest_id_first(earlier.array("id", at))]
                columns = [earlier.array(name, at) for name in names]
                yield self._chunk(crs, at, [pa.nulls(len(at), pa.large_binary()), *columns])

    def _chunk(self, crs: Crs, cached_rows: Indices, columns: list[Any]) -> Chunk:
        shapes, shape_keys, row_keys, ids, *values = columns
        return Chunk(
            shapes=shapes,
            row=lambda i: Row(id=None if (own := ids[i].as_py()) is None else str(own)),
            ids=ids.take,
            crs=crs,
            spherical=self._selection.spherical,
            attributes=pa.record_batch(values, [column.name for column in self._columns]),
            has_geometry=bool(self._selection.geometry_column),
            generated_columns=tuple(column.name for column in self._columns if column.generated),
            shape_keys=shape_keys.to_numpy().view(np.uint64),
            row_keys=row_keys.to_numpy().view(np.uint64),
            cached_rows=cached_rows,
        )

    def _fetched(
        self, selection: Selection, request: Request, rate: float, new_shapes: list[int] | None
    ) -> Profile:
        """Fetch the edition's rows. If `new_shapes` is given, only those geometries are sent."""
        session, done = self._source.session, 0
        server_encoding = session.connection.info.parameter_status("server_encoding")
        is_new = "true" if new_shapes is None else "shape_key = ANY (:'new_shapes'::bigint[])"
        values = {f"value_{n}": _value(column) for n, column in enumerate(self._columns)}
        variables = {
            **selection.variables,
            **self._of_keys,
            "id": Template(self._id),
            "values": named_columns(values),
            "names": Template("".join(f", {name}" for name in values)),
            "is_new_shape": Template(is_new),
            "new_shapes": keys.as_array(new_shapes or ()),
            "is_sampled": Template("true" if rate == 1 else ":draw < :'highest_draw'::float8"),
            "draw": Template.of_file("postgis/facts/draw"),
            "highest_draw": rate * sampling.PRIME,
            "key": Template(id_text(self._key) if self._key else "NULL::text"),
            "prime": sampling.PRIME,
            "digits": sampling.DIGITS,
            "max_coordinate": MAX_COORDINATE,
            "cells": sampling.CELLS_IN_A_UNIT,
            "offset": sampling.CELL_OFFSET,
            "spread": sampling.CELL_SPREAD,
            # A SQL_ASCII database may hold text that is not valid UTF-8.
            "encoding": "SQL_ASCII" if server_encoding == "SQL_ASCII" else "UTF8",
        }
        profile = Request((EDITION,)).of_nothing()
        total = round(request.rows_known * rate)
        with closing(session.copy("edition", CHUNK_BYTES, **variables)) as blocks:
            for part in on_all_cores(partial(self._measured, request, rate), blocks):
                profile = profile.merge(part)
                done = done + part[EDITION].rows
                self._source.progress(self._source.label, done, total or None)
        return profile

    def _measured(
        self, request: Request, rate: float, block: tuple[bytearray, list[int]]
    ) -> Profile:
        types = ["int8", "int8", "int4", "bytea", self._id_type, *(c.type for c in self._columns)]
        shape_keys, row_keys, srids, shapes, ids, *values = binary_copy.columns_of(*block, types)
        found = Request((EDITION,)).of_nothing()
        srids = srids.to_numpy()
        cached_rows = np.full(len(srids), -1)
        if request.cache:
            cached_rows = request.cache.find_shapes(shape_keys.to_numpy().view(np.uint64))
        groups = {*zip(srids.tolist(), (cached_rows >= 0).tolist(), strict=True)}
        for srid, is_known in sorted(groups):
            at = np.flatnonzero((srids == srid) & ((cached_rows >= 0) == is_known))
            at = at[_smallest_id_first(ids.take(at))] if is_known else at
            columns = [own.take(at) for own in (shapes, shape_keys, row_keys, ids, *values)]
            chunk = self._chunk(self._table.crs_of(srid), cached_rows[at], columns)
            # The scan has measured the shapes that the cache lacks.
            wanted = (EDITION, *_OF_SHAPES) if is_known else (EDITION,)
            own = replace(_only(request, wanted), sampled_rate=rate)
            found = found.merge(own.of_chunk(chunk))
        return found


def _only(request: Request, measures: Collection[object]) -> Request:
    return replace(request, measures=tuple(own for own in request.measures if own in measures))


def _without(request: Request, measures: Collection[object]) -> Request:
    return _only(request, [own for own in request.measures if own not in measures])


def _value(column: Column) -> str:
    if column.type in (*binary_copy.NUMBERS, "bytea"):
        return column.sql
    return column.stable if column.type == "money" else text_of(column)


def _smallest_id_first(ids: Any) -> Indices:
    """Row indices with the smallest id first, so that example rows match those of a scan."""
    own = pl.Series(ids)
    order = np.arange(len(ids))
    first = (own.str.pad_start(20) if own.dtype == pl.String else own).arg_min() or 0
    order[[0, first]] = first, 0
    return order
