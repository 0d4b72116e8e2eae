"""What a single value can be like. Damage shows where such a trait comes or goes in a whole column."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.geo.arrays import Floats, Mask
from spatial_health.measures import meaning
from spatial_health.measures.distinct import Values

DAY = 86_400_000
# What UTF-8 looks like once it has been read as Latin-1 or Windows-1252.
TWICE_ENCODED = r"[ÂÃÄÅÐÑ][\x{80}-\x{bf}ŒœŠšŸŽžƒˆ˜\x{2013}-\x{203a}€™]|â€"  # noqa: RUF001
SLASHED_DATE = (
    r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4})(?P<rest>\D.*)?$"
)
# What programs write for no value.
PLACEHOLDERS = (
    *("-9", "-99", "-999", "-9999", "-99999", "-999999", "9999", "99999", "999999", "-32768"),
    *("-3.4028235e38", "1970-01-01", "1900-01-01", "1899-12-30", "0001-01-01", "9999-12-31"),
    *(
        "NULL",
        "null",
        "None",
        "nan",
        "NaN",
        "NA",
        "N/A",
        "#N/A",
        "#REF!",
        "#VALUE!",
        "<Null>",
        "<NA>",
    ),
    *("undefined", "-1", "0"),
)


def _more_decimals_than(decimals: int, values: Values) -> Mask:
    with np.errstate(all="ignore"):
        numbers = values.of_kind(meaning.NUMBER)
        return np.asarray(np.abs(np.round(numbers, decimals) - numbers) > 1e-12 * np.abs(numbers))


def _more_digits_than(digits: int, values: Values) -> Mask:
    """Of a whole number, without the zeros at its end."""
    with np.errstate(all="ignore"):
        numbers = np.abs(values.of_kind(meaning.NUMBER))
        step = 10 ** np.maximum(np.floor(np.log10(numbers)) + 1 - digits, 0)
        return np.asarray((numbers % 1 == 0) & (numbers % step > 0))


def _text(pattern: str) -> Callable[[Values], Mask]:
    return lambda values: values.matching(pattern)


TRAITS: dict[str, Callable[[Values], Mask]] = {
    "number": lambda values: np.asarray(values.kinds == meaning.NUMBER),
    "time": lambda values: np.asarray(values.kinds == meaning.TIME),
    "text": lambda values: np.asarray(values.kinds == meaning.TEXT),
    "leading zeros": _text(r"^0\d+$"),
    "accents": _text(r"[^\x00-\x7f]"),
    "small letters": _text(r"\p{Ll}"),
    "capital letters": _text(r"\p{Lu}"),
    "only capital letters": _text(r"^\P{Ll}*\p{Lu}\P{Ll}*\p{Lu}\P{Ll}*$"),
    "digits": _text(r"\d"),
    "spaces": _text(" "),
    "twice-encoded characters": _text(TWICE_ENCODED),
    "replaced characters": _text(r"\x{fffd}"),
    # As `sources/text.py` keeps the bytes that are no text in their encoding.
    "undecoded characters": _text(r"[\x{10fe00}-\x{10feff}]"),
    "decimals": partial(_more_decimals_than, 0),
    "more than 2 decimals": partial(_more_decimals_than, 2),
    "more than 4 decimals": partial(_more_decimals_than, 4),
    "more than 3 digits": partial(_more_digits_than, 3),
    "more than 6 digits": partial(_more_digits_than, 6),
}


@cache
def placeholder_hashes() -> dict[str, int]:
    hashes = meaning.of(pa.array(PLACEHOLDERS)).hashes.tolist()
    return dict(zip(PLACEHOLDERS, hashes, strict=True))


def lengths(values: Values) -> Any:
    """In characters. 0 for what is no text."""
    return pc.utf8_length(values.texts).fill_null(0).to_numpy()


def days(values: Values) -> tuple[Floats, Floats]:
    """Since 1970: as each date is written, and with its day and month swapped. NaN if there is none.

    A date such as 03/04/2026 counts as written with the month first.
    """
    moments = values.of_kind(meaning.TIME)
    is_time = np.abs(moments) < 1e15
    stamps = np.where(is_time, moments, 0).astype("int64").astype("datetime64[ms]")
    months = stamps.astype("datetime64[M]")
    year, month = np.divmod(months.astype(int), 12)
    day = (stamps.astype("datetime64[D]") - months).astype(int)
    if (slashed := values.matching(SLASHED_DATE)).any():
        parts = pc.extract_regex(values.texts.filter(slashed), SLASHED_DATE)
        for own, name, start in ((year, "year", 1970), (month, "first", 1), (day, "second", 1)):
            own[slashed] = parts.field(name).cast(pa.int64()).to_numpy() - start

    def count(month: Any, day: Any) -> Floats:
        first = (year * 12 + month).astype("datetime64[M]").astype("datetime64[D]").astype(int)
        return np.where((is_time | slashed) & (month < 12), first + day, np.nan)

    return count(month, day), count(day, month)
