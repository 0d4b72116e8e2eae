"""Packs an edition into the pieces of `stored.py`: in full, or as a delta against its parent."""

import io
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common.parallel import on_all_cores
from spatial_health.editions import facts
from spatial_health.editions.arrays import COLUMN
from spatial_health.editions.edition import Edition
from spatial_health.editions.joins import joined, share_among, unpaired, with_the_same_bytes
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
from spatial_health.model.errors import ConfigError

_MOST_CHANGED = 0.25
"""An array that differs in a larger share of rows is stored in full, not as a delta."""


@dataclass(frozen=True)
class Packed:
    header: Header
    pieces: Iterable[tuple[str, Any]]
    """(name, Parquet bytes) pairs. For a full edition, a lazy iterator that can be read once."""
    is_whole: bool = True


def pack(
    edition: Edition, parent: Edition | None = None, same_bytes: Indices | None = None
) -> Packed:
    """Pack as a delta if at least half of the rows have their shape in `parent`, or else in full.

    `same_bytes` is the result of `with_the_same_bytes(parent, edition)`, if already computed.
    """
    tables = parent and parent.description.has_shapes and _changes(edition, parent, same_bytes)
    header = partial(Header.of, edition.description, edition.schema)
    if tables:
        pieces = [*zip(tables, on_all_cores(_as_parquet, tables.values()), strict=True)]
        return Packed(header(has_unproved=False), pieces, is_whole=False)
    unproved = np.flatnonzero(edition["reusable"] == 0)
    are_few = len(unproved) <= _MOST_CHANGED * len(edition)
    return Packed(header(has_unproved=are_few), _in_full(edition, unproved if are_few else None))


def _in_full(edition: Edition, unproved: Indices | None) -> Iterator[tuple[str, Any]]:
    def of_rows() -> Any:
        return _as_parquet({name: edition.array(name) for name in edition.stored_arrays})

    def of_shapes(rows: range) -> Any:
        return _as_parquet({SHAPES: edition.shapes(np.arange(rows.start, rows.stop))})

    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(of_rows)
        pieces = shape_pieces(len(edition))
        yield from zip(pieces, on_all_cores(of_shapes, pieces.values()), strict=True)
        if unproved is not None:
            own = {ROW: unproved.astype(np.int32), SHAPES: edition.shapes(unproved)}
            yield UNPROVED, _as_parquet(own)
        yield ROWS, rows.result()


def without_columns(stored: Stored, names: Collection[str]) -> Packed:
    """Repack without these columns. Row keys are zeroed, since they could leak a value."""
    of_shapes = [SHAPES] if stored.parent else [*shape_pieces(len(stored.edition))]
    if stored.header.has_unproved:
        of_shapes.append(UNPROVED)
    pieces = {name: stored.piece(name) for name in of_shapes}
    gone = {COLUMN + name for name in names}
    description = stored.header.description
    if was_key := description.id_column in names:
        gone = {*gone, "id"}
        description = description.model_copy(update={"id_column": None})
    for piece in (ROWS, CHANGED) if stored.parent else (ROWS,):
        table = pq.ParquetFile(pa.BufferReader(stored.piece(piece))).read()
        table = table.drop_columns([*gone.intersection(table.column_names)])
        if (at := table.schema.get_field_index("row_key")) >= 0:
            table = table.set_column(at, "row_key", pa.array(np.zeros(len(table), np.uint64)))
        if was_key and piece == ROWS:
            table = table.append_column("id", pa.nulls(len(table), pa.large_string()))
        pieces[piece] = _as_parquet(table)
    schema = pa.schema([field for field in stored.header.columns if field.name not in names])
    header = Header.of(description, schema, has_unproved=stored.header.has_unproved)
    return Packed(header, pieces.items(), not stored.parent)


def _changes(
    edition: Edition, parent: Edition, same_bytes: Indices | None
) -> dict[str, Any] | None:
    names = edition.stored_arrays
    parents = with_the_same_bytes(parent, edition) if same_bytes is None else same_bytes.copy()
    differing = np.flatnonzero(parents < 0)
    is_rewritten = 2 * len(differing) > len(edition)
    if is_rewritten and 4 * share_among(edition["shape_key"], parent["shape_key"]) < 1:
        return None  # under 25% of the shapes are shared, so skip the join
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
    # Positions and file names compress to almost nothing, so always store them in full.
    in_full = {"position", "file", *(["id"] if edition.id_column != parent.id_column else [])}
    paired = np.flatnonzero(parents >= 0)
    doubtful = differing[new]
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

    is_changed = parents < 0
    complete = {PARENT: pa.array(parents.astype(np.int32))}
    for name, at in zip(names, on_all_cores(differing_in, names), strict=True):
        if at is None:
            complete[name] = edition.array(name)
        else:
            is_changed[at] = True
    rows = np.flatnonzero(is_changed)
    fresh = np.flatnonzero(parents < 0)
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
    # Use BytesIO: Arrow's output stream grows by doubling, and so touches twice the memory.
    table = pa.table(arrays)
    file = io.BytesIO()
    counting = [field.name for field in table.schema if pa.types.is_signed_integer(field.type)]
    # Coordinates and hashes rarely repeat, so dictionaries and zstd mostly cost time.
    varied = {SHAPES, "shape_key", "row_key", "checksum", "size", *facts.BOX}
    codecs = {name: "none" if name in varied else "zstd" for name in table.column_names}
    if SHAPES in codecs and _is_compressible(table[SHAPES]):
        codecs[SHAPES] = "lz4"
    repetitive = [f.name for f in table.schema if "string" in str(f.type) and f.name != "id"]
    try:
        pq.write_table(
            table,
            file,
            compression=codecs,
            column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED") or None,
            use_dictionary=repetitive,
            write_statistics=False,
        )
    except pa.ArrowNotImplementedError as error:
        raise ConfigError(
            f"Parquet cannot store a column ({error}): name it in private_columns"
        ) from None
    return file.getbuffer()


def _is_compressible(shapes: Any) -> bool:
    """Whether LZ4 shrinks a sample by over 25%, as it can with shared or rounded coordinates."""
    sample = b"".join(shapes[:200].drop_null().to_pylist())
    return len(pa.compress(sample, "lz4")) < 0.75 * len(sample)
