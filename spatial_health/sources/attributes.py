"""Attribute values from Python, as Arrow."""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa


def record_batch(columns: Iterable[tuple[str, Any]]) -> pa.RecordBatch:
    """From names and their values. A column of mixed types becomes text."""
    pairs = [(_encodable(name), _array(values)) for name, values in columns]
    return pa.record_batch([array for _, array in pairs], names=[name for name, _ in pairs])


def _array(values: Any) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError, ValueError):
        return pa.array([None if value is None else _text(value) for value in values], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _text(value: object) -> str:
    return _encodable(value if isinstance(value, str) else json.dumps(value, default=str))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON may have half of a surrogate pair
