"""Stores an edition as Parquet pieces: in full, or as a delta against its parent.

| piece | its rows | its columns |
|---|---|---|
| `rows` | all | the complete arrays, and unless it is whole `parent`: an index in that, or -1 |
| `changed` | those that differ from their parent's | `row`, and the other arrays |
| `shapes` | all, or those that differ | `shapes`, and `row` unless it has all |
| `unproved` | of a whole edition, the few that every check parses again | `row`, `shapes` |

A value in no piece comes from the parent's row. An array that differs in many rows is stored in
full, so a load timestamp column costs only itself and the row keys, at 8 bytes a row.
"""

import base64
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common.caching import cached
from spatial_health.common.parallel import on_all_cores
from spatial_health.editions import columns, facts
from spatial_health.editions.edition import ARRAYS, COLUMN, Description, Edition
from spatial_health.editions.pairing import joined, unpaired, with_the_same_bytes
from spatial_health.editions.values import identical
from spatial_health.geo.arrays import Indices
from spatial_health.model.base import Frozen

ROWS, CHANGED, SHAPES, UNPROVED = "rows", "changed", "shapes", "unproved"
_ROW, _PARENT = "row", "parent"
_MOST_CHANGED = 0.25
"""An array that differs in a larger share of rows is stored in full, not as a delta."""


class Header(Frozen):
    description: Description
    arrow_schema: str
    """The Arrow schema in base64, since Parquet lacks some types, such as times in seconds."""
    has_unproved: bool = False

    @classmethod
    def of(cls, description: Description, schema: pa.Schema, pieces: Collection[str]) -> "Header":
        return cls(
            description=description,
            arrow_schema=base64.b64encode(schema.serialize()).decode(),
            has_unproved=UNPROVED in pieces,
        )

    @property
    def columns(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.arrow_schema)))


@dataclass(frozen=True)
class Packed:
    header: Header
    pieces: Mapping[str, Any]
    is_whole: bool = True


def pack(edition: Edition, parent: Edition | None = None, twins: Indices | None = None) -> Packed:
    """Pack as a delta if `parent` has half the rows. `twins` caches `with_the_same_bytes`."""
    names = [*ARRAYS, *(COLUMN + name for name in edition.schema.names)]
    tables = parent and parent.description.has_shapes and _changes(edition, parent, names, twins)
    pieces = tables or {
        SHAPES: {SHAPES: edition.shapes(np.arange(len(edition)))},
        ROWS: {name: edition.array(name) for name in names},
    }
    unproved = np.flatnonzero(edition["reusable"] == 0)
    if not tables and len(unproved) <= _MOST_CHANGED * len(edition):
        pieces[UNPROVED] = {_ROW: unproved.astype(np.int32), SHAPES: edition.shapes(unproved)}
    return Packed(
        Header.of(edition.description, edition.schema, pieces),
        dict(zip(pieces, on_all_cores(_as_parquet, pieces.values()), strict=True)),
        is_whole=not tables,
    )


