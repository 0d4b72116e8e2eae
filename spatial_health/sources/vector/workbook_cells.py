"""Converts a workbook cell to its CSV text, at full precision."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape

_TOKEN = re.compile(r'"([^"]*)"|\\(.)|([- ()])|(0)')


def cell_text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "")  # type: ignore[no-any-return]
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, datetime):
        is_a_day = value.time() == time() and is_datetime(cell.number_format.lower()) == "date"
        return value.date().isoformat() if is_a_day else value.isoformat(" ")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value < timedelta() else ''}{hours}{str(rest)[1:]}"
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53):
        return repr(value)
    places = _digit_pattern(cell.number_format) if value >= 0 else None
    return _zero_padded(str(int(value)), places) if places else str(int(value))


@lru_cache(maxsize=256)
def _digit_pattern(number_format: str) -> tuple[str | None, ...] | None:
    """Parse a format such as `00000` or `000-0000` into None per digit and the literals between."""
    section = re.sub(r"\[\$-\w+\]", "", number_format.partition(";")[0])
    if _TOKEN.sub("", section) or not section.endswith("0"):
        return None
    places = tuple(None if zero else "".join(text) for *text, zero in _TOKEN.findall(section))
    return places if places.count(None) > 1 else None


def _zero_padded(digits: str, places: tuple[str | None, ...]) -> str:
    digits = digits.zfill(places.count(None))
    extra = len(digits) - places.count(None)  # surplus digits go in front
    pieces = iter([digits[: extra + 1], *digits[extra + 1 :]])
    return "".join(next(pieces) if place is None else place for place in places)
