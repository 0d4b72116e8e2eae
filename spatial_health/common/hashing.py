"""Hashes of whole columns, in numpy.

They are PostgreSQL's `hashint8` and `hashtext` (Bob Jenkins's lookup3), which the server computes
cheaply and keeps the same between versions. So a table and a file sample the same rows. No hash
library has this variant.
"""

import re
import zlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatial_health.common.buffers import as_bytes, pieces

Hashes = NDArray[np.uint32]

_SEED = 0x9E3779B9 + 3923095
# The loop runs once for each 12 bytes of the longest text, so longer ones are hashed one by one.
_LONGEST_TEXT = 240
_IN_CACHE = 1 << 15
_FIRST_BYTES = (np.tri(12, k=-1, dtype=np.uint8) * np.uint8(255)).view("<u4")
"""By their number, a mask for the first bytes of three words."""


def _rotated(values: Hashes, bits: int) -> Hashes:
    return (values << np.uint32(bits)) | (values >> np.uint32(32 - bits))


def _mix(a: Hashes, b: Hashes, c: Hashes) -> tuple[Hashes, Hashes, Hashes]:
    for bits in (4, 6, 8, 16, 19, 4):
        a, b, c = b, c + b, (a - c) ^ _rotated(c, bits)
    return a, b, c


def _finish(a: Hashes, b: Hashes, c: Hashes, *, wide: bool = False) -> Any:
    for bits in (14, 11, 25, 16, 4, 14, 24):
        a, b, c = b, (c ^ b) - _rotated(b, bits), a
    return (a.astype(np.uint64) << np.uint64(32)) + b if wide else b


def of_integers(values: NDArray[np.int64]) -> Hashes:
    high = (values >> 32).astype(np.uint32)
    folded = values.astype(np.uint32) ^ np.where(values < 0, ~high, high)
    start = np.full(len(values), _SEED + 4, dtype=np.uint32)
    return np.asarray(_finish(start + folded, start, start))


def of_texts(array: Any, *, wide: bool = False) -> Any:
    """Of an Arrow array of text or bytes. `wide` gives 64 bits, which millions of ids do not share."""
    data, edges = as_bytes(array)
    data = np.concatenate([data, np.zeros(12, np.uint8)])
    at, lengths = edges[:-1].copy(), np.diff(edges)
    long = {
        i: zlib.crc32(data[at[i] : at[i] + lengths[i]].data)
        for i in np.flatnonzero(lengths > _LONGEST_TEXT)
    }

    left = lengths * (lengths <= _LONGEST_TEXT)
    a, b, c = np.tile(lengths.astype(np.uint32) + np.uint32(_SEED), (3, 1))
    while len(rows := np.flatnonzero(left >= 12)):
        words = pieces(data, at[rows], 12).view("<u4").T
        a[rows], b[rows], c[rows] = _mix(a[rows] + words[0], b[rows] + words[1], c[rows] + words[2])
        at[rows] += 12
        left[rows] -= 12
    tail = (pieces(data, at, 12).view("<u4") & _FIRST_BYTES.take(left, axis=0)).T
    hashes = _finish(a + tail[0], b + tail[1], c + (tail[2] << np.uint32(8)), wide=wide)
    hashes[list(long)] = list(long.values())
    return hashes


def mixed(values: Any) -> NDArray[np.uint64]:
    """64 well-spread bits for each integer or float (the last step of SplitMix64)."""
    bits = values.view(np.uint64).copy() if values.itemsize == 8 else values.astype(np.uint64)
    for start in range(0, len(bits), _IN_CACHE):
        some = bits[start : start + _IN_CACHE]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            some ^= some >> np.uint64(shift)
            some *= np.uint64(factor)
        some ^= some >> np.uint64(31)
    return np.asarray(bits)


def _column_weight(name: str) -> int:
    """Keeps two columns from standing in for each other in the hash of a row."""
    return zlib.crc32(name.encode(errors="replace")) % (1 << 20) | 1


def of_attributes(batch: Any, rows: int, left_out: Collection[str] = ()) -> NDArray[np.int64]:
    """A number for each row of a record batch. A null counts as a column that is not there."""
    total = np.zeros(rows, dtype=np.int64)
    for name, column in zip(batch.schema.names, batch.columns, strict=True) if batch else ():
        if name not in left_out:
            total += _of_column(column).astype(np.int64) * _column_weight(name)
    return total


def plain(column: Any) -> Any:
    """An Arrow column without its extension type or its dictionary."""
    column = getattr(column, "storage", column)
    return plain(column.dictionary_decode()) if hasattr(column, "dictionary_decode") else column


def is_text(column: Any) -> bool:
    return str(column.type).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def valid(column: Any) -> NDArray[np.bool_]:
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    bits = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].astype(bool)


def _of_column(column: Any) -> Hashes:
    import pyarrow as pa

    column = plain(column)
    kind = column.type
    if column.null_count == len(column):
        return np.zeros(len(column), dtype=np.uint32)
    if pa.types.is_struct(kind):
        return of_integers(of_attributes(pa.RecordBatch.from_struct_array(column), len(column)))
    if is_text(column):
        hashes = of_texts(column)
    elif pa.types.is_primitive(kind) and kind.bit_width in (8, 16, 32, 64):
        layout = f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.bit_width // 8}"
        values = np.frombuffer(column.buffers()[1], layout)[column.offset :][: len(column)]
        with np.errstate(all="ignore"):
            bits = values.astype(np.int64, copy=False)
            if pa.types.is_floating(kind):  # JSON's 2 and 2.0 are one value
                bits = np.where(bits == values, bits, values.astype(np.float64).view(np.int64))
        high = bits >> 32
        hashes = of_integers(bits) + of_integers(high if high.any() else high[:1]) * np.uint32(3)
    elif pa.types.is_boolean(kind):
        return _of_column(column.cast(pa.int8()))
    else:
        from spatial_health.common import nested_values

        # Ledgers have the hashes of the other values as Python writes them.
        has_times = re.search(r"(timestamp|time64|duration)\[", str(kind))
        listed = nested_values.values(column) if has_times else column.to_pylist()
        texts = (repr(value).encode(errors="replace") for value in listed)
        hashes = np.fromiter(map(zlib.crc32, texts), np.uint32, len(column))
    return np.asarray(hashes * valid(column) if column.null_count else hashes)
