"""Lists, records and bytes as the text that PostgreSQL writes, so that a table equals its export."""

import json
import re
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import arrow, mixed_values

_NEEDS_QUOTES = re.compile(r'^$|^null$|[{},"\\\s]', re.ASCII | re.IGNORECASE)
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def is_nested_or_bytes(column: pa.Array) -> bool:
    return pa.types.is_nested(column.type) or "binary" in str(column.type)


def texts(column: pa.Array) -> list[str | None]:
    return [value if value is None else _text(value) for value in values(column)]


def respelt(text: str) -> str:
    """Normalise a JSON list. Formats without lists store them as JSON, with varying spacing."""
    try:
        return _text(json.loads(text))
    except (ValueError, RecursionError):
        return text


def values(column: pa.Array) -> list[Any]:
    """Like `to_pylist`, but times become UTC text, since their Python types vary by version."""
    column = arrow.plain(column)
    kind = column.type
    found: list[Any]
    if pa.types.is_struct(kind):
        fields = zip(*map(values, column.flatten()), strict=True)
        found = [dict(zip(kind.names, own, strict=True)) for own in fields] or [{}] * len(column)
    elif pa.types.is_map(kind):
        return values(column.cast(pa.list_(kind.field(0))))
    elif pa.types.is_nested(kind) and not pa.types.is_union(kind):
        items = iter(values(column.flatten()))
        found = [[*islice(items, n or 0)] for n in pc.list_value_length(column).to_pylist()]
    elif pa.types.is_duration(kind):
        found = [f"{count} {kind.unit}" for count in column.cast(pa.int64()).to_pylist()]
    elif pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        zone = "+00" if getattr(kind, "tz", None) else ""
        spelt = (column.cast(pa.timestamp(kind.unit)) if zone else column).cast(pa.string())
        spelt = pc.replace_substring_regex(spelt, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
        found = [f"{text}{zone}" for text in spelt.to_pylist()]
    elif pa.types.is_float32(kind):  # or 0.1 would be 0.10000000149
        return values(column.cast(pa.string()).cast(pa.float64()))
    else:
        return list(column.to_pylist())
    return [own if valid else None for own, valid in zip(found, arrow.valid(column), strict=True)]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_element, value)) + "}"
    if isinstance(value, bool):
        return "t" if value else "f"
    if isinstance(value, float):
        return _NOT_FINITE.get(repr(value), repr(value).removesuffix(".0"))
    return value if isinstance(value, str) else str(mixed_values.as_text(value))


def _element(value: Any) -> str:
    if value is None:
        return "NULL"
    text = _text(value)
    if isinstance(value, list) or not _NEEDS_QUOTES.search(text):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
