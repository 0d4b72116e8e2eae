"""Vectorised column hashes. They must not change between releases, since ledgers store them."""

import zlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatial_health.common.arrow import is_text, numbers_in, plain, valid

Hashes = NDArray[np.uint64]
_IN_CACHE = 1 << 15


def of_bytes(values: Any) -> Hashes:
    """The CRC-32 of each value of an Arrow array of text or bytes. A null counts as empty."""
    own = values.cast("large_binary").fill_null(b"").to_numpy(zero_copy_only=False)
    return np.fromiter(map(zlib.crc32, own), np.uint64, len(own))


def of_name(name: str) -> np.uint64:
    """The hash of a column's name. It is odd, so that it can also be a multiplier."""
    return np.uint64(zlib.crc32(name.encode(errors="replace")) | 1)


def mixed(values: Any) -> Hashes:
    """A 64-bit hash of each integer or float: the SplitMix64 finalizer."""
    bits = values.view(np.uint64).copy() if values.itemsize == 8 else values.astype(np.uint64)
    for start in range(0, len(bits), _IN_CACHE):
        some = bits[start : start + _IN_CACHE]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            some ^= some >> np.uint64(shift)
            some *= np.uint64(factor)
        some ^= some >> np.uint64(31)
    return np.asarray(bits)


def high_half(hashes: Hashes) -> Hashes:
    """The high 32 bits of 64-bit hashes. Many of those can be summed without overflow."""
    return hashes >> np.uint64(32)


def shifted_up(values: Any) -> Any:
    """32-bit values in the high half of 64 bits, so that another can be added in the low half."""
    return values.astype(np.uint64) << np.uint64(32)


def of_attributes(batch: Any, rows: int, left_out: Collection[str] = ()) -> Hashes:
    """A hash of each row of a record batch. A null hashes the same as a missing column."""
    total = np.zeros(rows, dtype=np.uint64)
    for name, column in zip(batch.schema.names, batch.columns, strict=True) if batch else ():
        if name not in left_out and (column := plain(column)).null_count < len(column):
            own = _of_column(column, of_name(name))
            total += own * valid(column) if column.null_count else own
    return total


def as_bytes(column: Any) -> Any:
    """Convert any Arrow column to text or bytes, keeping distinct values distinct."""
    import pyarrow as pa

    from spatial_health.common import nested_values

    if is_text(column):
        return column
    listed = nested_values.values(column)
    texts = (own if own is None else ascii(own) for own in listed)
    return pa.array(texts, pa.large_string())


def _of_column(column: Any, seed: np.uint64) -> Hashes:
    if (values := numbers_in(column)) is None:
        distinct = as_bytes(column).dictionary_encode()
        hashes = mixed(of_bytes(distinct.dictionary) + seed)
        return np.asarray(hashes.take(distinct.indices.fill_null(0).to_numpy()))
    with np.errstate(all="ignore"):
        bits = values.astype(np.int64)
        if values.dtype.kind == "f":  # JSON's 2 and 2.0 are one value
            bits = np.where(bits == values, bits, values.astype(np.float64).view(np.int64))
    return mixed(bits.view(np.uint64) + seed)
