"""Dates in the names of files and batches."""

import re
from datetime import date, timedelta

_DATE = re.compile(
    r"""(?<!\d)(?P<year>(?:19|20)\d\d)
    (?:
        (?P<mark>[-_./]?)(?P<month>0[1-9]|1[0-2])(?P=mark)(?P<day>0[1-9]|[12]\d|3[01])
        (?:[T_\ -]?(?P<time>(?:[01]\d|2[0-3])(?:[-_:.h]?[0-5]\d){1,2})(?:\.\d+)?(?:Z|\+\d\d:?\d\d)?)?
        | [-_]?W(?P<week>[0-4]\d|5[0-3])
        | [-_](?P<only_month>0[1-9]|1[0-2])
    )(?!\d)""",
    re.VERBOSE,
)


def date_in(name: str) -> str | None:
    """The last date in a name, with its time, as text that sorts by it.

    The year comes first, as in 2026-03-01, 20260301T0600, 2026-W09 and 2026-03. Other orders are
    ambiguous, and are not read.
    """
    if not (dates := list(_DATE.finditer(name))):
        return None
    year, _, month, day, time, week, only_month = dates[-1].groups()
    if week:
        return f"{date(int(year), 1, 4) + timedelta(weeks=int(week) - 1):%Y%m%d}000000"
    return f"{year}{month or only_month}{day or '01'}{re.sub('[^0-9]', '', time or ''):0<6}"


def day_in(name: str) -> date | None:
    """The day of `date_in`, if there is such a day."""
    try:
        return date.fromisoformat((date_in(name) or "")[:8])
    except ValueError:
        return None


def without_dates(name: str, placeholder: str = "") -> str:
    return _DATE.sub(placeholder, name)
