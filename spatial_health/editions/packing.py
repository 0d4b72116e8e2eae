"""An edition as pieces of Parquet: whole, or as what has changed since its parent.

| piece | columns |
|---|---|
| `column NAME`, `shapes`, `systems` | `value`, and `row` unless it has every row's |
| `parents` | `value`: for each row its index in the parent, or -1. A whole edition has none |

A value that no piece has for its row is that of the parent's row. So a column that each load stamps
anew costs only itself.
"""

import base64
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common.parallel import on_all_cores
from spatial_health.editions.comparison import paired
from spatial_health.editions.edition import Description, Edition
from spatial_health.editions.values import identical
from spatial_health.geo.arrays import Indices
from spatial_health.model.base import Frozen

COLUMN, _SHAPES, _SYSTEMS, _PARENTS = "column ", "shapes", "systems", "parents"
_AT_ONCE = 100_000


class Header(Frozen):
    description: Description
    rows: int
    arrow_schema: str
    """In base 64. Parquet has no place for some of Arrow's types, such as times in seconds."""

    @property
    def fields(self) -> list[pa.Field]:
        return [*pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.arrow_schema)))]


@dataclass(frozen=True)
class Packed:
    header: Header
    pieces: Mapping[str, bytes]

    @property
    def is_whole(self) -> bool:
        return _PARENTS not in self.pieces


def pack(edition: Edition, parent: Edition | None = None) -> Packed:
    """It is whole unless `parent` has half of its rows."""
    parents = paired(parent, edition, edition.description.id_column).partners if parent else None
    if parent is None or parents is None or 2 * np.count_nonzero(parents >= 0) < len(edition):
        tables = {name: {"value": own} for name, own in _arrays(edition).items()}
    else:
        earlier = _arrays(parent)
        tables = {n: _changed(own, earlier.get(n), parents) for n, own in _arrays(edition).items()}
        tables[_PARENTS] = {"value": parents.astype(np.int32)}
    schema = base64.b64encode(edition.schema.serialize()).decode()
    return Packed(
        Header(description=edition.description, rows=len(edition), arrow_schema=schema),
        dict(zip(tables, on_all_cores(_as_parquet, tables.values()), strict=True)),
    )


def _arrays(edition: Edition) -> dict[str, Any]:
    columns = {COLUMN + name: own for name, own in edition.columns.items()}
    return {_SHAPES: edition.shapes, _SYSTEMS: edition.systems, **columns}


def _changed(values: Any, earlier: Any, parents: Indices) -> dict[str, Any]:
    if earlier is None or earlier.type != values.type or not len(earlier):
        return {"value": values}
    is_same = parents >= 0
    for start in range(0, len(values), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        is_same[some] &= identical(earlier.take(np.maximum(parents[some], 0)), values[some])
    rows = np.flatnonzero(~is_same)
    if 2 * len(rows) > len(values):
        return {"value": values}
    return {"row": rows.astype(np.int32), "value": values.take(rows)}


def _as_parquet(columns: Mapping[str, Any]) -> bytes:
    table, file = pa.table(columns), io.BytesIO()
    counting = [field.name for field in table.schema if pa.types.is_integer(field.type)]
    pq.write_table(
        table,
        file,
        compression="zstd",
        column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED") or None,
        use_dictionary=not counting and not pa.types.is_large_binary(table["value"].type),
        write_statistics=False,
    )
    return file.getvalue()


def unpack(lineage: Iterable[Packed]) -> Edition:
    """`lineage` is the edition, its parent and so on, up to one that is whole.

    Each value is copied once, from the latest piece that has it.
    """
    rest = iter(lineage)
    own = next(rest)
    fields = [field for field in own.header.fields if COLUMN + field.name in own.pieces]
    types = {_SHAPES: pa.large_binary(), _SYSTEMS: pa.int32()}
    types |= {COLUMN + field.name: field.type for field in fields}
    arrays = {name: _Gathered(own.header.rows, kind) for name, kind in types.items()}
    at, step = np.arange(own.header.rows), own
    while True:
        rows = np.full(step.header.rows + 1, -1)  # the last takes those that it does not have
        rows[at] = np.arange(len(at))
        for name, array in arrays.items():
            if not array.is_complete:
                array.add(_from_parquet(step.pieces[name]), rows[:-1])
        if step.is_whole:
            break
        parents = _from_parquet(step.pieces[_PARENTS])["value"].to_numpy()
        at, step = np.append(parents, -1)[at], next(rest)
    found = dict(zip(arrays, on_all_cores(_Gathered.whole, arrays.values()), strict=True))
    columns = {field.name: found[COLUMN + field.name] for field in fields}
    return Edition(
        own.header.description, pa.schema(fields), columns, found[_SHAPES], found[_SYSTEMS]
    )


def _from_parquet(piece: bytes) -> Any:
    return pq.ParquetFile(pa.BufferReader(piece)).read()


class _Gathered:
    """One array's values, as they are found in ever earlier pieces."""

    def __init__(self, rows: int, kind: pa.DataType) -> None:
        self._kind, self._parts, self._sources = kind, list[Any](), np.full(rows, -1)
        self.is_complete = False

    def add(self, piece: Any, final_rows: Indices) -> None:
        """`final_rows` says what each row of the piece's edition has become, or -1."""
        self.is_complete = "row" not in piece.column_names
        rows = final_rows if self.is_complete else final_rows[piece["row"].to_numpy()]
        new = np.flatnonzero(rows >= 0)
        new = new[self._sources[rows[new]] < 0]
        self._sources[rows[new]] = sum(map(len, self._parts)) + new
        self._parts += piece["value"].cast(self._kind).chunks

    def whole(self) -> Any:
        return pa.chunked_array(self._parts, self._kind).combine_chunks().take(self._sources)
