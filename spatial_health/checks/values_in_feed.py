"""The numbers of `values` for a feed: a few of each column, which have a usual level."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from spatial_health.checks import limits, signals
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.checks.values_shown import examples, number_of
from spatial_health.common import sets
from spatial_health.common.names import compared_columns, same_columns
from spatial_health.common.samples import LARGE_SAMPLE, sample_rows
from spatial_health.common.wording import figure, percent
from spatial_health.compare import association, feeds, repeats
from spatial_health.compare.forms import DAY, FEWEST_VALUES, Values
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Floats, Mask
from spatial_health.measures import meaning

_FEWEST_ROWS, _FEW_VALUES, _ROWS_IN_A_CLUSTER = 5, 5, 3
_WEEK = 7
"""A category must have been in more batches than this, since some rest at the weekend."""
_NEARLY_ALL, _ONE_VALUE = 0.9, 0.98
_OF_MISSED_BATCHES = 0.35
"""As a standard error, this lets the gap in time grow about fourfold."""
_OF_TEXT = {
    "a leading zero": r"^0\d+$",
    "lower-case letters": r"\p{Ll}",
    "non-ASCII characters": r"[^\x00-\x7f]",
    "digits": r"\d",
    "spaces": " ",
    "punctuation": r"[[:punct:]]",
}


def compared(evidence: Evidence) -> dict[str, list[tuple[Edition, str]]]:
    """By each of the batch's columns, the earlier editions that have it, with its name there."""
    names = compared_columns(evidence.edition.attributes, evidence.declared.ignore_columns)
    found: dict[str, list[tuple[Edition, str]]] = {name: [] for name in names}
    for edition in evidence.usual_editions:
        for then, now in same_columns(edition.attributes, list(found)).items():
            if now:
                found[now].append((edition, then))
    return found


def numbers(evidence: Evidence) -> Iterator[Number]:
    batch = evidence.edition
    rows = sample_rows(len(batch), LARGE_SAMPLE)
    columns, judged = compared(evidence), [association.LOCATION]
    for name, usual_editions in columns.items():
        column = _Column(batch, name, rows, usual_editions)
        if column.values.filled.sum() >= _FEWEST_ROWS and not column.is_left_out:
            yield from column.numbers()
            judged.append(name)
    yield from _associations(evidence, columns, judged)


def _associations(
    evidence: Evidence, columns: Mapping[str, list[tuple[Edition, str]]], judged: list[str]
) -> Iterator[Number]:
    """The predictors come from accepted batches, since a damaged column has lost its own."""
    batch = evidence.edition
    now, earlier = association.Columns(batch, {name: name for name in columns}), []
    for edition in evidence.usual_editions[: limits.FEWEST_BATCHES]:
        names = {name: then for name, own in columns.items() for e, then in own if e is edition}
        earlier.append(association.Columns(edition, names))

    def explain(name: str, predictor: str, strength: float, typical: float) -> Explanation:
        says = f"the correlation of {name} with {predictor} is {percent(strength)}"
        named = Named(batch, np.arange(len(batch)), f"{name} looks damaged")
        return Explanation(f"{says}, where {percent(-typical)} is usual", [named])

    for name in (name for name in judged if name in now.names):
        best = association.best_predictor(name, earlier or [now], now.names)
        if best and (own := now[name].given(now[best[0]])):
            # A weaker association is drift, unless it is gone or has always been exact. That of a
            # measurement, such as humidity with the hour, may vanish too if it was not close.
            is_gone = not own.is_significant and own.strength < best[1] / 2
            is_gone &= now[name].is_category or best[1] > _NEARLY_ALL
            is_broken = best[1] > _ONE_VALUE and own.strength < _NEARLY_ALL
            yield number_of(
                name,
                "association",
                partial(explain, name, best[0], own.strength),
                value=-own.strength,
                rows=own.pairs // 2,
                level=limits.SHARE,
                holds=len(earlier) > 1 and (is_gone or is_broken),
            )


