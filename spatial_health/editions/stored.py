"""Reads a stored edition from its *pieces*, each of which is a Parquet file.

An edition is stored either in full (*whole*), or as a delta against a parent edition.

| piece | in | rows | columns |
|---|---|---|---|
| `rows` | both | all | the arrays stored in full. A delta adds `parent`: a parent row index or -1 |
| `changed` | delta | new and changed rows | `row`, and the remaining arrays |
| `shapes` | delta | rows with no parent row | `row`, `shapes` |
| `shapes 0`, ... | whole | 65,536 per piece | `shapes` |
| `unproved` | whole | non-`reusable` rows, if few: every run parses them | `row`, `shapes` |

Any other value comes from the parent row. An array that differs in many rows is stored in full, so
a load timestamp adds only that column and the row keys (8 bytes a row) to a delta.
"""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Lock, local
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common import arrow, sets
from spatial_health.common.caching import cached
from spatial_health.editions import columns
from spatial_health.editions.arrays import COLUMN, Description
from spatial_health.editions.edition import Edition
from spatial_health.editions.origin import Origin, Patched
from spatial_health.geo.arrays import Indices
from spatial_health.model.base import Frozen

ROWS = "rows"
CHANGED = "changed"
SHAPES = "shapes"
UNPROVED = "unproved"
ROW, PARENT = "row", "parent"
SHAPES_IN_A_PIECE = 65_536


class Header(Frozen):
    description: Description
    arrow_schema: str
    """The Arrow schema in base64, since Parquet lacks some types, such as times in seconds."""
    has_unproved: bool = False

    @classmethod
    def of(cls, description: Description, schema: pa.Schema, *, has_unproved: bool) -> "Header":
        return cls(
            description=description,
            arrow_schema=base64.b64encode(schema.serialize()).decode(),
            has_unproved=has_unproved,
        )

    @property
    def columns(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.arrow_schema)))


class _Piece:
    def __init__(self, data: bytes) -> None:
        self._data = pa.py_buffer(data)
        self._metadata = pq.read_metadata(pa.BufferReader(self._data))
        self._of_thread = local()
        self.names = self.file().schema_arrow.names
        self._unread = set(self.names)

    def file(self) -> Any:
        """One reader for each thread: it is not thread-safe, and slow to open if the file is wide."""
        if not hasattr(own := self._of_thread, "file"):
            data = pa.BufferReader(self._data)
            own.file = pq.ParquetFile(data, metadata=self._metadata, pre_buffer=False)
        return own.file

    def column(self, name: str) -> Any:
        # Read by index, since a name with a dot would be parsed as a nested path.
        return self.file().reader.read_column(self.names.index(name))

    def pop(self, name: str) -> Any:
        """Read a column for the last time. After the last column, the file's memory is freed."""
        found = self.column(name)
        self._unread.discard(name)
        if not self._unread:
            del self._data, self._of_thread
        return found


@dataclass
class _Shapes:
    """One piece of a whole edition's shapes. It is fetched only if one of them is needed."""

    fetch: Callable[[], bytes]
    rows: int

    def __len__(self) -> int:
        return self.rows

    def _read(self) -> Any:
        return columns.whole(_Piece(self.fetch()).column(SHAPES))

    @cached
    def _array(self) -> Any:
        return self._read()

    def take(self, rows: Indices) -> Any:
        """The shapes of `rows`. A read of over half the piece is a scan, so it is not cached."""
        is_scan = 2 * len(rows) > self.rows and "_array" not in vars(self)
        return arrow.take(self._read() if is_scan else self._array, rows)


def shape_pieces(rows: int) -> dict[str, range]:
    """A mapping from the name of each shapes piece of a whole edition to its range of rows."""
    starts = enumerate(range(0, rows, SHAPES_IN_A_PIECE))
    return {f"{SHAPES} {n}": range(at, min(at + SHAPES_IN_A_PIECE, rows)) for n, at in starts}


