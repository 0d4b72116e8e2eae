"""Do a column's new values carry no new information?

A person brings facts from outside. A faulty program can only blank, merge, cut, rescale or misplace
what was there. Each test here picks the changed values that follow from the old ones in one such way.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np
import polars as pl

from spatial_health.common import sets
from spatial_health.common.samples import sample_of
from spatial_health.common.wording import figure, plural
from spatial_health.compare.forms import DAY, FEWEST_VALUES, Values
from spatial_health.compare.where import PURITY
from spatial_health.geo.arrays import Floats, Mask
from spatial_health.measures import meaning

BULK = 0.15
"""A large share of a column."""
_SLIGHT_FACTOR = 1.25
"""Inflation and a new survey change values by a smaller factor."""
_SLIGHT_ROUNDING = 1e-3
_FEWEST_DISTINCT = 5
_BEYOND_CHANCE = 0.2
_CUT, _EXTENDED = "is cut short", "has its earlier text with more around it"
_ROLLING_STEPS = 100


class Needs(Enum):
    """The evidence that a pattern needs to count as damage, besides enough rows."""

    NOTHING = auto()
    BULK = auto()
    """A large share of the column, or a description that picks out its rows."""
    GROUP = auto()
    """A description that picks out its rows, since people make the same edit to scattered ones."""


@dataclass(frozen=True)
class Sign:
    name: str
    says: str
    """The message, after the column's name."""
    rows: Mask
    needs: Needs
    is_also_an_edit: bool = False
    """Whether people do the same on purpose, to all rows of one district or category."""


def signs(old: Values, new: Values) -> Iterator[Sign]:
    """Of pairs of values that differ. The most telling come first."""
    both = old.filled & new.filled
    yield from _of_numbers(old.numbers, new.numbers, old.is_serial)
    yield from _of_times(old.times, new.times)
    is_text = both & ((old.kinds == meaning.TEXT) | (new.kinds == meaning.TEXT))
    yield from _of_texts(old, new, is_text & ~(old.is_date & new.is_date), both & old.is_date)
    yield Sign("blank", "has turned blank", old.filled & ~new.filled, Needs.GROUP)
    if _is_permuted(old.hashes, new.hashes) and not old.is_serial:
        yield Sign("permuted", "has its earlier values on other rows", both, Needs.NOTHING)
    # A later timestamp is new information, even if many rows get the same one.
    is_news = (new.times > old.times) | (old.is_date & new.is_date & np.isnan(old.times))
    yield from _merged(old, new, both & ~is_news)
    if (~old.filled).any():
        number = np.median(new.numbers[~old.filled])
        is_filled = ~old.filled & (new.is_placeholder | ((new.numbers == number) & (number <= 0)))
        yield Sign("filled", "has one value in place of its blanks", is_filled, Needs.GROUP)


def _commonest(candidates: Floats, fits: Callable[[float], Mask]) -> tuple[float, Mask] | None:
    """Of some of the `candidates`, the one that `fits` the most rows, and those rows."""
    tried = sample_of(np.sort(candidates[np.isfinite(candidates)]), 15)
    found = [(own, fits(own)) for own in tried.tolist()]
    return max(found, key=lambda each: np.count_nonzero(each[1]), default=None)


def _last_digit(numbers: Floats) -> Floats:
    """The unit of each number's last digit that is not 0."""
    found = np.zeros(len(numbers))
    for power in range(-6, 13):
        steps = numbers / 10.0**power
        found[np.abs(steps - np.round(steps)) <= 1e-13 * np.abs(steps)] = 10.0**power
    return found


def _of_numbers(old: Floats, new: Floats, are_ids: bool) -> Iterator[Sign]:
    if not (both := ~np.isnan(old + new)).any():
        return
    digit = _last_digit(np.nan_to_num(new))
    slack = min(1, np.median(digit[both])) / 2 + 1e-4 * np.abs(new)

    def is_varied(rows: Mask) -> bool:
        return len(np.unique(old[rows])) >= _FEWEST_DISTINCT

    with np.errstate(all="ignore"):
        # The largest values show the factor best, since rounding matters least to them.
        ratios = np.where(np.abs(new) >= np.nanmedian(np.abs(new[both])), new / old, np.nan)
        found = _commonest(ratios, lambda ratio: np.abs(new - ratio * old) <= slack)
        if found and found[0] and not 1 / _SLIGHT_FACTOR < found[0] < _SLIGHT_FACTOR:
            factor = float(np.median(ratios[found[1] & np.isfinite(ratios)]))
            # Small whole numbers double and halve by themselves.
            is_exact = is_varied(found[1] & (np.abs(new) > 40 * slack))
            # Codes that lie close together fit a factor when they were only renumbered.
            is_exact = is_exact and np.ptp(new[found[1]]) > 40 * slack[found[1]].min()
            if is_exact or found[1].sum() >= PURITY * both.sum():
                says = f"is {figure(factor)} times what it was"
                # Where many values are measured anew, some share a factor by chance.
                is_clear = is_exact and found[1].sum() >= _BEYOND_CHANCE * both.sum()
                yield Sign("factor", says, found[1], Needs.NOTHING if is_clear else Needs.GROUP)
        loss = np.abs(new - old)
        is_rounded = (loss < np.where(new == 0, 1, digit)) & (
            _last_digit(np.nan_to_num(old)) < digit
        )
        is_rounded &= (loss > _SLIGHT_ROUNDING * np.abs(old)) | (
            (old % 1 == 0) & (loss > 1e-8 * np.abs(old))
        )
        if is_rounded.sum() >= PURITY * both.sum() / 2 and is_varied(is_rounded):
            yield Sign("rounded", "has lost its last digits", is_rounded, Needs.BULK)
    if is_varied(both) and np.ptp(new[both]) and not are_ids:
        slope, offset = np.polyfit(old[both], new[both], 1)
        fits = np.abs(new - slope * old - offset) <= 2 * slack
        is_counting = np.isclose(slope, 1) and np.isclose(offset, 1)  # as an age or a version is
        is_slight = np.median(loss[both]) < (_SLIGHT_FACTOR - 1) * np.std(old[both])
        if fits.sum() >= PURITY * both.sum() and not (is_counting or is_slight):
            says = "follows from its earlier values by one linear formula"
            yield Sign("formula", says, fits, Needs.GROUP, is_also_an_edit=True)


