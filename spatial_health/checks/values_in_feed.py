"""The signals of the `values` check for a feed: column statistics, mostly judged as levels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from spatial_health.checks import limits, signals
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import FEWEST_BATCHES
from spatial_health.checks.limits import FORMAT, SHARE, Level
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.checks.values_shown import DAMAGED, examples, sample
from spatial_health.common import sets
from spatial_health.common.names import compared_columns, same_columns
from spatial_health.common.samples import LARGE_SAMPLE, sample_rows
from spatial_health.common.wording import duration, figure, percent
from spatial_health.compare import association, repeats
from spatial_health.compare.constants import (
    ALL_BUT_A_FEW,
    FEW,
    FEWEST_VALUES,
    MINOR,
    MOST,
    NEARLY_ALL,
    NOTICEABLE,
    RARE,
    SEVERAL,
)
from spatial_health.compare.forms import NOT_ASCII, Values
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.measures import meaning
from spatial_health.measures.meaning import DAY, HALF_DAY, HOUR, SECOND

SIZE = "the shapes' size"
"""The name of a pseudo-column that holds each row's length or area."""
_ROWS_IN_A_CLUSTER = 3
_WEEK = 7
"""A missing category can breach only with more earlier batches than this: some skip weekends."""
_MIN_TIME_GAP_ERROR, _MIN_SIZE_ERROR = 0.35, 0.5
"""Minimum standard errors (log scale). They allow about 4x in the time gap, and 6x in sizes."""
_OF_TEXT = {
    "a leading zero": r"^0\d+$",
    "lower-case letters": r"\p{Ll}",
    "non-ASCII characters": NOT_ASCII,
    "digits": r"\d",
    "spaces": " ",
    "punctuation": r"[[:punct:]]",
}


def compared(evidence: Evidence) -> dict[str, list[tuple[Edition, str]]]:
    """Map each column of the batch to a list of (earlier edition, the column's name there)."""
    names = compared_columns(evidence.edition.attributes, evidence.declared.ignore_columns)
    found: dict[str, list[tuple[Edition, str]]] = {name: [] for name in names}
    for edition in evidence.usual_editions:
        for then, now in same_columns(edition.attributes, list(found)).items():
            if now:
                found[now].append((edition, then))
    return found


def numbers(evidence: Evidence) -> Iterator[Number]:
    batch = evidence.edition
    columns = compared(evidence)
    rows = sample_rows(len(batch), LARGE_SAMPLE)
    judged = [association.LOCATION]
    for name, usual in columns.items():
        column = _Column(batch, name, rows, Values(batch.values(name, rows)), usual)
        if column.count >= FEW and not column.is_left_out:
            yield from column.numbers()
            judged.append(name)
    rows = rows[batch.dimensions[rows] == batch.dimensions[rows].max(initial=0)]
    if np.count_nonzero(sizes := batch.sizes(rows)) >= SEVERAL:
        column = _Column(batch, SIZE, rows, Values(sizes), [])
        yield column.geometric_mean("", np.log(sizes[sizes > 0]), _MIN_SIZE_ERROR)

    now = association.Columns(batch, {name: name for name in columns})
    earlier = []
    for edition in evidence.usual_editions[:FEWEST_BATCHES]:
        names = {name: then for name, own in columns.items() for e, then in own if e is edition}
        earlier.append(association.Columns(edition, names))
    for name in judged:
        if found := association.of_column(name, now, earlier):
            yield _of_association(batch, name, *found[:2], holds=found[2] and len(earlier) > 1)


def _of_association(
    batch: Edition, name: str, predictor: str, own: association.Association, *, holds: bool
) -> Number:
    def explain(typical: float) -> Explanation:
        says = f"the correlation of {name} with {predictor} is {percent(own.strength)}"
        named = OffendingRows(batch, np.arange(len(batch)), f"{name} looks damaged")
        return Explanation(f"{says}, where {percent(-typical)} is usual", [named])

    return Number(
        DAMAGED,
        -own.strength,
        explain,
        "association",
        name,
        SHARE,
        rows=own.pairs // 2,
        holds=holds,
    )


