"""Reads dates such as 03/04/2026, which may have the day or the month first.

They are hashed as text, since one value alone does not show the order.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common.samples import TINY_SAMPLE, sample_of
from spatial_health.geo.arrays import Floats
from spatial_health.measures import meaning

PATTERN = r"^(\d\d?)[-/.](\d\d?)[-/.]([0-9]{4})(?:\D.*)?$"
DAY_FIRST = r"^(1[3-9]|[23]\d)[-/.]\d\d?[-/.]\d{4}"
MONTH_FIRST = r"^\d\d?[-/.](1[3-9]|[23]\d)[-/.]\d{4}"
"""The dates that can have only that order."""
_ANY_DATE = r"^\d+[-/.]\d\d?[-/.]\d"


def times(texts: Any, *, day_first: bool) -> Floats:
    """The start of each date's day, in milliseconds since 1970. NaN for other text."""
    spelt = pc.replace_substring_regex(texts, PATTERN, r"\1 \2 \3")
    days = pc.strptime(spelt, "%d %m %Y" if day_first else "%m %d %Y", "ms", error_is_null=True)
    return np.asarray(days.cast(pa.int64()).to_numpy(zero_copy_only=False), dtype=float)


def may_have_dates(column: Any) -> bool:
    """Whether any value starts like a date of any kind. It is a quick test, for a few values."""
    return bool(meaning.matching(meaning.as_text(column).fill_null(""), _ANY_DATE).any())


def as_times(*columns: Any) -> list[meaning.Meaning]:
    """Each column's meaning, with these dates as times if the columns show one order."""
    found = [*map(meaning.of, columns)]
    texts = {
        n: meaning.as_text(columns[n]).fill_null("").dictionary_encode()
        for n, own in enumerate(found)
        if len(at := np.flatnonzero(own.kinds == meaning.TEXT))
        and may_have_dates(columns[n].take(sample_of(at, TINY_SAMPLE)))
    }
    day_first, month_first = (
        any(meaning.matching(own.dictionary, order).any() for own in texts.values())
        for order in (DAY_FIRST, MONTH_FIRST)
    )
    for n, own in texts.items() if day_first != month_first else ():
        spelt = times(own.dictionary, day_first=day_first)[own.indices.to_numpy()]
        is_date = np.isfinite(spelt)
        found[n].kinds[is_date], found[n].numbers[is_date] = meaning.TIME, spelt[is_date]
    return found
