"""Converts attribute values to Arrow: normalized for the measures, or exact for writing."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from spatial_health.common import buffers, marks
from spatial_health.common.mixed_values import as_text
from spatial_health.model.errors import ConfigError
from spatial_health.sources import text

if TYPE_CHECKING:
    from spatial_health.sources.reading import Reading

_PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_FROM_POSTGRES: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "bool": (bool, pa.bool_()),
    "int2": (int, pa.int16()),
    "int4": (int, pa.int32()),
    "int8": (int, pa.int64()),
    "float4": (float, pa.float32()),
    "float8": (float, pa.float64()),
    "numeric": (Decimal, None),
    "date": (date.fromisoformat, pa.date32()),
    "timestamp": (datetime.fromisoformat, pa.timestamp("us")),
    "timestamptz": (datetime.fromisoformat, pa.timestamp("us", "UTC")),
    "bytea": (lambda digits: bytes.fromhex(digits[2:]), pa.binary()),
}


def record_batch(columns: Iterable[tuple[str, Any]]) -> pa.RecordBatch:
    """A batch from (name, Python values) pairs. Mixed or nested values become text."""
    pairs = [(_encodable(name), _array(values)) for name, values in columns]
    return named_batch([array for _, array in pairs], [name for name, _ in pairs])


def from_postgres(values: Sequence[Any], type_name: str) -> pa.Array:
    """Convert a column's JSON values. It stays text if Arrow cannot hold one, such as `infinity`."""
    read, kind = _FROM_POSTGRES.get(type_name, (str, pa.string()))
    try:
        return pa.array([value if value is None else read(value) for value in values], kind)
    except (pa.ArrowException, ValueError, TypeError):
        return pa.array([value if value is None else str(value) for value in values], pa.string())


def named_batch(arrays: list[pa.Array], names: Iterable[str]) -> pa.RecordBatch:
    """A batch in which duplicate names get a numeric suffix, since Arrow cannot look them up."""
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in unique:
            name = f"{name}_{position}"
        unique[name] = None
    return pa.record_batch(arrays, names=list(unique))


def tidied(batch: pa.RecordBatch, reading: "Reading") -> pa.RecordBatch:
    """The batch with unique names, decoded text and no view types, which few kernels support."""
    if not batch.num_columns:
        return batch
    return named_batch([decoded(column, reading) for column in batch.columns], batch.schema.names)


def without_views(array: pa.Array) -> pa.Array:
    return array.cast(_PLAIN_TYPES[array.type]) if array.type in [*_PLAIN_TYPES] else array


def decoded(array: pa.Array, reading: "Reading") -> pa.Array:
    """Decode a text column. GDAL and Parquet pass bytes through even where UTF-8 is required."""
    array = without_views(array)
    if not _is_text(array) or _highest_byte(array) < 0x80:
        return array
    if reading.encoding is None and _is_utf8(array):
        return array
    encoding = reading.encoding or reading.options.encoding
    values = array.cast(pa.large_binary()).to_pylist()
    return pa.array([v if v is None else text.decode(v, encoding) for v in values], array.type)


def screened(batch: pa.RecordBatch, reading: "Reading") -> pa.RecordBatch:
    """Raise if the run needs text that could not be decoded. Other such columns are only noted."""
    needed = reading.options.needed_text
    for name, example in _undecoded(batch):
        if example is None and (needed.names or needed.everything):
            raise reading.needs_encoding(name, "the names of its columns")
        if example and needed.takes_in(name):
            raise reading.needs_encoding(example, f"column '{name}'")
        reading.undecoded.add(name)
    return batch


def require_decoded(batch: pa.RecordBatch, reading: "Reading") -> pa.RecordBatch:
    for name, example in _undecoded(batch):
        where = f"column '{name}'" if example else "the names of its columns"
        raise reading.needs_encoding(example or name, where)
    return batch


def _undecoded(batch: pa.RecordBatch) -> Iterator[tuple[str, str | None]]:
    """Yield (column, first undecodable value), with None as the value if the name is undecodable."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if text.UNDECODED.search(name):
            yield name, None
        if _is_text(column) and _highest_byte(column) >= text.FIRST_BYTE_OF_UNDECODED:
            import pyarrow.compute as pc  # slow to load, and seldom needed

            found = column.filter(pc.match_substring_regex(column, text.UNDECODED.pattern))
            if len(found):
                yield name, found[0].as_py()


def _is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def _is_utf8(array: pa.Array) -> bool:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _highest_byte(array: pa.Array) -> int:
    return int(buffers.as_bytes(array)[0].max(initial=0))


def marked(batch: pa.RecordBatch, name: str, mark: Mapping[bytes, bytes]) -> pa.RecordBatch:
    index = batch.schema.get_field_index(name)
    field = batch.schema.field(index)
    field = field.with_metadata({**(field.metadata or {}), **mark})
    return batch.set_column(index, field, batch.column(index))


def exact_batch(columns: Iterable[tuple[str, list[Any]]], reading: "Reading") -> pa.RecordBatch:
    """A batch from (name, Python values) pairs, without lossy coercion to a common type."""
    try:
        found = [(name, *_exact(values)) for name, values in columns]
        batch = named_batch([array for _, array, _ in found], [name for name, _, _ in found])
    except UnicodeEncodeError as error:
        shown = ascii(error.object[max(error.start - 30, 0) : error.end + 30])
        raise ConfigError(
            f"{reading.name} has invalid Unicode (an unpaired surrogate) in {shown}"
        ) from None
    for name, (_, _, mixed) in zip(batch.schema.names, found, strict=True):
        batch = marked(batch, name, marks.MIXED) if mixed else batch
    return require_decoded(batch, reading)


def _exact(values: list[Any]) -> tuple[pa.Array, bool]:
    """The array, and whether its values had to become text."""
    kinds = set(map(type, values)) - {type(None)}
    has_zones = any(hasattr(kind, "tzinfo") for kind in kinds)
    zones = {getattr(own, "tzinfo", None) for own in values if own is not None} if has_zones else ()
    if (len(kinds) < 2 and len(zones) < 2) or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            if not pa.types.is_nested((array := _whole(pa.array(values))).type):
                return array, False
    return pa.array(map(as_text, values), pa.string()), True


def _whole(array: Any) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _array(values: Any) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError, ValueError):
        array = None
    # The type of nested values would depend on which rows share a chunk.
    if array is None or pa.types.is_nested(array.type):
        return pa.array([_text(value) for value in values], pa.string())
    return _whole(array)


def _text(value: object) -> str | None:
    if value is None or (isinstance(value, float) and value != value):
        return None
    try:
        return _encodable(value if isinstance(value, str) else json.dumps(value, default=str))
    except (TypeError, ValueError):  # dict keys that JSON cannot encode
        return str(value)


def _encodable(value: str) -> str:
    return value.encode(errors="backslashreplace").decode()  # JSON may have lone surrogates