class _Column:
    """One column: its `values` at the sampled `rows`, and a sample from `each` earlier batch."""

    def __init__(
        self,
        batch: Edition,
        name: str,
        rows: Indices,
        values: Values,
        usual: list[tuple[Edition, str]],
    ) -> None:
        self.batch = batch
        self.name = name
        self.rows = rows
        self.values = values
        self.usual = usual
        self.each = each = [sample(*own, LARGE_SAMPLE // len(usual)) for own in usual]
        self.count = int(values.filled.sum())
        self.earlier = Values.joined(each)
        is_counter = bool(each) and values.is_serial and each[0].is_serial
        self.unlike = values.unlike(self.earlier, is_counter=is_counter)
        # A column that was always 0, as rainfall is on dry days, says nothing of its precision.
        numbers = self.earlier.numbers
        if len(numbers) >= FEWEST_VALUES and numbers.any() and (numbers % 1 == 0).all():
            self.unlike["precision"] = values.numbers % 1 > 0

    @cached_property
    def _sample_size(self) -> int:
        """The effective sample size: the number of values, divided by Kish's design effect."""
        alike = association.intraclass_correlation([own.hashes[own.filled] for own in self.each])
        return max(round(self.count / (1 + (self.count - 1) * alike)), _ROWS_IN_A_CLUSTER)

    @property
    def is_left_out(self) -> bool:
        """Skip undecoded columns, and those that are constant per batch, such as the weekday."""
        if self.values.distinct <= FEW and self.each and not np.any([*self.unlike.values()]):
            has_one = [own.commonest.mean() > NEARLY_ALL for own in self.each]
            # Keep a column in which one value always dominates but others do occur.
            has_others = sum(own.distinct > 1 for own in self.each) > len(self.each) / 3
            is_category = has_others and self.earlier.commonest.mean() > NEARLY_ALL
            if 2 * sum(has_one) > len(has_one) and not is_category:
                return True
        return self.values.is_undecoded or self.earlier.is_undecoded

    def numbers(self) -> Iterator[Number]:
        now, earlier = self.values, self.earlier
        # Fewer nulls are fine, unless almost none remain: then they were imputed or dropped.
        yield _if_nearly_all(self._rise("a value", now.filled, len(now), of_rows=True))
        for kind, rows in self.unlike.items():
            yield self._rise(f"a new {kind}", rows, self.count, limits.NEW_FORMAT)
        if now.is_stored_as_text:
            padded = now.padded(self.batch.description.format)
            yield self._rise("spaces around it", padded, self._sample_size, FORMAT)
        if are_dates := 2 * now.is_date.sum() > self.count:
            yield from self._of_times()
        else:
            yield from self._of_text() if now.has_text or earlier.has_text else ()
            yield from self._of_numbers() if (np.abs(now.numbers) > 0).sum() >= FEW else ()
            yield from [self._as_a_key()] if self._was_key else ()
        # The mode's share drifts, so it only warns until nearly all values are the mode.
        mode = _if_nearly_all(self._rise("its most common value", now.commonest, self.count))
        yield replace(mode, level=limits.MODE) if self.count >= FEWEST_VALUES else mode
        # Only text categories must recur. Numbers and dates, such as years, can go out of use.
        if self._has_categories and earlier.has_text and not are_dates:
            yield self._missing("values", lambda own: np.where(own.filled, own.hashes, np.nan))

    @property
    def _has_categories(self) -> bool:
        return len(self.earlier) > max(self.earlier.distinct * FEW, FEWEST_VALUES - 1)

    @property
    def _was_key(self) -> bool:
        latest = (edition.values(name) for edition, name in self.usual[:1])
        return self.earlier.is_key and all(map(repeats.is_unique, latest))

    @cached_property
    def _is_new(self) -> Mask:
        return ~sets.among(self.values.hashes, self.earlier.hashes) & self.values.filled

    def _if_new(self, number: Number) -> Number:
        """Only warn unless over 2% of values are unseen, as a new format or scale would cause."""
        return replace(number, holds=bool(self._is_new.mean() > 1 - ALL_BUT_A_FEW))

    def _as_a_key(self) -> Number:
        # Search all rows, since a sample seldom has both rows of a pair.
        is_repeated = repeats.is_duplicate(meaning.as_text(self.batch.values(self.name)))
        rows = is_repeated[self.rows] & self.values.filled
        if all(own.filled.all() for own in self.each):
            rows |= ~self.values.filled
        says = f"{self.name} was unique, and is blank or repeated in {percent(rows.mean())} of the rows"
        default = signals.UNIQUE_NAMES if self.earlier.matching(" ").any() else signals.FOUND_KEY
        noise = limits.repeats_by_chance(len(self.batch), len(self.earlier))
        more = {"rows": len(rows), "default": default, "noise": noise}
        return self._number(rows.mean(), lambda _: self._explained(says, rows), "key", **more)

    def _of_text(self) -> Iterator[Number]:
        now = self.values
        is_text = self.values.kinds == meaning.TEXT
        for trait, pattern in _OF_TEXT.items():
            yield self._if_new(self._share(trait, now.matching(pattern) & is_text))
        yield self._rise("a placeholder", now.is_placeholder, self.count, FORMAT)
        if len(self.earlier) >= FEWEST_VALUES:
            least = np.quantile(self.earlier.lengths, MOST)
            yield self._if_new(self._fall("a long text", lambda own: own.lengths >= least, FORMAT))
        if self._has_categories:
            yield self._rise("a value that is new", self._is_new & is_text, self._sample_size)

    def _missing(self, noun: str, categories: Callable[[Values], Floats]) -> Number:
        """The earlier share of the categories that this batch lacks (the minimum over batches).

        Only categories seen in every earlier batch count. `categories` gives each value's, or NaN.
        """
        each = [*map(categories, self.each)]
        absent = np.setdiff1d(reduce(np.intersect1d, each), categories(self.values))
        share = min(np.isin(own, absent).mean() for own in each)
        says = f"{self.name} lacks {noun} that at least {percent(share)} of the rows usually have"

        def explain(typical: float) -> Explanation:
            gone = self.earlier[np.isin(categories(self.earlier), absent)]
            return Explanation(says, examples=examples(self.name, gone))

        draws = max(1, self._sample_size // 4)  # a breach then needs about 16 expected rows
        # With high cardinality, as in a network of stations, one or two are often missing.
        is_routine = share <= NOTICEABLE and len(np.unique(each[0])) > 1 / NOTICEABLE
        holds = len(self.each) > _WEEK and not is_routine
        return self._number(share, explain, f"absent {noun}", level=SHARE, rows=draws, holds=holds)

    def _of_numbers(self) -> Iterator[Number]:
        numbers = self.values.numbers
        yield self._share("decimals", numbers % 1 > 0)
        yield self._rise("the value 0", numbers == 0, self._sample_size)
        yield self._rise("a round number", (numbers % 10 == 0) & (numbers != 0))
        if not self.values.is_serial:  # serial numbers keep rising, and may restart
            size = self.geometric_mean("size", np.log(np.abs(numbers[np.abs(numbers) > 0])))
            # Rounded decimals can all be known values even in another unit, so skip `_if_new`.
            yield size if (numbers % 1 > 0).any() else self._if_new(size)

    def _of_times(self) -> Iterator[Number]:
        times, clock, earlier = self.values.times, self.values.clock, self.earlier.clock
        yield self._share("a valid time", ~np.isnan(times))
        yield self._share("a time of day", clock > 0)
        if self.each and _cover_the_day(self.each[0].clock):
            yield self._missing("hours of the day", lambda own: own.clock // HOUR)
        if _cover_the_day(clock) and _cover_the_day(earlier):
            # The circular mean. A time zone error moves rows out of the 12 hours around it.
            peak = np.angle(np.nansum(np.exp(2j * np.pi * earlier / DAY)))
            says = "a time in its busier half of the day"
            yield self._fall(
                says, lambda own: np.cos(2 * np.pi * own.clock / DAY - peak) > 0, SHARE
            )
        yield from self._span(times[~np.isnan(times)])
        yield from self._gone_back()
        if self.each and not (np.isnan(times).all() or np.isnan(self.each[0].times).all()):
            days = np.abs(times[~np.isnan(times)] - np.nanmedian(self.each[0].times)) / DAY
            says = "the time since the last batch"
            gap = self.geometric_mean("", np.log1p(days), _MIN_TIME_GAP_ERROR, says)
            yield replace(gap, name="time_gap_factor", level=limits.SIZE)

    def _gone_back(self) -> Iterator[Number]:
        """The share of dates before the last batch's, if each batch has followed the one before."""
        if len(self.each) < FEWEST_BATCHES:
            return
        day_first = self.earlier.is_day_first
        now, *each = (own.days(day_first=day_first) for own in (self.values, *self.each))
        each = [own[np.isfinite(own)] for own in each]
        if not all(map(len, each)):
            return
        starts = [np.quantile(own, MINOR) for own in each]
        if all(start > np.median(before) for start, before in zip(starts, each[1:], strict=False)):
            rows = now < starts[0]
            says = f"{self.name} is earlier than in the last batch in {percent(rows.mean())} of the rows"
            explained = self._explained(says, rows)
            default = limits.Amount(NEARLY_ALL)
            yield self._number(
                rows.sum() / self.count, lambda _: explained, "back", default=default
            )

    def _span(self, times: Floats) -> Iterator[Number]:
        """The time span of the batch, as 1 / span so that a shorter span is worse."""
        first, last = np.quantile(times, [RARE, ALL_BUT_A_FEW]) if len(times) else (0, 0)
        if (distinct := len(np.unique(times))) >= FEWEST_VALUES and (span := last - first):

            def explain(typical: float) -> Explanation:
                now, usual = (duration(own / SECOND) for own in (span, 1 / typical))
                return Explanation(f"{self.name} spans {now}, where {usual} are usual")

            noise = max(FEW / distinct, MINOR)  # a holiday may take a day off a working week
            yield Number(
                "time_span_factor", 1 / span, explain, "", self.name, limits.SIZE, noise=noise
            )

    def _rise(
        self, trait: str, rows: Mask, draws: int = 0, level: Level = SHARE, *, of_rows: bool = False
    ) -> Number:
        """The share of values with a trait, as a level. `draws` is the effective sample size."""
        filled = self.values.filled
        share = (rows := rows & filled).sum() / (len(rows) if of_rows else self.count)
        says = f"{self.name} has {trait} in {percent(share)} of {'the rows' if of_rows else 'its values'}"

        def explain(typical: float) -> Explanation:
            odd = rows if share > typical else filled & ~rows
            return self._explained(f"{says}, where {percent(typical)} is usual", odd)

        draws = draws or min(self._sample_size, _ROWS_IN_A_CLUSTER * self.values.distinct)
        return self._number(share, explain, trait, level=level, rows=draws)

    def _share(self, trait: str, rows: Mask) -> Number:
        return self._rise(trait, rows, level=limits.FORMAT_BOTH_WAYS)

    def _fall(self, trait: str, has_it: Callable[[Values], Mask], level: Level) -> Number:
        """The drop in a trait's share, relative to the pooled earlier values that define the trait.

        The value is 50% plus that drop, added on the arcsine scale, where the variance is constant.
        """
        number = self._rise(trait, has_it(self.values), level=level)
        before = float(has_it(self.earlier).mean())
        fall = SHARE.scaled(before) - SHARE.scaled(number.value)
        value = SHARE.unscaled(max(0, SHARE.scaled(0.5) + fall))
        return replace(number, value=value, explain=lambda _: number.explain(before))

    def geometric_mean(
        self, part: str, logs: Floats, noise: float = 0, of: str = "its geometric mean"
    ) -> Number:
        """The geometric mean, as a two-sided level. `noise` is a floor on its standard error."""
        value = float(np.exp(logs.mean()))

        def explain(typical: float) -> Explanation:
            says = f"{self.name}: {of} is {figure(value / typical)} times the usual"
            return self._explained(says, self.values.filled)

        noise = max(noise, float(logs.std() / np.sqrt(min(len(logs), self._sample_size))))
        return Number("scale_factor", value, explain, part, self.name, limits.SCALE, noise=noise)

    def _number(
        self, value: Any, explain: Callable[[float], Explanation], part: str, **more: Any
    ) -> Number:
        return Number(DAMAGED, float(value), explain, part, self.name, **more)

    def _explained(self, says: str, rows: Mask) -> Explanation:
        named = OffendingRows(self.batch, self.rows[rows], f"{self.name} looks damaged")
        return Explanation(says, [named], examples(self.name, self.values[rows]))


def _if_nearly_all(number: Number) -> Number:
    return replace(number, holds=number.value > ALL_BUT_A_FEW)


def _cover_the_day(clock: Floats) -> bool:
    return len(np.unique(clock[~np.isnan(clock)] // HOUR)) * HOUR > HALF_DAY
