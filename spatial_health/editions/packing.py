"""Packs an edition into the pieces of `stored.py`: in full, or as a delta against its parent."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common.caching import side_by_side
from spatial_health.common.parallel import on_all_cores
from spatial_health.editions import facts
from spatial_health.editions.edition import COLUMN, Edition
from spatial_health.editions.pairing import joined, unpaired, with_the_same_bytes
from spatial_health.editions.stored import (
    CHANGED,
    PARENT,
    ROW,
    ROWS,
    SHAPES,
    UNPROVED,
    Header,
    Stored,
    shape_pieces,
)
from spatial_health.editions.values import identical
from spatial_health.geo.arrays import Indices

_MOST_CHANGED = 0.25
"""An array that differs in a larger share of rows is stored in full, not as a delta."""


@dataclass(frozen=True)
class Packed:
    header: Header
    pieces: Mapping[str, Any]
    is_whole: bool = True


def pack(
    edition: Edition, parent: Edition | None = None, same_bytes: Indices | None = None
) -> Packed:
    """Pack as a delta if `parent` has half the rows. `same_bytes` caches `with_the_same_bytes`."""
    tables = parent and parent.description.has_shapes and _changes(edition, parent, same_bytes)
    if tables:
        packed = dict(zip(tables, on_all_cores(_as_parquet, tables.values()), strict=True))
    else:
        of_rows, of_shapes = side_by_side(lambda pack: pack(edition), [_all_rows, _all_shapes])
        packed = of_rows | of_shapes
    return Packed(Header.of(edition.description, edition.schema, packed), packed, not tables)


def _all_rows(edition: Edition) -> dict[str, Any]:
    return {ROWS: _as_parquet({name: edition.array(name) for name in edition.stored_arrays})}


def _all_shapes(edition: Edition) -> dict[str, Any]:
    found = {
        name: _as_parquet({SHAPES: edition.shapes(np.arange(rows.start, rows.stop))})
        for name, rows in shape_pieces(len(edition)).items()
    }
    if len(rows := np.flatnonzero(edition["reusable"] == 0)) <= _MOST_CHANGED * len(edition):
        found[UNPROVED] = _as_parquet({ROW: rows.astype(np.int32), SHAPES: edition.shapes(rows)})
    return found


def without_columns(stored: Stored, names: Collection[str]) -> Packed:
    """Repack without these columns. Row keys are zeroed, since they could leak a value."""
    of_shapes = [SHAPES] if stored.parent else [*shape_pieces(len(stored.edition))]
    of_shapes += [UNPROVED] * stored.header.has_unproved
    pieces = {name: stored.piece(name) for name in of_shapes}
    gone, description = {COLUMN + name for name in names}, stored.header.description
    if was_key := description.id_column in names:
        gone, description = {*gone, "id"}, description.model_copy(update={"id_column": None})
    for piece in (ROWS, CHANGED) if stored.parent else (ROWS,):
        table = pq.ParquetFile(pa.BufferReader(stored.piece(piece))).read()
        table = table.drop_columns([*gone.intersection(table.column_names)])
        if (at := table.schema.get_field_index("row_key")) >= 0:
            table = table.set_column(at, "row_key", pa.array(np.zeros(len(table), np.uint64)))
        if was_key and piece == ROWS:
            table = table.append_column("id", pa.nulls(len(table), pa.large_string()))
        pieces[piece] = _as_parquet(table)
    schema = pa.schema([field for field in stored.header.columns if field.name not in names])
    return Packed(Header.of(description, schema, pieces), pieces, not stored.parent)


def _changes(
    edition: Edition, parent: Edition, same_bytes: Indices | None
) -> dict[str, Any] | None:
    names = edition.stored_arrays
    parents = with_the_same_bytes(parent, edition) if same_bytes is None else same_bytes.copy()
    differing = np.flatnonzero(parents < 0)
    old, new = _by_shape(edition, parent, parents, differing)
    parents[differing[new]] = old
    if 2 * np.count_nonzero(parents >= 0) < len(edition):
        return None
    # The row key covers these arrays, so rows with equal keys need no comparison.
    covered = {"shape_key", "row_key", "checksum", *(COLUMN + n for n in edition.attributes)}
    covered |= facts.TYPES.keys() - {"reusable"}
    if edition.description.systems == parent.description.systems:
        covered.add("system")
    if edition.id_column:
        covered.add("id")
    # Positions and files take next to no room.
    in_full = {"position", "file", *(["id"] if edition.id_column != parent.id_column else [])}
    paired, doubtful = np.flatnonzero(parents >= 0), differing[new]
    sides = {False: (parents[paired], paired), True: (parents[doubtful], doubtful)}

    def differing_in(name: str) -> Indices | None:
        """The rows in which the array differs, or None if it should be stored in full."""
        if name in in_full or name not in parent.stored_arrays:
            return None
        old, new = sides[name in covered]
        then, now = parent.array(name, old), edition.array(name, new)
        if then.type != now.type:
            return None
        at = new[~identical(then, now)]
        return at if len(at) <= _MOST_CHANGED * len(edition) else None

    is_changed, complete = parents < 0, {PARENT: pa.array(parents.astype(np.int32))}
    for name, at in zip(names, on_all_cores(differing_in, names), strict=True):
        if at is None:
            complete[name] = edition.array(name)
        else:
            is_changed[at] = True
    rows, fresh = np.flatnonzero(is_changed), np.flatnonzero(parents < 0)
    changed = {name: edition.array(name, rows) for name in names if name not in complete}
    return {
        ROWS: complete,
        CHANGED: {ROW: rows.astype(np.int32), **changed},
        SHAPES: {ROW: fresh.astype(np.int32), SHAPES: edition.shapes(fresh)},
    }


def _by_shape(
    edition: Edition, parent: Edition, parents: Indices, differing: Indices
) -> tuple[Indices, Indices]:
    left = np.flatnonzero(unpaired(parents, len(parent)))
    old, new = joined([(parent["shape_key", left], edition["shape_key", differing])])
    return left[old], new


def _as_parquet(arrays: Any) -> Any:
    table, file = pa.table(arrays), pa.BufferOutputStream()
    counting = [field.name for field in table.schema if pa.types.is_signed_integer(field.type)]
    # Coordinates and hashes rarely repeat, so dictionaries and zstd mostly cost time.
    varied = {SHAPES, "shape_key", "row_key", "checksum", "size", *facts.BOX}
    codecs = {name: "none" if name in varied else "zstd" for name in table.column_names}
    if SHAPES in codecs and _is_compressible(table[SHAPES]):
        codecs[SHAPES] = "lz4"
    pq.write_table(
        table,
        file,
        compression=codecs,
        column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED") or None,
        use_dictionary=[
            name for name in table.column_names if name not in {*varied, *counting, "id"}
        ],
        write_statistics=False,
    )
    return file.getvalue()


def _is_compressible(shapes: Any) -> bool:
    """Shared or rounded coordinates shrink by up to half. Others are not worth the time."""
    sample = b"".join(shapes[:200].drop_null().to_pylist())
    return len(pa.compress(sample, "lz4")) < 0.75 * len(sample)
