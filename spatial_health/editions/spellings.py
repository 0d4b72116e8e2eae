"""One spelling for the PostgreSQL types that files write differently: money, inet, time, interval."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import arrow
from spatial_health.measures import meaning

Respell = Callable[[Any], Any]
"""Turns an Arrow array into text. A value that it does not recognise stays as it is."""

_MONEY = r"^-?\$[\d,]+\.\d+$"
_INET = r"^[\da-f]*[.:][\da-f.:]+/\d+$"
_SPAN = r"^([-+]?\d+ (year|mon|day)s? ?)*([-+]?\d\d+:\d\d:\d\d(\.\d+)?)?$"
# Both read their fields as years, months, days, hours, minutes and seconds.
_WORDS = re.compile(
    r"(?:([-+]?\d+) years? ?)?(?:([-+]?\d+) mons? ?)?(?:([-+]?\d+) days?,? ?)?"
    r"(?:([-+]?\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?"
)
_ISO = re.compile(
    r"P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+(?:\.\d+)?)S)?)?"
)
_TICKS_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def for_sample(values: Any) -> Respell | None:
    """The spelling for a table's column, if all these values of it have the form of such a type."""
    if not (arrow.is_text(values) and len(values := arrow.null_if_empty(values).drop_null())):
        return None
    forms = {_MONEY: _amounts, _INET: _addresses, _SPAN: _spans}
    return next((own for form, own in forms.items() if meaning.matching(values, form).all()), None)


def _amounts(column: Any) -> Any:
    texts = meaning.as_text(column)
    plain = pc.replace_substring_regex(texts, "[$,]", "")
    plain = pc.if_else(pc.match_substring_regex(texts, _MONEY), plain, texts)
    return pc.replace_substring_regex(plain, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")


def _addresses(column: Any) -> Any:
    """A cast to text gives a single host its netmask, which PostgreSQL otherwise leaves out."""
    return pc.replace_substring_regex(meaning.as_text(column), r"^([\d.]+)/32$|/128$", r"\1")


def _spans(column: Any) -> Any:
    """Times of day and intervals, as hours:minutes:seconds after any months."""
    if pa.types.is_duration(column.type):
        distinct = column.cast(pa.int64()).dictionary_encode()
        ticks = _TICKS_IN_A_SECOND[column.type.unit]
        texts = [_span(0, Decimal(count) / ticks) for count in distinct.dictionary.to_pylist()]
    else:
        distinct = meaning.as_text(column).dictionary_encode()
        texts = [*map(_respelt_span, distinct.dictionary.to_pylist())]
    return pa.array(texts, pa.string()).take(distinct.indices)


def _respelt_span(text: str) -> str:
    if not (text and (found := _WORDS.fullmatch(text) or _ISO.fullmatch(text))):
        return text
    years, months, days, hours, minutes, seconds = map(Decimal, found.groups("0"))
    # In -01:30:00, the sign is that of the minutes and seconds too.
    rest = (60 * minutes + seconds) * (-1 if found.re is _WORDS and hours.is_signed() else 1)
    return _span(int(12 * years + months), (24 * days + hours) * 3600 + rest)


def _span(months: int, seconds: Decimal) -> str:
    minutes, second = divmod(int(abs(seconds)), 60)
    fraction = f"{abs(seconds) % 1:.9f}"[1:].rstrip("0").rstrip(".")
    clock = f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}:{second:02}{fraction}"
    return f"{months} mons {clock}" if months else clock
