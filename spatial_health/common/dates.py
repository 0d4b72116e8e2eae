"""Dates in the names of files and batches, as people write them."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (9, 3)
} | {"sept": 9}
_YEAR, _MM, _DD = r"(?P<year>(?:19|20)\d\d)", "0[1-9]|1[0-2]", r"0[1-9]|[12]\d|3[01]"
_DAY = f"(?P<day>{_DD}|[1-9])(?:st|nd|rd|th)?"
_GAP = "[-_./, ]{0,2}"
_NAMED_MONTH = f"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?![a-z])"
_TIME = (
    r"(?:(?:[T_ -]|(?=\d{4}))"
    r"(?P<time>(?:[01]\d|2[0-3])(?:[-_:.h]?[0-5]\d){0,2})(?:\.\d{3,})?(?:Z|\+\d\d:?\d\d)?)?"
)
# Keyed by an example. Where two matches overlap, the form listed first wins.
_FORMS = {
    "2026-03-14": f"{_YEAR}(?P<mark>[-_./]?)(?P<month>{_MM})(?P=mark)(?P<day>{_DD}){_TIME}",
    "2026-3-14": f"{_YEAR}(?P<mark>[-_./])(?P<month>{_MM}|[1-9])(?P=mark){_DAY}{_TIME}",
    "14-03-2026": rf"(?P<first>\d\d?)(?P<mark>[-_./])(?P<second>\d\d?)(?P=mark){_YEAR}{_TIME}",
    "14032026": rf"(?<![a-z])(?P<first>\d\d)(?P<second>\d\d){_YEAR}{_TIME}",
    "14.03.26": rf"(?<!\d\.)(?P<day>{_DD})\.(?P<month>{_MM})\.(?P<year>\d\d)(?!\.\d)",
    "14 Mar 2026": f"{_DAY}{_GAP}{_NAMED_MONTH}{_GAP}{_YEAR}{_TIME}",
    "March 14, 2026": rf"{_NAMED_MONTH}{_GAP}(?:{_DAY}(?!\d){_GAP})?{_YEAR}{_TIME}",
    "2026-Mar-14": f"{_YEAR}{_GAP}{_NAMED_MONTH}(?:{_GAP}{_DAY}{_TIME})?",
    "2026-W11": rf"{_YEAR}[-_]?W(?P<week>[0-4]\d|5[0-3])",
    "2026-03": f"{_YEAR}[-_](?P<month>{_MM})",
    "03-2026": f"(?<![a-z])(?P<month>{_MM})[-.]{_YEAR}",
}


def date_in(name: str, *, month_first: bool = False) -> str | None:
    """The last date and time in a name, as sortable text (YYYYMMDDhhmmss).

    `month_first` says how to read one such as 03-04-2026.
    """
    by_order = _last_date_by_order(name)
    return by_order.get(month_first) or next(iter(by_order.values()), None)


def is_ambiguous(name: str) -> bool:
    return date_in(name) != date_in(name, month_first=True)


def month_comes_first(names: Iterable[str]) -> bool | None:
    """Infer the order from dates such as 03-14-2026. None if there are none, or they disagree."""
    shown = {next(iter(own)) for own in map(_last_date_by_order, names) if len(own) == 1} - {None}
    return shown.pop() if len(shown) == 1 else None


def day_in(name: str) -> date | None:
    """The day of `date_in`, if there is such a day and it is not ambiguous."""
    try:
        return None if is_ambiguous(name) else date.fromisoformat((date_in(name) or "")[:8])
    except ValueError:
        return None


def without_dates(name: str, placeholder: str = "") -> str:
    for found in reversed(_matches(name)):
        name = name[: found.start()] + placeholder + name[found.end() :]
    return name


@lru_cache(maxsize=1 << 14)  # a run asks again for the ids of all accepted batches
def _matches(name: str) -> list[re.Match[str]]:
    """From left to right."""
    kept: list[re.Match[str]] = []
    for form in _FORMS.values() if re.search(r"\d\d", name) else ():
        for found in re.finditer(rf"(?<!\d){form}(?!\d)", name, re.IGNORECASE):
            is_apart = all(found.end() <= own.start() or own.end() <= found.start() for own in kept)
            if is_apart and _readings(found):
                kept.append(found)
    return sorted(kept, key=re.Match.start)


def _last_date_by_order(name: str) -> dict[bool | None, str]:
    return _readings(dates[-1]) if (dates := _matches(name)) else {}


def _readings(found: re.Match[str]) -> dict[bool | None, str]:
    """The possible dates, keyed by `month_first`. The key is None if the form fixes the order."""
    parts = found.groupdict()
    year = int(parts["year"])
    time = re.sub("[^0-9]", "", parts.get("time") or "")
    year += 2000 * (year < 100)
    if week := parts.get("week"):
        return {None: f"{date(year, 1, 4) + timedelta(weeks=int(week) - 1):%Y%m%d}000000"}
    orders: dict[bool | None, tuple[int, int]]
    if month := parts.get("month"):
        orders = {None: (_MONTHS.get(month.lower()) or int(month), int(parts.get("day") or 1))}
    else:
        first, second = int(parts["first"]), int(parts["second"])
        orders = {False: (second, first), True: (first, second)}
        if parts.get("mark") == "." and second <= 12:  # with dots, the day comes first by custom
            orders = {None: orders[False]}
    return {
        order: f"{year}{month:02}{day:02}{time:0<6}"
        for order, (month, day) in orders.items()
        if 1 <= month <= 12 and 1 <= day <= 31
    }
