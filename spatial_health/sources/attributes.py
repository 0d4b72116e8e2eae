"""Converts attribute values to Arrow: normalized for the measures, or exact for writing."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from spatial_health.common import buffers, marks
from spatial_health.common.mixed_values import as_text
from spatial_health.geo.chunk import Columns
from spatial_health.model.errors import ConfigError
from spatial_health.sources import text
from spatial_health.sources.reading import Reading

_PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class Original(NamedTuple):
    """A column exactly as the source stores it."""

    name: str
    values: pa.Array
    marks: Mapping[bytes, bytes] = {}
    """Its field metadata: see `common/marks.py`."""


def record_batch(columns: Iterable[tuple[str, Any]]) -> pa.RecordBatch:
    """A batch from (name, Python values) pairs."""
    pairs = [(_encodable(name), normalized(values)) for name, values in columns]
    return named_batch([array for _, array in pairs], [name for name, _ in pairs])


def named_batch(arrays: list[pa.Array], names: Iterable[str]) -> pa.RecordBatch:
    return pa.record_batch(arrays, names=_unique(names))


def _unique(names: Iterable[str]) -> list[str]:
    """Duplicate names get a numeric suffix, since Arrow cannot look them up."""
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in unique:
            name = f"{name}_{position}"
        unique[name] = None
    return list(unique)


def without_views(array: pa.Array) -> pa.Array:
    return array.cast(_PLAIN_TYPES[array.type]) if array.type in [*_PLAIN_TYPES] else array


def decoded(array: pa.Array, reading: Reading) -> pa.Array:
    """Decode a text column. GDAL and Parquet pass bytes through even where UTF-8 is required."""
    array = without_views(array)
    if not _is_text(array) or _highest_byte(array) < 0x80:
        return array
    if reading.encoding is None and _is_utf8(array):
        return array
    encoding = reading.encoding or reading.options.encoding
    values = array.cast(pa.large_binary()).to_pylist()
    return pa.array([v if v is None else text.decode(v, encoding) for v in values], array.type)


def screened(batch: pa.RecordBatch, reading: Reading) -> pa.RecordBatch:
    """Raise if the run needs text that could not be decoded. Other such columns are only noted."""
    needed = reading.options.needed_text
    for name, example in _undecoded(batch.schema.names, batch.columns):
        if needed.everything or (needed.includes(name) if example else needed.names):
            raise reading.needs_encoding(name, example)
        reading.undecoded.add(name)
    return batch


def originals(reading: Reading, columns: Sequence[Original]) -> Columns:
    """The result of `Chunk.originals`. Raises for text that could not be decoded."""
    names = _unique(column.name for column in columns)
    for name, example in _undecoded(names, [column.values for column in columns]):
        raise reading.needs_encoding(name, example)
    return [
        (pa.field(name, own.values.type, metadata=own.marks or None), own.values)
        for name, own in zip(names, columns, strict=True)
    ]


def _undecoded(names: list[str], columns: list[pa.Array]) -> Iterator[tuple[str, str | None]]:
    """Yield (column, first undecodable value), with None as the value if the name is undecodable."""
    for name, column in zip(names, columns, strict=True):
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


def exact(reading: Reading, name: str, values: list[Any]) -> Original:
    """Python values, without lossy coercion to a common type. Mixed ones are encoded as text."""
    kinds = set(map(type, values)) - {type(None)}
    has_zones = any(hasattr(kind, "tzinfo") for kind in kinds)
    zones = {getattr(own, "tzinfo", None) for own in values if own is not None} if has_zones else ()
    try:
        name.encode()  # a name may have a surrogate too
        if (len(kinds) < 2 and len(zones) < 2) or kinds == {int, float}:
            with suppress(pa.ArrowException, OverflowError, TypeError):
                if not pa.types.is_nested((array := _whole(pa.array(values))).type):
                    return Original(name, array)
        return Original(name, pa.array(map(as_text, values), pa.string()), marks.MIXED)
    except UnicodeEncodeError as error:
        shown = ascii(error.object[max(error.start - 30, 0) : error.end + 30])
        raise ConfigError(
            f"{reading.name} has invalid Unicode (an unpaired surrogate) in {shown}"
        ) from None


def _whole(array: Any) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def normalized(values: Any) -> pa.Array:
    """Python or pandas values in one type. Mixed or nested ones become text."""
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
