"""Converts times and their zones between Arrow timestamps and GDAL's ISO text."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

_ZONE = r"(Z|[+-]\d\d:\d\d)$"
# GDAL stores milliseconds, and zone offsets in steps of 15 minutes.
_FITS_GDAL = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?(Z|[+-]\d\d:(00|15|30|45))?$"


def type_of(texts: pa.Array) -> pa.DataType:
    """The type that fits the first of these times."""
    zone = re.search(_ZONE, texts[0].as_py())
    return pa.timestamp("ms", zone and zone[0].replace("Z", "UTC"))


def in_one_zone(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises unless all have the zone of `kind`."""
    stamps = texts.cast(kind)
    if not for_gdal(stamps).equals(for_gdal(texts)):
        raise ValueError("the times are in several zones")
    return stamps


def in_utc(texts: pa.Array) -> pa.Array:
    """A time without a zone counts as UTC."""
    zoned = pc.replace_substring_regex(texts, r"(T[\d:.]+)$", r"\1Z")
    return zoned.cast(pa.timestamp("ms", "UTC"))


def as_in_utc_session(text: str) -> str:
    """A time with the text that PostgreSQL gives it in UTC. Any other text stays as it is."""
    if found := re.fullmatch(r"([\d-]{10} [\d:]{8})(\.\d+)?((?!\+00:00)[-+][\d:]+)", text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(found[1] + found[3]).astimezone(UTC)
            return f"{moment:%Y-%m-%d %H:%M:%S}{found[2] or ''}+00"
    return text


def with_every_digit(stamps: pa.Array) -> pa.Array:
    texts = stamps.cast(pa.string())
    if stamps.type.tz and not _reads_back(texts, stamps):
        return stamps.cast(pa.timestamp(stamps.type.unit, "UTC")).cast(pa.string())
    return texts


def _reads_back(texts: pa.Array, stamps: pa.Array) -> bool:
    """Whether the text round-trips. Offsets before about 1900 have seconds, which text drops."""
    try:
        return bool(texts.cast(stamps.type).equals(stamps))
    except pa.ArrowInvalid:
        return False


def for_gdal(values: pa.Array) -> pa.Array:
    """Normalise timestamps or ISO text for GDAL. Raises if GDAL would lose precision."""
    if pa.types.is_timestamp(values.type):
        values = with_every_digit(values.cast(pa.timestamp("ms", values.type.tz)))
    for old, new in (
        (" ", "T"),
        (r"([+-]\d\d)(\d\d)$", r"\1:\2"),
        (r"\+00:00$", "Z"),
        (r"\.000", ""),
    ):
        values = pc.replace_substring_regex(values, old, new)
    if pc.match_substring_regex(values, _FITS_GDAL).false_count:
        raise ValueError("a time does not fit")
    return values