def _changes(
    edition: Edition, parent: Edition, names: list[str], twins: Indices | None
) -> dict[str, Any] | None:
    parents = with_the_same_bytes(parent, edition) if twins is None else twins.copy()
    differing = np.flatnonzero(parents < 0)
    old, new = _by_shape(edition, parent, parents, differing)
    parents[differing[new]] = old
    if 2 * np.count_nonzero(parents >= 0) < len(edition):
        return None
    # The row key covers these arrays, so rows with equal keys need no comparison.
    covered = {"shape_key", "row_key", *facts.TYPES, *(COLUMN + n for n in edition.attributes)}
    covered.remove("reusable")
    paired, doubtful = np.flatnonzero(parents >= 0), differing[new]
    sides = {False: (parents[paired], paired), True: (parents[doubtful], doubtful)}

    def differing_in(name: str) -> Indices | None:
        """The rows in which the array differs, or None if it should be stored in full."""
        own, (old, new) = edition.array(name), sides[name in covered]
        is_new = name.startswith(COLUMN) and name.removeprefix(COLUMN) not in parent.schema.names
        if is_new or name == "position" or (earlier := parent.array(name)).type != own.type:
            return None
        if earlier.null_count + own.null_count == len(earlier) + len(own):
            return new[:0]
        at = new[~identical(earlier.take(old), own.take(new))]
        return at if len(at) <= _MOST_CHANGED * len(edition) else None

    is_changed, complete = parents < 0, {_PARENT: pa.array(parents.astype(np.int32))}
    for name, at in zip(names, on_all_cores(differing_in, names), strict=True):
        if at is None:
            complete[name] = edition.array(name)
        else:
            is_changed[at] = True
    rows, fresh = np.flatnonzero(is_changed), np.flatnonzero(parents < 0)
    changed = {name: edition.array(name).take(rows) for name in names if name not in complete}
    return {
        ROWS: complete,
        CHANGED: {_ROW: rows.astype(np.int32), **changed},
        SHAPES: {_ROW: fresh.astype(np.int32), SHAPES: edition.shapes(fresh)},
    }


def _by_shape(
    edition: Edition, parent: Edition, parents: Indices, differing: Indices
) -> tuple[Indices, Indices]:
    left = np.flatnonzero(unpaired(parents, len(parent)))
    old, new = joined([(parent["shape_key"][left], edition["shape_key"][differing])])
    return left[old], new


def _as_parquet(arrays: Any) -> Any:
    table, file = pa.table(arrays), pa.BufferOutputStream()
    counting = [field.name for field in table.schema if pa.types.is_signed_integer(field.type)]
    # Coordinates and hashes rarely repeat, so dictionaries and strong compression only cost time.
    varied = {SHAPES, "shape_key", "row_key", "checksum", "id", "size", *facts.BOX, *counting}
    pq.write_table(
        table,
        file,
        compression="snappy" if SHAPES in table.column_names else "zstd",
        column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED") or None,
        use_dictionary=[name for name in table.column_names if name not in varied],
        write_statistics=False,
    )
    return file.getvalue()


class _Piece:
    def __init__(self, data: bytes) -> None:
        self._data = pa.py_buffer(data)
        self._metadata = pq.read_metadata(pa.BufferReader(self._data))
        self.names = self.file().schema_arrow.names

    def file(self) -> Any:
        return pq.ParquetFile(
            pa.BufferReader(self._data), metadata=self._metadata, pre_buffer=False
        )

    def column(self, name: str) -> Any:
        # Read by index, since a name with a dot would be parsed as a nested path.
        return self.file().reader.read_column(self.names.index(name))