class Stored:
    """One packed edition, whose pieces are fetched and decoded on first use."""

    def __init__(
        self, header: Header, parent: "Stored | None", piece: Callable[[str], bytes]
    ) -> None:
        self.header, self.parent, self.piece = header, parent, piece
        self.depth: int = parent.depth + 1 if parent else 0
        self._lock = Lock()
        self._patches: dict[int, tuple[Origin, Any]] = {}
        """Caches the results of `_patch`, keyed by the length of the lineage."""

    @cached
    def edition(self) -> Edition:
        def origin() -> Origin | None:
            return self._patch(self._lineage(lambda _: False))[0] if self.parent else None

        header = self.header
        return Edition(header.description, header.columns, self._array, self._shapes_at, origin)

    @cached
    def _rows(self) -> _Piece:
        return _Piece(self.piece(ROWS))

    @cached
    def _changed(self) -> _Piece:
        return _Piece(self.piece(CHANGED))

    @cached
    def _shapes(self) -> Any:
        return _Piece(self.piece(SHAPES)).file().read(use_threads=False)

    @cached
    def _all_shapes(self) -> list[_Shapes]:
        pieces = shape_pieces(len(self.edition)).items()
        return [_Shapes(partial(self.piece, name), len(rows)) for name, rows in pieces]

    @cached
    def _unproved(self) -> Any:
        return _Piece(self.piece(UNPROVED)).file().read(use_threads=False)

    def _parents(self) -> Indices:
        """Each row's index in the parent, or -1."""
        return np.array(self._rows.column(PARENT).to_numpy())

    def fetch(self) -> None:
        """Prefetch everything but the shapes, so that other threads need no database."""
        for own in self._lineage(lambda _: False):
            _ = own._rows, own.parent and own._changed

    def _lineage(self, is_complete: Callable[["Stored"], bool]) -> list["Stored"]:
        """This edition and its ancestors, newest first, up to the first that `is_complete`."""
        found = [self]
        while (parent := found[-1].parent) and not is_complete(found[-1]):
            found.append(parent)
        return found

    def _array(self, name: str) -> Any:
        lineage = self._lineage(lambda own: name in own._rows.names)
        if len(lineage) == 1:
            return self._typed(name, self._rows.pop(name))
        origin, own_rows = self._patch(lineage)
        origin.base.preload([name])
        return Patched(origin, name, self._typed(name, own_rows[name]))

    def _typed(self, name: str, values: Any) -> Any:
        """Combine the chunks, and cast back to the original type, which Parquet may not support."""
        column = name.removeprefix(COLUMN)
        values = values.cast(self.edition.schema.field(column).type) if column != name else values
        return columns.whole(values)

    def _patch(self, lineage: list["Stored"]) -> tuple[Origin, Any]:
        """An `Origin` based on the oldest edition in `lineage`, and the rows changed since then."""
        with self._lock:
            if len(lineage) not in self._patches:
                tables = [own._changed.file().read(use_threads=False) for own in lineage[:-1]]
                origin, changed = _traced(lineage, tables)
                shared = [*set.intersection(*({*table.column_names} for table in tables))]
                own_rows = pa.concat_tables(table.select(shared) for table in tables).take(changed)
                self._patches[len(lineage)] = origin, own_rows
            return self._patches[len(lineage)]

    @cached
    def _origin_of_shapes(self) -> tuple[Origin, Callable[[Indices], Any]]:
        lineage = self._lineage(lambda _: False)
        origin, changed = _traced(lineage, tables := [own._shapes for own in lineage[:-1]])
        chunks = [chunk for table in tables for chunk in table[SHAPES].chunks]
        return origin, lambda rows: columns.taken(chunks, changed[rows])

    def _shapes_at(self, rows: Indices) -> Any:
        if not (len(rows) and self.header.description.has_shapes):
            return pa.nulls(len(rows), pa.large_binary())
        if self.parent:
            origin, own = self._origin_of_shapes
            return origin.shapes(own, rows)
        few = self._unproved[ROW].to_numpy() if self.header.has_unproved else None
        if few is not None and sets.among(rows, few.astype(rows.dtype)).all():
            return columns.taken(self._unproved[SHAPES].chunks, few.searchsorted(rows))
        return columns.taken(self._all_shapes, rows, _Shapes.take)


def _traced(lineage: list[Stored], changes: list[Any]) -> tuple[Origin, Indices]:
    """Trace the rows of the newest edition in `lineage` back to the oldest.

    `changes` has one table per delta. Also returns each own row's index in their concatenation.
    """
    *later, oldest = lineage
    sources = None
    end = sum(map(len, changes))
    for own, table in zip(later[::-1], changes[::-1], strict=True):
        parents = own._parents()
        rows = table[ROW].to_numpy()
        sources = parents if sources is None else sources.take(parents)
        sources[rows] = -1 - np.arange(end - len(rows), end)
        end -= len(rows)
    assert sources is not None
    origin = Origin(oldest.edition, sources)
    return origin, -1 - sources[origin.own]
