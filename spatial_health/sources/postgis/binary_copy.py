"""Turns PostgreSQL's binary `COPY` data, or its text, into Arrow columns without a loop over rows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common.buffers import pieces

NUMBERS = {"bool": "?", "int2": "i2", "int4": "i4", "int8": "i8", "float4": "f4", "float8": "f8"}
"""These types and `bytea` are sent as they are, and all others as text."""
FROM_TEXT = {
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "numeric": None,
}
_SIGNATURE, _HEADER_BYTES, _WIDEST = b"PGCOPY", 19, 8


def columns_of(block: bytearray, lengths: Sequence[int], types: Sequence[str]) -> list[Any]:
    """`block` has whole rows of these `lengths`, with the header and the trailer if they came."""
    at = np.cumsum([0, *lengths[:-1]])
    at[0] = _HEADER_BYTES * block.startswith(_SIGNATURE)
    data = np.frombuffer(block + bytes(_WIDEST), np.uint8)
    at = at[pieces(data, at, 2).view(">i2")[:, 0] > 0] + 2
    found = []
    for kind in types:
        sizes = pieces(data, at, 4).view(">i4")[:, 0].astype(np.int64)
        start = at + 4
        at = at + 4 + np.maximum(sizes, 0)
        if layout := NUMBERS.get(kind):
            own = pieces(data, start, np.dtype(layout).itemsize).view(f">{layout}")[:, 0]
            found.append(pa.array(own.astype(layout), mask=sizes < 0))
            continue
        # A zero-copy view: even elements are this column's values, odd ones the bytes between.
        edges = pa.py_buffer(np.append(np.column_stack([start, at]), at[-1:] if len(at) else 0))
        both = pa.Array.from_buffers(
            pa.large_binary(), 2 * len(at), [None, edges, pa.py_buffer(data)]
        )
        own = both.take(pa.array(2 * np.arange(len(at)), mask=sizes < 0))
        found.append(own if kind == "bytea" else typed(_decoded(own), kind))
    return found


def _decoded(column: Any) -> Any:
    """Decode as UTF-8, escaping the invalid bytes that a SQL_ASCII database may hold."""
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        texts = (
            v if v is None else v.decode(errors="backslashreplace") for v in column.to_pylist()
        )
        return pa.array(texts, pa.string())


def typed(texts: Any, kind: str) -> Any:
    """Cast from text. The column stays text if Arrow cannot hold a value, such as `infinity`."""
    if kind == "bytea":
        return pa.array((own and bytes.fromhex(own[2:]) for own in texts.to_pylist()), pa.binary())
    with suppress(pa.ArrowException, ValueError):
        if kind in NUMBERS:
            return texts.cast(pa.from_numpy_dtype(np.dtype(NUMBERS[kind])))
        if kind in FROM_TEXT:
            return texts.cast(FROM_TEXT[kind] or _decimal_for(texts))
    return texts


def _decimal_for(texts: Any) -> Any:
    parts = pc.extract_regex(texts, r"^-?(?P<whole>\d*)\.?(?P<fraction>\d*)")
    whole, scale = (pc.max(pc.binary_length(own)).as_py() or 0 for own in parts.flatten())
    return (pa.decimal128 if whole + scale <= 38 else pa.decimal256)(max(whole + scale, 1), scale)
