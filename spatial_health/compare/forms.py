"""Describes a column's formats and range, and finds values unlike the earlier ones."""

import string
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import arrow, nested_values, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.compare.constants import (
    ALL_BUT_A_FEW,
    FEW,
    FEWEST_VALUES,
    LARGE,
    MAGNITUDE,
    PURITY,
    RARE,
    SEVERAL,
    YEAR_DAYS,
)
from spatial_health.geo.arrays import Floats, Mask
from spatial_health.measures import meaning, slashed_dates

NOT_ASCII = r"[^\x00-\x7f]"
_CLOCK = r"(?i) (?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})[:.0-9]* ?(?:(?<half>[ap])\.?m)?"
_PLACEHOLDERS = r"(?i)^(null|none|nan|nat|-?inf(inity)?|n/?a|undefined|<na>|<null>|#.+[!?]|#n/a|-?9{4,}|(1970-01-01|1900-01-01|1899-12-30|0001-01-01|9999-12-31)([T ]00:00.*)?)$"  # noqa: E501
"""Common placeholders for null."""
# The private-use code points in which `sources/text.py` keeps undecodable bytes.
_UNDECODED = r"[\x{10fe00}-\x{10feff}]"
_SYMBOL = r"[^\p{L}\p{N}\s]|[ÂÃ]"
_IN_NAMES = ",.:'\u2019()/&_\u2013-"
"""The symbols that people type in names."""
_DELIMITED = ".csv", ".tsv", ".txt"


def has_padding(column: Any) -> Mask:
    """Mask of an Arrow array's texts with whitespace at either end. `Values` trims those."""
    if not arrow.is_text(column) or nested_values.is_nested_or_bytes(column):
        return np.zeros(len(column), dtype=bool)
    texts = pl.Series(column).str
    trimmed = texts.strip_chars(string.whitespace).str
    return (trimmed.len_bytes() < texts.len_bytes()).fill_null(False).to_numpy()