def _cover_the_day(times: Floats) -> bool:
    hours = np.unique(times[~np.isnan(times)] % DAY // (DAY / 24))
    return len(hours) > 12


class _Column:
    def __init__(
        self, batch: Edition, name: str, rows: Any, usual_editions: list[tuple[Edition, str]]
    ) -> None:
        self.batch, self.name, self.rows = batch, name, rows
        self.values = Values(batch.values(name, rows))
        each = [own.values(then) for own, then in usual_editions]
        each = [own.take(sample_rows(len(own), LARGE_SAMPLE // len(each))) for own in each]
        self.each, self.earlier = [*map(Values, each)], Values.joined(each)
        self.unlike = self.values.unlike(self.earlier)
        if len(self.earlier) >= FEWEST_VALUES and (self.earlier.numbers % 1 == 0).all():
            self.unlike["precision"] = self.values.numbers % 1 > 0
        if self.each and self.values.is_serial and self.each[0].is_serial:
            self.unlike.pop("magnitude", None)  # a counter may leap

    @cached_property
    def _sample_size(self) -> int:
        """The effective sample size: the number of values, divided by Kish's design effect."""
        count = int(self.values.filled.sum())
        alike = feeds.intraclass_correlation([own.hashes[own.filled] for own in self.each])
        return max(round(count / (1 + (count - 1) * alike)), _ROWS_IN_A_CLUSTER)

    @property
    def is_left_out(self) -> bool:
        """A column that has one value in each batch describes the batch, as its weekday does."""
        describes_it = self.values.distinct <= _FEW_VALUES and self.each
        if describes_it and not any(rows.any() for rows in self.unlike.values()):
            shares = np.array([own.commonest.mean() for own in self.each])
            # A category that always dominates, with others beside it, describes the rows.
            has_others = sum(own.distinct > 1 for own in self.each) > len(self.each) / 3
            is_category = has_others and self.earlier.commonest.mean() > _NEARLY_ALL
            if 2 * (shares > _NEARLY_ALL).sum() > len(shares) and not is_category:
                return True
        return self.values.is_undecoded or self.earlier.is_undecoded

    def numbers(self) -> Iterator[Number]:
        now, earlier = self.values, self.earlier
        yield self._without_blanks()
        for kind, rows in self.unlike.items():
            number = self._share(f"a new {kind}", rows, draws=int(now.filled.sum()))
            yield replace(number, level=limits.NEW_SHARE)
        if 2 * now.is_date.sum() > now.filled.sum():
            yield from self._of_times()
            yield self._commonest()
            return
        if now.has_text or earlier.has_text:
            yield from self._of_text()
        if np.count_nonzero(np.abs(now.numbers) > 0) >= _FEWEST_ROWS:
            yield from self._of_numbers()
        if earlier.is_key:
            yield self._as_a_key()
        yield self._commonest()
        if self._has_categories and earlier.has_text:  # numbers, such as years, may run out
            yield self._missing_categories()

    @property
    def _has_categories(self) -> bool:
        return len(self.earlier) > max(self.earlier.distinct * _FEWEST_ROWS, FEWEST_VALUES - 1)

    @cached_property
    def _is_new(self) -> Mask:
        return ~sets.among(self.values.hashes, self.earlier.hashes) & self.values.filled

    def _if_new(self, number: Number) -> Number:
        """Damage to a form or a scale makes new values. Another mix of known ones only warns."""
        return replace(number, holds=bool(self._is_new.mean() > 1 - _ONE_VALUE))

    def _as_a_key(self) -> Number:
        rows = repeats.have_come_before(self.values.hashes) & self.values.filled
        if len(self.earlier) == sum(map(len, self.each)):  # it never had a blank
            rows |= ~self.values.filled
        says = f"{self.name} was unique, and is blank or repeated in {percent(rows.mean())} of the rows"
        default = signals.UNIQUE_NAMES if self.earlier.matching(" ").any() else signals.FOUND_KEY
        more = {"value": float(rows.mean()), "rows": len(rows), "default": default}
        more["noise"] = limits.repeats_by_chance(len(rows), len(self.earlier))
        return number_of(self.name, "key", lambda typical: self._explanation(says, rows), **more)

    def _without_blanks(self) -> Number:
        """Blanks may get fewer. If next to none is left, they were filled in or their rows dropped."""
        share = float(self.values.filled.mean())

        def explain(typical: float) -> Explanation:
            says = f"{self.name} has a value in {percent(share)} of the rows"
            return self._explanation(
                f"{says}, where {percent(typical)} is usual", self.values.filled
            )

        more = {"value": share, "rows": len(self.values), "level": limits.SHARE}
        return number_of(self.name, "no blank", explain, holds=share > _ONE_VALUE, **more)

    def _commonest(self) -> Number:
        """The mode's share drifts, so it only warns until nearly all rows have that value."""
        rows = self.values.commonest
        draws = int(self.values.filled.sum())
        number = self._share("its most common value", rows, both_ways=False, draws=draws)
        level = limits.MODE if draws >= FEWEST_VALUES else limits.SHARE
        return replace(number, level=level, holds=number.value > _ONE_VALUE)

    def _of_text(self) -> Iterator[Number]:
        now, earlier = self.values, self.earlier
        for trait, pattern in _OF_TEXT.items():
            rows = now.matching(pattern) & (now.kinds == meaning.TEXT)
            yield self._if_new(self._share(trait, rows))
        count = int(now.filled.sum())
        yield self._share("a placeholder", now.is_placeholder, both_ways=False, draws=count)
        if len(earlier) >= FEWEST_VALUES:
            least = np.quantile(earlier.lengths, 0.85)
            yield self._if_new(self._fall("a long text", lambda own: own.lengths >= least))
            if self._has_categories:
                is_new = self._is_new & (now.kinds == meaning.TEXT)
                draws = self._sample_size
                yield self._share("a value that is new", is_new, both_ways=False, draws=draws)

    def _missing_categories(self) -> Number:
        """The share that the values which are absent now had together, in the batch with fewest."""
        absent = np.setdiff1d(self.earlier.hashes, self.values.hashes)
        absent = reduce(np.intersect1d, (own.hashes for own in self.each), absent)
        share = min(float(sets.among(own.hashes, absent).mean()) for own in self.each)
        says = f"{self.name} lacks values that at least {percent(share)} of the rows usually have"

        def explain(typical: float) -> Explanation:
            gone = self.earlier[sets.among(self.earlier.hashes, absent)]
            return Explanation(says, examples=examples(self.name, gone))

        draws = max(1, self._sample_size // 4)  # so that about 16 rows must have been due
        more = {"value": share, "rows": draws, "level": limits.SHARE}
        return number_of(self.name, "absent", explain, holds=len(self.each) > _WEEK, **more)

    def _fall(self, trait: str, has_it: Callable[[Values], Mask]) -> Number:
        """How far a share has fallen below that of the earlier values, which also define the trait.

        It is given as a rise from 50%, on the scale where the noise of a share is constant.
        """
        number = self._share(trait, has_it(self.values), both_ways=False)
        before, scale = float(has_it(self.earlier).mean()), limits.SHARE
        fall = scale.scaled(before) - scale.scaled(number.value)
        value = scale.unscaled(max(0, scale.scaled(0.5) + fall))
        return replace(number, value=value, explain=lambda _: number.explain(before))

    def _of_numbers(self) -> Iterator[Number]:
        numbers = self.values.numbers
        yield self._share("decimals", numbers % 1 > 0)
        yield self._share("the value 0", numbers == 0, both_ways=False, draws=self._sample_size)
        yield self._share("a round number", (numbers % 10 == 0) & (numbers != 0), both_ways=False)
        if not self.values.is_serial:  # those rise, and may start again
            sizes = np.log(np.abs(numbers[np.abs(numbers) > 0]))
            size = self._size("scale_factor", "size", "its geometric mean is", sizes)
            # Rounded measurements may all be known values even in another unit.
            yield size if (numbers % 1 > 0).any() else self._if_new(size)

    def _of_times(self) -> Iterator[Number]:
        times = self.values.times
        yield self._share("a valid time", ~np.isnan(times))
        yield self._share("a time of day", times % DAY > 0)
        if _cover_the_day(times) and _cover_the_day(self.earlier.times):
            # Their circular mean. Another time zone moves rows out of the 12 hours around it.
            peak = np.angle(np.nansum(np.exp(2j * np.pi * self.earlier.times / DAY)))
            yield self._fall(
                "a time in its busier half of the day",
                lambda own: np.cos(2 * np.pi * own.times / DAY - peak) > 0,
            )
        latest = self.each[0].times if self.each else times[:0]
        if (~np.isnan(times)).any() and (~np.isnan(latest)).any():
            days = np.abs(times[~np.isnan(times)] - np.nanmedian(latest)) / DAY
            says = "the time since the last batch is"
            number = self._size("time_gap_factor", "", says, np.log1p(days), both_ways=False)
            yield replace(number, noise=max(number.noise, _OF_MISSED_BATCHES))

    def _share(self, trait: str, rows: Mask, *, both_ways: bool = True, draws: int = 0) -> Number:
        """`draws` is the sample size. By default it follows the distinct values, not the rows."""
        now = self.values
        rows, count = rows & now.filled, int(now.filled.sum())

        def explain(typical: float) -> Explanation:
            says = f"{self.name} has {trait} in {percent(rows.sum() / count)} of its values"
            odd = rows if rows.sum() > typical * count else now.filled & ~rows
            return self._explanation(f"{says}, where {percent(typical)} is usual", odd)

        draws = draws or min(self._sample_size, _ROWS_IN_A_CLUSTER * now.distinct)
        kind = limits.SHARE_BOTH_WAYS if both_ways else limits.SHARE
        return number_of(
            self.name, trait, explain, value=float(rows.sum() / count), rows=draws, level=kind
        )

    def _size(
        self, name: str, part: str, says: str, logs: Any, *, both_ways: bool = True
    ) -> Number:
        value = float(np.exp(logs.mean()))

        def explain(typical: float) -> Explanation:
            return self._explanation(
                f"{self.name}: {says} {figure(value / typical)} times the usual", self.values.filled
            )

        kind = limits.SIZE_BOTH_WAYS if both_ways else limits.SIZE
        noise = float(logs.std() / min(len(logs), self._sample_size) ** 0.5)
        return number_of(self.name, part, explain, name=name, value=value, noise=noise, level=kind)

    def _explanation(self, says: str, rows: Mask) -> Explanation:
        named = Named(self.batch, self.rows[rows], f"{self.name} looks damaged")
        return Explanation(says, [named], examples(self.name, self.values[rows]))
