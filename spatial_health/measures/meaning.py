"""Hashes of normalised values, so that `1`, `1.0` and a CSV's `"1"` are equal.

Null, NaN and empty text are blank, and hash to 0. Text is parsed as a number, a boolean or an ISO
time where possible. A number with a leading zero, such as a postcode, stays text.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spatial_health.common import arrow, buffers, hashing, nested_values
from spatial_health.geo.arrays import Floats, Mask

BLANK, NUMBER, TIME, TEXT = range(4)

_WHOLE = r"^-?(0|[1-9]\d{0,17})$"
_FRACTION = r"^-?(0|[1-9]\d{0,17})(\.\d+|(\.\d+)?[eE][-+]?\d{1,2})$"
_TIME = (
    r"^(?P<day>\d{4}[-/]\d\d[-/]\d\d)(?:[T ](?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:\.(?P<milli>\d{1,3})\d*)?)?"
    r"(?:Z| ?(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?$"
)
_SPELLINGS = {_WHOLE: "int64", _FRACTION: "float64", r"^(?i:true|false)$": "bool", _TIME: None}
_MAY_SPELL = np.isin(np.arange(256), list(b"-0123456789tTfF"))
"""A quick filter: the first bytes that can start a match of `_SPELLINGS`."""
# Formats round floats differently, so drop 12 mantissa bits. About 12 significant digits remain.
_NOISE_BITS = 12
SECOND = 1000
"""Times are in milliseconds."""
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
HALF_DAY = DAY // 2


class Meaning(NamedTuple):
    """The hash, kind and numeric value of each value in a column."""

    hashes: NDArray[np.uint32]
    kinds: NDArray[np.uint8]
    numbers: Floats
    """The number, or the time in milliseconds since 1970. NaN for the other kinds."""

    @classmethod
    def of_blanks(cls, rows: int) -> "Meaning":
        return cls(np.zeros(rows, np.uint32), np.zeros(rows, np.uint8), np.full(rows, np.nan))

    def put(self, where: Any, found: "Meaning") -> None:
        self.hashes[where], self.kinds[where], self.numbers[where] = found


def of(column: Any) -> Meaning:
    """Normalise and hash the values of an Arrow array."""
    if len(column := arrow.plain(column)) and not column.null_count:
        return _of_values(column)
    found = Meaning.of_blanks(len(column))
    if column.null_count < len(column):
        found.put(arrow.valid(column), _of_values(column.drop_null()))
    return found


def as_ids(column: Any) -> Any:
    """Normalise ids to text: 7 and 7.0 are equal, 007 is different, and blanks become null."""
    column = arrow.plain(column)
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.equal(pc.trunc(column), column)).as_py():  # Arrow would write 1e+15
            column = column.cast(pa.decimal256(76, 0), safe=False)
    texts = pc.replace_substring_regex(_trimmed(column), r"^(-?\d+)\.0*$", r"\1")
    return arrow.null_if_empty(texts)


def as_text(column: Any) -> Any:
    """Convert to text. Native lists and JSON lists in a text column get the same form."""
    texts = _trimmed(column)
    if (lists := pc.starts_with(texts, "[").fill_null(False)).true_count:
        own = map(nested_values.respelt, texts.filter(lists).to_pylist())
        encoded = [text.encode(errors="backslashreplace") for text in own]
        return pc.replace_with_mask(texts, lists, pa.array(encoded, pa.string()))
    return texts


def _trimmed(column: Any) -> Any:
    """Convert to text, and trim the whitespace that some formats pad with."""
    if not nested_values.is_nested_or_bytes(column):
        with suppress(pa.ArrowException):
            return pc.ascii_trim_whitespace(column.cast(pa.string()))
    return pa.array(nested_values.texts(column), pa.string())


def _of_values(column: Any) -> Meaning:
    kind = column.type
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind):
        return _of_whole(column.cast(pa.int64(), safe=False).to_numpy(), NUMBER)
    if pa.types.is_floating(kind):
        return of_fractions(column.cast(pa.float64()).to_numpy())
    if pa.types.is_date(kind):
        return _of_whole(column.cast(pa.date64()).cast(pa.int64()).to_numpy(), TIME)
    if pa.types.is_timestamp(kind):
        ticks = column.cast(pa.int64()).to_numpy()
        per_millisecond = np.timedelta64(1, "ms") // np.timedelta64(1, kind.unit)
        return _of_whole(ticks * SECOND if kind.unit == "s" else ticks // per_millisecond, TIME)
    distinct = as_text(column).dictionary_encode()
    which = distinct.indices.to_numpy().astype(np.intp)
    return Meaning(*(part.take(which) for part in _of_texts(distinct.dictionary)))


def _hashed(bits: Any, kind: int) -> NDArray[np.uint32]:
    hashes = hashing.high_half(hashing.mixed(hashing.mixed(bits) + np.uint64(kind)))
    return np.maximum(hashes.astype(np.uint32), 1)


def _of_whole(values: Any, kind: int) -> Meaning:
    return Meaning(_hashed(values, kind), np.full(len(values), kind, np.uint8), values * 1.0)


def of_fractions(values: Floats) -> Meaning:
    with np.errstate(all="ignore"):
        whole, single = values.astype(np.int64), values.astype(np.float32)
    is_whole = whole == values
    # Undo float32 widening: a format that has only doubles stores 0.1 as 0.10000000149.
    with np.errstate(all="ignore"):
        widened = (np.abs(single - values) <= 1e-15 + 1e-14 * np.abs(values)) & ~is_whole
    if (widened := widened & (np.abs(values) > 1e-6)).any():
        values = values.copy()
        values[widened] = pa.array(single[widened]).cast(pa.string()).cast(pa.float64()).to_numpy()
    rounded = (values.view(np.int64) + (1 << _NOISE_BITS - 1)) >> _NOISE_BITS << _NOISE_BITS
    with np.errstate(all="ignore"):
        nearly = rounded.view(np.float64).astype(np.int64)
    bits = np.where(is_whole, whole, np.where(nearly == rounded.view(np.float64), nearly, rounded))
    filled = ~np.isnan(values)
    return Meaning(_hashed(bits, NUMBER) * filled, filled * np.uint8(NUMBER), values)


def matching(texts: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def _of_texts(texts: Any) -> Meaning:
    filled = pc.binary_length(texts).to_numpy() > 0
    hashes = _hashed(hashing.of_bytes(texts), TEXT) * filled
    found = Meaning(hashes, filled * np.uint8(TEXT), np.full(len(texts), np.nan))
    data, edges = buffers.as_bytes(texts)
    at = np.flatnonzero(filled)
    at = at[_MAY_SPELL.take(data.take(edges[at]))]
    for pattern, kind in _SPELLINGS.items():
        if len(at) and (fits := matching(texts.take(at), pattern)).any():
            some = texts.take(at[fits])
            found.put(at[fits], _of_times(some) if kind is None else _of_values(some.cast(kind)))
            at = at[~fits]
    return found


def _of_times(texts: Any) -> Meaning:
    parts = pc.extract_regex(texts, _TIME)

    def number(name: str) -> Any:
        digits = pc.utf8_rpad(parts.field(name), 3 if name == "milli" else 1, "0")
        return digits.cast(pa.int64()).to_numpy()

    spelt = pc.replace_substring(parts.field("day"), "/", "-")
    days = pc.strptime(spelt, "%Y-%m-%d", "ms", error_is_null=True)
    zone = number("zone_hour") * HOUR + number("zone_minute") * MINUTE
    zone *= np.where(matching(parts.field("sign"), "-"), -1, 1)
    clock = number("hour") * HOUR + number("minute") * MINUTE + number("second") * SECOND
    moments = days.cast(pa.int64()).fill_null(0).to_numpy() + clock + number("milli") - zone
    found = _of_whole(moments, TIME)
    no_date = ~arrow.valid(days)
    found.hashes[no_date] = _hashed(hashing.of_bytes(texts.filter(no_date)), TEXT)
    found.kinds[no_date], found.numbers[no_date] = TEXT, np.nan
    return found
