"""Chooses one output type per column that holds every chunk's values without loss."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from spatial_health.common import arrow, marks, nested_values, times
from spatial_health.common.mixed_values import as_text
from spatial_health.common.names import unused_name
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.column_types import common_type

_DIGITS_OF_A_DOUBLE = 15
_WKB = pa.large_binary()


class CannotKeep(Exception):
    """Raised when the output format cannot store a column or a value."""


@dataclass(frozen=True)
class Part:
    """A column's values in one chunk."""

    values: pa.Array
    marks: dict[bytes, bytes]
    untyped: bool

    def has(self, mark: dict[bytes, bytes]) -> bool:
        return mark.items() <= self.marks.items()

    @property
    def is_empty(self) -> bool:
        return bool(self.values.null_count == len(self.values))


def parts_of(chunk: Chunk, indices: Indices) -> dict[str, Part]:
    return {
        field.name: Part(arrow.plain(values), field.metadata or {}, chunk.untyped)
        for field, values in chunk.as_they_came(indices)
    }


class Column:
    """Infers a column's type. Call `note`, `propose_type`, `check_conversion`, then `converted`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.field = pa.field(name, pa.string())
        self.as_text = False
        """Whether the values are written as text because no other type fits them all."""
        self.has_nan = False
        self._kinds: dict[tuple[Any, bool], Part] = {}
        """Maps (Arrow type, is a timestamp stored as text) to the first such value seen."""
        self._declared = pa.null()
        self._marks: dict[bytes, bytes] | None = None
        self.is_mixed = False

    def has(self, mark: dict[bytes, bytes]) -> bool:
        """Whether every part of the column has this field metadata (see `common/marks.py`)."""
        return mark.items() <= (self._marks or {}).items()

    @property
    def remaining_marks(self) -> dict[bytes, bytes]:
        """The marks that still apply after the values are converted."""
        spent = *marks.TIME.items(), *marks.MIXED.items()
        return dict(item for item in (self._marks or {}).items() if item not in spent)

    def note(self, part: Part) -> None:
        shared = part.marks if self._marks is None else self._marks
        self._marks = dict(shared.items() & part.marks.items())
        if part.is_empty:
            declared = pa.timestamp("ms") if part.has(marks.TIME) else part.values.type
            self._declared = self._declared if types.is_null(declared) else declared
            return
        self.is_mixed |= part.has(marks.MIXED)
        if (kind := (part.values.type, part.has(marks.TIME))) not in self._kinds:
            first = part.values.drop_null().take([0])
            self._kinds[kind] = Part(first, part.marks, part.untyped)

    def propose_type(self, in_geopackage: bool) -> None:
        kinds = [
            times.type_of(part.values) if part.has(marks.TIME) else part.values.type
            for part in self._kinds.values()
        ] or [pa.string() if types.is_null(self._declared) else self._declared]
        self.is_mixed |= len({*map(_family, kinds)}) > 1
        if in_geopackage and all(map(types.is_timestamp, kinds)):
            self.field = pa.field(self.name, pa.string(), metadata=marks.TIME)
            return
        kind = kinds[0]
        for other in kinds[1:]:
            kind = common_type(kind, other)
        kind = _in_geopackage(kind) if in_geopackage else kind
        is_text = kind is not None and _family(kind) == "text"
        if kind is None or self.is_mixed or (is_text and _family(kinds[0]) != "text"):
            self._fall_back_on_text()
        else:
            # Keep GDAL's field metadata, such as the width and the alias.
            own = {k: v for k, v in (self._marks or {}).items() if k.startswith(b"GDAL:")}
            self.field = pa.field(self.name, kind, metadata=own if in_geopackage else None)

    def check_conversion(self, part: Part) -> None:
        try:
            values = self.converted(part)
        except (pa.ArrowException, ValueError):
            self._fall_back_on_text()
        else:
            self.has_nan |= types.is_floating(values.type) and pc.is_nan(values).true_count > 0

    def _fall_back_on_text(self) -> None:
        self.field = pa.field(self.name, pa.string())
        self.as_text = True
        self.has_nan = False

    def converted(self, part: Part) -> pa.Array:
        """Convert the part to the column's type. Raises if a value would change."""
        values, kind = part.values, self.field.type
        if part.is_empty:
            return pa.nulls(len(values), kind)
        if self.as_text:
            return _text(part, among_others=self.is_mixed and not part.untyped)
        if self.field.metadata == marks.TIME:
            return times.for_gdal(values)
        if part.has(marks.TIME):
            return times.in_one_zone(values, kind)
        if types.is_decimal(values.type) and types.is_floating(kind):
            if values.type.precision > _DIGITS_OF_A_DOUBLE:
                raise ValueError("too many digits")
            values = values.cast(pa.string())  # a direct cast may miss the nearest double
        return values.cast(kind)