class Stored:
    """One packed edition. It fetches and unpacks only what is asked for, and each value once."""

    def __init__(
        self, header: Header, parent: "Stored | None", fetch: Callable[[str], bytes]
    ) -> None:
        self.header, self.parent, self._fetch = header, parent, fetch
        self.depth: int = parent.depth + 1 if parent else 0
        self._lock = Lock()
        self._sources: dict[int, Indices] = {}
        """Caches the result of `_sources` for all rows, by the number of deltas to apply."""

    @cached
    def edition(self) -> Edition:
        header, parent = self.header, self.parent
        origin = (lambda: (parent.edition, self._parents[:-1])) if parent else None
        return Edition(header.description, header.columns, self._array, self._shapes_at, origin)

    @cached
    def _rows(self) -> _Piece:
        return _Piece(self._fetch(ROWS))

    @cached
    def _changed(self) -> Any:
        return _Piece(self._fetch(CHANGED)).file().read(use_threads=False)

    @cached
    def _shapes(self) -> Any:
        return _Piece(self._fetch(SHAPES)).file().read(use_threads=False)

    @cached
    def _unproved(self) -> Any:
        return _Piece(self._fetch(UNPROVED)).file().read(use_threads=False)

    @cached
    def _parents(self) -> Indices:
        """Each row's index in the parent, with -1 appended so that index -1 maps to -1."""
        return np.append(self._rows.column(_PARENT).to_numpy(), np.int32(-1))

    def fetch(self) -> None:
        """Prefetch everything but the shapes, so that other threads need no database."""
        for own in self._lineage(lambda _: False):
            _ = own._rows, own.parent and own._changed

    def without_columns(self, names: Collection[str]) -> Packed:
        """Repack without these columns. Row keys are zeroed, since they could leak a value."""
        pieces = {n: self._fetch(n) for n in [SHAPES, *[UNPROVED] * self.header.has_unproved]}
        gone = {COLUMN + name for name in names}
        for piece in (ROWS, CHANGED) if self.parent else (ROWS,):
            table = _Piece(self._fetch(piece)).file().read()
            table = table.drop_columns([*gone.intersection(table.column_names)])
            if (at := table.schema.get_field_index("row_key")) >= 0:
                table = table.set_column(at, "row_key", pa.array(np.zeros(len(table), np.uint64)))
            pieces[piece] = _as_parquet(table)
        schema = pa.schema([field for field in self.header.columns if field.name not in names])
        return Packed(Header.of(self.header.description, schema, pieces), pieces, not self.parent)

    def _lineage(self, is_complete: Callable[["Stored"], bool]) -> list["Stored"]:
        found = [self]
        while (parent := found[-1].parent) and not is_complete(found[-1]):
            found.append(parent)
        return found

    def _array(self, name: str) -> Any:
        *later, oldest = self._lineage(lambda own: name in own._rows.names)
        # Reuse the arrays of an ancestor that is already in use, such as the anchor.
        is_shared = later and "edition" in vars(oldest)
        complete = oldest.edition.array(name) if is_shared else oldest._rows.column(name)
        parts = [
            *(own._changed[name] for own in later),
            pa.chunked_array([complete]) if is_shared else complete,
        ]
        column = name.removeprefix(COLUMN)
        kind = self.edition.schema.field(column).type if column != name else parts[0].type
        chunks = [chunk.cast(kind) for part in parts for chunk in part.chunks]
        whole = chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks, kind).combine_chunks()
        if not later:
            return whole
        with self._lock:
            if len(later) not in self._sources:
                steps = [(own._parents, own._changed) for own in later]
                self._sources[len(later)] = _sources(np.arange(len(self.edition)), steps)
        return whole.take(self._sources[len(later)])

    def _shapes_at(self, rows: Indices) -> Any:
        if not (len(rows) and self.header.description.has_shapes):
            return pa.nulls(len(rows), pa.large_binary())
        *later, oldest = self._lineage(lambda _: False)
        tables = [own._shapes for own in later]
        at, start = (
            _sources(rows, [(own._parents, own._shapes) for own in later]),
            sum(map(len, tables)),
        )
        few = oldest._unproved[_ROW].to_numpy() + start if oldest.header.has_unproved else None
        if few is not None and np.isin(at[at >= start], few).all():
            at, last = np.where(at < start, at, start + few.searchsorted(at)), oldest._unproved
        else:
            last = oldest._shapes
        return columns.taken([chunk for own in (*tables, last) for chunk in own[SHAPES].chunks], at)


def _sources(rows: Indices, steps: list[tuple[Indices, Any]]) -> Indices:
    """Each row's index into the steps' changed values, concatenated, followed by the full array.

    A step is an edition's parent indices and its table of changes, newest first.
    """
    at: Any = rows.astype(np.int32)
    sources, start = np.empty(len(at), np.int32), 0
    for parents, changed in steps:
        # Encode a row that this step changed as -2 - (its index in the result).
        table = parents.copy()
        table[changed[_ROW].to_numpy()] = -2 - start - np.arange(len(changed))
        at = table.take(at)
        found = np.flatnonzero(at < -1)
        sources[found], at[found], start = -2 - at[found], -1, start + len(changed)
    return np.where(at >= 0, at + start, sources)
