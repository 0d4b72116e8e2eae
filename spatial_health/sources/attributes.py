"""Attribute values as Arrow, in a form that any measure can work on."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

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
    "bytea": (lambda text: bytes.fromhex(text[2:]), pa.binary()),
}


def record_batch(columns: Iterable[tuple[str, Any]]) -> pa.RecordBatch:
    """From names and their Python values. Mixed or nested values become text."""
    pairs = [(_encodable(name), _array(values)) for name, values in columns]
    return named_batch([array for _, array in pairs], [name for name, _ in pairs])


def from_postgres(values: Sequence[Any], type_name: str) -> pa.Array:
    """From the JSON of a table's column. It stays text if Arrow has no such value, as for `infinity`."""
    read, kind = _FROM_POSTGRES.get(type_name, (str, pa.string()))
    try:
        return pa.array([value if value is None else read(value) for value in values], kind)
    except (pa.ArrowException, ValueError, TypeError):
        return pa.array([value if value is None else str(value) for value in values], pa.string())


def named_batch(arrays: list[pa.Array], names: Iterable[str]) -> pa.RecordBatch:
    """A name that is repeated gets a number, since Arrow cannot look it up otherwise."""
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in unique:
            name = f"{name}_{position}"
        unique[name] = None
    return pa.record_batch(arrays, names=list(unique))


def tidied(batch: pa.RecordBatch) -> pa.RecordBatch:
    """With unique names, text that is UTF-8, and no view types, which few kernels take."""
    if not batch.num_columns:
        return batch
    return named_batch([_tidied(column) for column in batch.columns], batch.schema.names)


def without_views(array: pa.Array) -> pa.Array:
    return array.cast(_PLAIN_TYPES[array.type]) if array.type in [*_PLAIN_TYPES] else array


def _tidied(array: pa.Array) -> pa.Array:
    array = without_views(array)
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:  # GDAL and Parquet pass on whatever bytes were stored
            values = array.cast(pa.large_binary()).to_pylist()
            return pa.array([v if v is None else v.decode(errors="replace") for v in values])
    return array


def _array(values: Any) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError, ValueError):
        array = None
    # The type of nested values would depend on which rows share a chunk.
    if array is None or pa.types.is_nested(array.type):
        return pa.array([_text(value) for value in values], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _text(value: object) -> str | None:
    if value is None or (isinstance(value, float) and value != value):
        return None
    try:
        return _encodable(value if isinstance(value, str) else json.dumps(value, default=str))
    except (TypeError, ValueError):  # keys that JSON does not have
        return str(value)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON may have half of a surrogate pair