def to_write(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Drop redundant columns and assign the final names. Call it after noting all parts."""
    kept = {name: column for name, column in columns.items() if not column.has(marks.REDUNDANT)}
    for column in (c for c in kept.values() if c.name.startswith(marks.SPARE_NAME)):
        column.name = unused_name(column.name[1:], kept)
    return kept


def joined(
    chunks: Sequence[tuple[int, Mapping[str, Part]]],
) -> tuple[list[pa.Field], list[pa.Array], list[str]]:
    """Concatenate chunks, each given as (row count, parts), into whole columns.

    Returns the fields, the arrays, and the names of the columns with mixed types.
    """
    columns: dict[str, Column] = {}
    for name, part in (item for _, parts in chunks for item in parts.items()):
        columns.setdefault(name, Column(name)).note(part)
    fields, arrays = [], []
    for name, column in to_write(columns).items():
        column.propose_type(in_geopackage=False)
        for part in (parts[name] for _, parts in chunks if name in parts):
            column.check_conversion(part)
        kind = column.field.type
        own = [column.converted(p[name]) if name in p else pa.nulls(n, kind) for n, p in chunks]
        fields.append(column.field.with_metadata(column.remaining_marks))
        arrays.append(pa.chunked_array(own, kind).combine_chunks())
    return fields, arrays, [own.name for own in columns.values() if own.is_mixed]


def taken(
    chunks: Sequence[Any], rows: Indices, take: Callable[[Any, Indices], Any] = arrow.take
) -> pa.Array:
    """Take rows from binary chunks. Arrow's own `take` would first concatenate all the chunks."""
    starts = np.cumsum([0, *map(len, chunks)])
    order = np.argsort(rows, kind="stable")
    some = np.split(rows[order], rows[order].searchsorted(starts[1:-1]))
    each = zip(chunks, some, starts, strict=False)
    found = whole(pa.chunked_array([take(c, at - n) for c, at, n in each if len(at)], _WKB))
    return found if (np.diff(rows) >= 0).all() else found.take(np.argsort(order))


def whole(chunked: pa.ChunkedArray) -> pa.Array:
    """Combine the chunks into one array. Unlike Arrow, this does not copy a single chunk."""
    return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()


def _family(kind: pa.DataType) -> str:
    """The type's family. Only types of one family can share a lossless common type."""
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "number"
    if types.is_string(kind) or types.is_large_string(kind):
        return "text"
    if types.is_nested(kind):
        return "nested"
    return str(kind).removeprefix("large_").partition("[")[0]


def _in_geopackage(kind: pa.DataType) -> pa.DataType | None:
    if types.is_unsigned_integer(kind):
        return pa.int64()
    if types.is_decimal(kind) or types.is_float16(kind):
        return pa.float64()
    if types.is_date(kind):
        return pa.date32()
    if "binary" in _family(kind):
        return pa.binary()
    return kind if _family(kind) in ("number", "text", "bool") else None


def _text(part: Part, *, among_others: bool) -> pa.Array:
    values, kind = part.values, part.values.type
    if types.is_timestamp(kind):
        return times.with_every_digit(values)
    if types.is_duration(kind):  # a cast would leave out the unit
        counts = values.cast(pa.int64()).to_pylist()
        return pa.array([n if n is None else f"{n} {kind.unit}" for n in counts], pa.string())
    to_mark_off = _family(kind) == "text" and among_others and not part.has(marks.MIXED)
    if to_mark_off or types.is_nested(kind) or "binary" in _family(kind):
        # Python has no type for nanoseconds, unless pandas is installed.
        plain_values = nested_values.values(values) if "[ns" in str(kind) else values.to_pylist()
        return pa.array(map(as_text, plain_values), pa.string())
    return values.cast(pa.string())