def _of_times(old: Floats, new: Floats) -> Iterator[Sign]:
    if not (both := ~np.isnan(old + new)).any():
        return
    steps = new - old
    is_cut = (new % DAY == 0) & (steps < 0) & (steps > -DAY)
    yield Sign("time of day", "has lost its time of day", is_cut, Needs.BULK)
    found = _commonest(steps, lambda step: steps == step)
    if found and len(np.unique(old[found[1]])) >= _FEWEST_DISTINCT:
        days = found[0] / DAY
        # A forecast or a timetable rolls on by whole days, and spans only some such steps.
        rolls_on = days % 1 == 0 and np.ptp(old[found[1]]) / DAY / _ROLLING_STEPS < days <= 366
        if not rolls_on:
            by = f"{figure(days * 24)} hours" if days % 1 else plural(round(days), "day")
            yield Sign("time shift", f"has moved by {by}", found[1], Needs.BULK)
    # Formats differ in how much of a second they keep.
    if (back := steps <= -1000).sum() >= PURITY * both.sum():
        yield Sign("back", "has gone back in time", back, Needs.NOTHING)


def _of_texts(old: Values, new: Values, are_texts: Mask, were_dates: Mask) -> Iterator[Sign]:
    if not (are_texts | were_dates).any():
        return
    then, now = pl.col("then"), pl.col("now")

    def letters(text: pl.Expr, form: str = "NFD") -> pl.Expr:
        own = text.str.normalize("NFD") if form == "NFD" else text
        return own.str.replace_all(r"[^A-Za-z0-9]", "").str.to_lowercase()

    def words(text: pl.Expr) -> pl.Expr:
        return text.str.to_lowercase().str.extract_all(r"\p{L}+|\d+").list.sort()

    has_letters = letters(then) != ""
    tests = {
        "has lost its leading zeros": then.str.strip_chars_start("0")
        == now.str.strip_chars_start("0"),
        "has another letter case": then.str.to_lowercase() == now.str.to_lowercase(),
        "has the same letters with other accents or signs": has_letters
        & ((letters(then) == letters(now)) | (letters(then, "") == letters(now, ""))),
        _CUT: then.str.contains(now, literal=True),
        _EXTENDED: now.str.contains(then, literal=True),
        "has its parts in another order": words(then) == words(now),
        "repeats its own words": words(now).list.set_symmetric_difference(words(then)).list.len()
        == 0,
    }
    texts = pl.DataFrame({"then": old.texts, "now": new.texts})
    found = texts.select(**tests)
    for says in tests:
        rows = found[says].to_numpy()
        # A date is compared by what it means, so only a slip of its day and month shows in its text.
        rows = rows & (are_texts | were_dates if "order" in says else are_texts)
        # People respell one category, and add or drop a word in a district's names. A program cuts
        # or pads to one length.
        is_an_edit = len(np.unique(old.hashes[rows])) == 1
        is_an_edit |= says in (_CUT, _EXTENDED) and len(np.unique(new.lengths[rows])) > 2
        yield Sign(says, says, rows, Needs.BULK, is_also_an_edit=is_an_edit)


def _is_permuted(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether the histogram of values is the same as before, more exactly than chance allows."""
    _, which = np.unique(np.concatenate([old, new]), return_inverse=True)
    then, now = (np.bincount(own, minlength=which.max() + 1) for own in np.split(which, 2))
    by_chance = np.minimum(np.sqrt(then + now), then + now).sum()
    return bool(len(then) > 2 * _FEWEST_DISTINCT and np.abs(then - now).sum() < by_chance / 5)


def _merged(old: Values, new: Values, both: Mask) -> Iterator[Sign]:
    """Rows whose values were merged into one, or into far fewer than before."""
    if not both.any():
        return
    sign = partial(Sign, needs=Needs.GROUP, is_also_an_edit=True)
    values, counts = np.unique(new.hashes[both], return_counts=True)
    commonest = both & (new.hashes == values[counts.argmax()])
    if (merged := len(np.unique(old.hashes[commonest]))) == 1:
        yield sign("recoded", "has one value replaced by another", commonest)
    else:
        # Nobody overwrites many measurements with one number, unless it is a later timestamp.
        # A reading that often has that value, as rain has 0, also leaves it in some rows.
        is_constant = merged > FEWEST_VALUES and 2 * commonest.sum() > both.sum()
        is_constant &= values[counts.argmax()] not in old.hashes
        is_constant = is_constant and bool((new.numbers < old.numbers)[commonest].any())
        needs = Needs.BULK if is_constant else Needs.GROUP
        says = "has one value where it had several"
        yield Sign("merged", says, commonest, needs, is_also_an_edit=not is_constant)
    pairs = sets.distinct(old.hashes[both].astype(np.uint64) << np.uint64(32) | new.hashes[both])
    distinct = len(sets.distinct(old.hashes[both]))
    if len(values) * _FEWEST_DISTINCT <= distinct:
        yield sign("fewer", "has far fewer distinct values", both)
    elif len(pairs) == distinct and 1 < distinct <= both.sum() / _FEWEST_DISTINCT:
        yield sign("recoded", "has its values replaced one for one", both)