class Values:
    """Some values of one column."""

    def __init__(self, column: Any, known: meaning.Meaning | None = None) -> None:
        """`column` is an Arrow or a numpy array. `known` spares parsing it again."""
        self._column = pa.array(column) if isinstance(column, np.ndarray) else column
        self._meaning = known or meaning.of(self._column)
        self.hashes, self.kinds, self._numbers = self._meaning
        self.filled: Mask = self.kinds != meaning.BLANK

    @classmethod
    def joined(cls, columns: list["Values"]) -> "Values":
        """Concatenate the non-blank values. Columns of different types become text."""
        columns = columns or [cls(pa.array([], pa.string()))]
        arrays = [arrow.plain(own._column) for own in columns]
        if len({own.type for own in arrays}) > 1:
            arrays = [*map(meaning.as_text, arrays)]
        known = map(np.concatenate, zip(*(own._meaning for own in columns), strict=True))
        every = cls(pa.concat_arrays(arrays), meaning.Meaning(*known))
        return every if every.filled.all() else every[every.filled]

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, which: Any) -> "Values":
        rows = np.arange(len(self))[which]
        return Values(self._column.take(rows), meaning.Meaning(*(a[rows] for a in self._meaning)))

    @cached
    def numbers(self) -> Floats:
        """Each value as a float. NaN if it is not a finite number."""
        is_number = (self.kinds == meaning.NUMBER) & np.isfinite(self._numbers)
        return np.where(is_number, self._numbers, np.nan)

    @cached
    def times(self) -> Floats:
        """Each value in milliseconds since 1970. NaN if it is not a time."""
        return np.where(self.kinds == meaning.TIME, self._numbers, np.nan)

    @cached
    def clock(self) -> Floats:
        """Each date's time of day in milliseconds, even for text such as 3/4/2026 5:06 PM."""
        if not (is_text := self.is_date & np.isnan(self.times)).any():
            return self.times % meaning.DAY
        parts = self.texts.str.extract_groups(_CLOCK).struct.unnest()
        hours, minutes = (parts[name].cast(pl.Float64).fill_null(0) for name in ("hour", "minute"))
        is_late = parts["half"].str.to_lowercase() == "p"
        spelt = hours * meaning.HOUR + minutes * meaning.MINUTE
        of_half_day = spelt % meaning.HALF_DAY + meaning.HALF_DAY * is_late.cast(pl.Float64)
        spelt = spelt.zip_with(is_late.is_null(), of_half_day)
        return np.where(is_text, spelt.to_numpy(), self.times % meaning.DAY)

    @cached
    def texts(self) -> "pl.Series":
        """Each value as trimmed text. A blank is the empty string."""
        own = pl.Series(meaning.as_text(self._column))
        return own if self.filled.all() else own.scatter(np.flatnonzero(~self.filled), "")

    @property
    def is_stored_as_text(self) -> bool:
        return arrow.is_text(self._column)

    def padded(self, file_format: str | None) -> Mask:
        """Mask of the padded values. In delimited text, a wholly padded column does not count."""
        padded = has_padding(self._column) & self.filled
        if padded.any() and file_format in _DELIMITED:
            widths = pl.Series(self._column).str.len_chars().filter(self.filled)
            if padded[self.filled].all() or widths.n_unique() == 1:
                return np.zeros_like(padded)
        return padded

    @cached
    def lengths(self) -> Floats:
        return self.texts.str.len_chars().to_numpy().astype(float)

    def matching(self, pattern: str) -> Mask:
        return self.texts.str.contains(pattern).to_numpy()

    @cached
    def is_date(self) -> Mask:
        """Mask of the dates and times, including ambiguous text such as 03/04/2026."""
        is_slashed = self.has_text and self.matching(slashed_dates.PATTERN)
        return np.asarray((self.kinds == meaning.TIME) | is_slashed)

    @cached
    def years(self) -> Floats:
        """Each date in years since 1970. NaN if the value is not a date."""
        return self.days(day_first=self.is_day_first) / YEAR_DAYS

    def days(self, *, day_first: bool) -> Floats:
        """Each date in days since 1970. `day_first` says how to read 03/04/2026."""
        spelt = slashed_dates.times(meaning.as_text(self._column), day_first=day_first)
        return np.asarray(np.fmax(self.times, spelt) / meaning.DAY)

    @property
    def is_day_first(self) -> bool:
        return bool(self.matching(slashed_dates.DAY_FIRST).any())

    @cached
    def is_placeholder(self) -> Mask:
        return self.matching(_PLACEHOLDERS)

    @property
    def has_text(self) -> bool:
        return bool((self.kinds == meaning.TEXT).any())

    @property
    def is_undecoded(self) -> bool:
        return self.has_text and bool(self.matching(_UNDECODED).any())

    @cached
    def distinct(self) -> int:
        return len(sets.distinct(self.hashes[self.filled]))

    @property
    def commonest(self) -> Mask:
        values, counts = np.unique(self.hashes[self.filled], return_counts=True)
        return np.isin(self.hashes, values[np.argsort(counts)[-1:]])

    @property
    def is_key(self) -> bool:
        """Whether the values are unique texts or integers. Floats and times are unique by
        chance."""
        is_code = (self.kinds == meaning.TEXT) | (self.numbers % 1 == 0)
        # Count the texts, since the hashes of many values collide.
        may_be = is_code.all() and self.distinct >= ALL_BUT_A_FEW * len(self)
        return bool(may_be) and self.texts.n_unique() == len(self) >= FEWEST_VALUES

    @property
    def is_serial(self) -> bool:
        """Whether the values look like ids or row numbers: distinct integers that are not skewed.
        Amounts such as prices or populations may be distinct too, but are right-skewed."""
        own = self.numbers[self.filled]
        if not len(own) or (own % 1 != 0).any() or self.distinct <= 0.99 * len(own):
            return False
        least, median, most = own.min(), np.median(own), own.max()
        return bool(most < 2 * least or median - least >= LARGE * (most - least))

    @cached
    def forms(self) -> "pl.Series":
        """Each value's format, such as `Aa 9` for "Elm 12". Numbers share one format, as do times.

        Each placeholder is its own format, so that an earlier NA (Namibia) does not excuse #N/A.
        """
        own = pl.Series(self.kinds).cast(pl.String)
        if self.has_text:
            texts = self.texts.str.replace_all(r"[\p{Lu}\d]*\d[\p{L}\d]*|\p{L}+\d[\p{L}\d]*", "9")
            texts = texts.str.replace_all(r"\p{Lu}+", "A").str.replace_all(r"[\p{L}--A]+", "a")
            own = texts.zip_with(pl.Series(self.kinds == meaning.TEXT), own)
        return self.texts.zip_with(pl.Series(self.is_placeholder), own)

    def unlike(
        self, earlier: "Values", *, as_free_text: bool = False, is_counter: bool = False
    ) -> dict[str, Mask]:
        """Masks of the values with a format, or a magnitude, that `earlier` does not have."""
        if (count := int(earlier.filled.sum())) < FEW:
            return {}
        earlier = earlier[np.unique(earlier.hashes, return_index=True)[1]]
        is_small = count < FEWEST_VALUES
        is_new = self.filled & ~sets.among_sorted(self.hashes, earlier.hashes)
        unknown = is_new & ~self.is_date
        if is_new.any():
            is_new = self._of_new_formats(earlier, is_small or (as_free_text and earlier.has_text))
        # A low-cardinality column should not gain dozens of new values at once.
        if earlier.has_text and 1 < earlier.distinct < min(FEWEST_VALUES, count / FEW):
            is_new |= unknown & (len(np.unique(self.hashes[unknown])) > FEWEST_VALUES)
        # A counter may jump by any amount, so skip its range test.
        if is_counter or (is_odd := self._out_of_range(earlier, is_small)) is None:
            return {"format": is_new}
        return {"format": is_new, "magnitude": is_odd & ~is_new}

    def _of_new_formats(self, earlier: "Values", is_free_text: bool) -> Mask:
        """Mask of the values in a new format. Free text needs a placeholder or a new symbol too."""
        seen = earlier.forms.filter(earlier.filled).value_counts(name="rows")
        is_new = ~self.forms.is_in(seen[:, 0].implode()).to_numpy() & self.filled
        # Free text has many formats, or formats that occur only once.
        singletons = (seen["rows"] == 1).sum()
        is_free_text |= len(seen) >= SEVERAL or singletons >= RARE * earlier.distinct
        is_category = earlier.distinct < FEWEST_VALUES and earlier.has_text
        if is_new.any() and (is_free_text or is_category):  # here only a new symbol is unusual
            known = earlier.texts.str.extract_all(_SYMBOL).explode().drop_nulls().unique()
            known = known.extend(pl.Series([*_IN_NAMES])) if earlier.distinct > 1 else known
            own = self.texts.str.extract_all(_SYMBOL).list.set_difference(known.implode())
            is_odd = (own.list.len() > 0).to_numpy() | self.is_placeholder
            if not is_free_text:
                then, now = (side.texts.str.to_lowercase() for side in (earlier, self))
                is_odd |= (self.kinds != meaning.TEXT) | now.is_in(then.implode()).to_numpy()
            is_new &= is_odd
        orders = slashed_dates.DAY_FIRST, slashed_dates.MONTH_FIRST
        for order, other in permutations(orders) if self.has_text else ():
            if earlier.matching(other).any() and not earlier.matching(order).any():
                is_new |= self.matching(order)
        return np.asarray(is_new)

    def _out_of_range(self, earlier: "Values", is_small: bool) -> Mask | None:
        """Mask of the numbers or dates far outside the earlier range. None if there is no range."""
        far = MAGNITUDE ** (3 if is_small else 1)
        if len(sizes := np.abs(earlier.numbers[np.abs(earlier.numbers) > 0])):
            own = np.abs(self.numbers)
            found = (own > far * sizes.max()) | ((own > 0) & (own * far**2 < sizes.min()))
            signs = np.unique(np.sign(earlier.numbers[np.abs(earlier.numbers) > 0]))
            if is_small or len(signs) > 1 or self._has_drifted_past_zero(earlier, signs[0]):
                return np.asarray(found)
            return np.asarray(found | (signs[0] * self.numbers < 0))
        if earlier.is_date.any() and np.isfinite(earlier.years).any():
            first = np.nanmin(earlier.years)
            last = np.nanmax(earlier.years)
            reach = far * max(last - first, 1)
            return np.asarray((self.years < first - reach) | (self.years > last + reach))
        return None

    def _has_drifted_past_zero(self, earlier: "Values", sign: float) -> bool:
        """Whether values drifted across 0, like temperatures, unlike a sentinel or sign flips."""
        then, now = (sign * own.numbers[~np.isnan(own.numbers)] for own in (earlier, self))
        straddles = len(np.unique(now[now < 0])) > 1 and (now > 0).any()
        return bool(straddles and np.ptp(now) < (1 + LARGE) * np.ptp(then))


def in_a_new_range(new: Values, earlier: Values) -> Mask | None:
    """Mask of new rows' measurements, if nearly all are far outside the earlier range, or are 0 in
    a column that never had one. None for text or whole numbers, which may be codes."""
    then = earlier.numbers[~np.isnan(earlier.numbers)]
    if not (earlier.distinct > FEWEST_VALUES and (then % 1).any()):
        return None
    width = np.ptp(then)
    found = (new.numbers < then.min() - width) | (new.numbers > then.max() + width)
    found |= (new.numbers == 0) & (then > 0).all()
    return np.asarray(found & (found.sum() >= PURITY * new.filled.sum()))
