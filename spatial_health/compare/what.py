"""Finds mechanical patterns in how the values of a column, or of a tile's band, changed.

A person adds information. A faulty program can only blank, merge, cut, rescale or misplace what was
there. Each test here selects the changed values that follow from the old ones in one such way.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from spatial_health.common import hashing, sets
from spatial_health.common.samples import sample_of
from spatial_health.common.wording import figure, plural
from spatial_health.compare import text_patterns
from spatial_health.compare.constants import (
    FEW,
    FEWEST_VALUES,
    LARGE,
    MINOR,
    MOST,
    NEARLY_ALL,
    PURITY,
    RARE,
    TOLERANCE,
    YEAR_DAYS,
)
from spatial_health.compare.forms import Values
from spatial_health.compare.pattern import Needs, Pattern
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.measures import meaning
from spatial_health.measures.meaning import DAY, HOUR, SECOND

_SLIGHT = 0.25
"""A smaller relative change is ignored, since inflation or a price adjustment can cause it."""
_SLIGHT_ROUNDING = 1e-3

_UNLIKELY = TOLERANCE**2
_ROLLING_STEPS = 100
_PRECISE = 40
"""A number is precise enough to prove a factor if it is this many times its rounding error."""


def patterns(old: Values, new: Values) -> Iterator[Pattern]:
    """Yield the patterns in pairs of differing values, the strongest evidence first."""
    both = old.filled & new.filled
    yield from _of_numbers(old.numbers, new.numbers, are_ids=old.is_serial)
    yield from _of_times(old.times, new.times)
    yield from _gone_back(old, new)
    yield from text_patterns.find(old, new)
    yield Pattern("blank", "has turned blank", old.filled & ~new.filled, Needs.GROUP)
    differs = old.hashes != new.hashes  # 5.0 for 5 is another text, but no other row's value
    if (
        differs.any()
        and _is_permuted(old.hashes[differs], new.hashes[differs])
        and not old.is_serial
    ):
        yield Pattern("permuted", "has been shuffled between rows", both & differs, Needs.NOTHING)
    # A later timestamp is new information, even if many rows get the same one.
    is_news = (new.times > old.times) | (old.is_date & new.is_date & np.isnan(old.times))
    yield from _merged(old, new, both & ~is_news)
    if (~old.filled).any():
        number = np.median(new.numbers[~old.filled])
        is_filled = ~old.filled & (new.is_placeholder | ((new.numbers == number) & (number <= 0)))
        yield Pattern("filled", "has its nulls replaced by a placeholder", is_filled, Needs.GROUP)


def new_zeros(old: Values, new: Values, earlier: Values) -> Iterator[Pattern]:
    """`earlier` is a sample of the whole earlier column."""
    if len(earlier) >= FEWEST_VALUES and not (earlier.has_text or 0 in earlier.numbers):
        is_zero = old.filled & (new.numbers == 0)
        yield Pattern("zero", "never had a 0 before, and is now 0", is_zero, Needs.BULK)


def of_other_rows(old: Values, new: Values, earlier: Values) -> Iterator[Pattern]:
    """Detect names that belong to other rows, as after a join on the wrong key.

    Only a column of mostly distinct texts shows that, since rows often share a category or a number.
    """
    if 2 * earlier.distinct > earlier.filled.sum() >= FEWEST_VALUES:
        is_name = old.filled & (new.kinds == meaning.TEXT) & ~new.is_date
        is_taken = is_name & sets.among(new.hashes, earlier.hashes)
        is_varied = len(np.unique(new.hashes[is_taken])) > FEWEST_VALUES
        if is_varied and is_taken.sum() >= MOST * old.filled.sum():
            says = "has the values of other rows"  # people do that too, when they renumber a street
            yield Pattern("taken", says, is_taken, Needs.BULK, may_be_deliberate=True)


def of_one_format(old: Values, new: Values, earlier: Values) -> Iterator[Pattern]:
    """Detect free text that was replaced by codes, such as ids or hashes in place of names."""
    if (both := old.filled & new.filled & (old.kinds == meaning.TEXT)).sum() > FEWEST_VALUES:
        form = new.forms.filter(both).mode().min()
        rows = both & (new.forms == form).to_numpy()
        are_codes = rows.sum() >= MOST * both.sum() and not new.matching(r"\s")[rows].any()
        if are_codes and (earlier.forms == form).sum() < RARE * earlier.filled.sum():
            yield Pattern(
                "coded", "has codes in place of its text", rows, Needs.BULK, may_be_deliberate=True
            )


def scale_factor(old: Floats, new: Floats, fewest: int) -> float:
    """The factor by which 90% of the numbers have at least grown or shrunk, or else 1.

    It needs `fewest` pairs that are not zero. Unlike the pattern "factor", it tolerates noise.
    """
    if (both := (np.abs(old) > 0) & (np.abs(new) > 0)).sum() < fewest:
        return 1
    low, high = np.quantile(np.abs(new[both] / old[both]), [MINOR, NEARLY_ALL])
    factor = float(low if low > 1 else min(high, 1))
    # Adding an offset, as to temperatures, keeps the variance, so cap the factor by its ratio.
    before, after = float(np.var(old[both])), float(np.var(new[both]))
    return sorted([1, factor, after / before])[1] if before and after else factor


def relative_change(old: Floats, new: Floats) -> float | None:
    """The median distance of a number from its old value, relative to that from a random old value.

    It is near 0 for slight updates, and near 1 if the numbers are unrelated to their old values.
    """
    both = ~np.isnan(old + new)
    if both.sum() < FEWEST_VALUES:
        return None
    old, new = old[both], new[both]
    by_chance = np.median(np.abs(new - np.random.default_rng(0).permutation(old)))
    return float(np.median(np.abs(new - old)) / by_chance) if by_chance else None


def _commonest(candidates: Floats, fits: Callable[[float], Mask]) -> tuple[float, Mask]:
    """From a sample of `candidates`, return the one that `fits` the most rows, and their mask."""
    tried = sample_of(np.sort(candidates[np.isfinite(candidates)]), FEWEST_VALUES)
    found = [(own, fits(own)) for own in tried.tolist() or [np.nan]]
    return max(found, key=lambda each: np.count_nonzero(each[1]))


@np.errstate(all="ignore")
def _common_factor(old: Floats, new: Floats, slack: Floats) -> tuple[float, Mask]:
    """The factor f with |new - f * old| <= slack in the most rows, and a mask of those rows."""
    # The largest values show the factor best, since rounding matters least to them.
    ratios = np.where(
        np.abs(new) >= np.median(np.abs(new[~np.isnan(old + new)])), new / old, np.nan
    )
    ratio, fits = _commonest(ratios, lambda ratio: np.abs(new - ratio * old) <= slack)
    return float(np.median(ratios[fits & np.isfinite(ratios)])) if ratio and fits.any() else 0, fits


@np.errstate(all="ignore")
def _linear_fit(old: Floats, new: Floats, slack: Floats) -> tuple[float, float, Mask]:
    """The slope and offset of a line, and a mask of the values within `slack` of it.

    It is a trimmed least-squares fit, so that a few ordinary edits do not tilt the line.
    """
    used = both = ~np.isnan(old + new)
    start = old[both].mean()  # centre x, or large values would lose precision
    span = np.ptp(old[both])  # and scale it, or tiny ones would underflow
    for _ in range(FEW):
        rise, middle = np.polyfit((old[used] - start) / span, new[used], 1)
        errors = np.abs(new - rise * (old - start) / span - middle)
        closest = errors <= np.quantile(errors[both], PURITY, method="higher")
        if np.array_equal(closest, used) or not np.ptp(old[closest]):
            break
        used = closest
    return rise / span, middle - rise / span * start, errors <= slack


def _last_digit(numbers: Floats) -> Floats:
    """The place value of each number's last non-zero digit: 100 for 1200, and 0.01 for 3.25."""
    found = np.zeros(len(numbers))
    for unit in (10.0**power for power in range(-6, 13)):
        steps = numbers / unit
        found[np.abs(steps - np.round(steps)) <= 1e-13 * np.abs(steps)] = unit
    return found


def _is_varied(values: np.ndarray) -> bool:
    return len(np.unique(values)) >= FEW


def _of_numbers(old: Floats, new: Floats, *, are_ids: bool) -> Iterator[Pattern]:
    if not (pairs := (both := ~np.isnan(old + new)).sum()):
        return
    digit = _last_digit(np.nan_to_num(new))
    loss = np.abs(new - old)
    slack = min(1, np.median(digit[both])) / 2 + 1e-4 * np.abs(new)
    factor, fits = _common_factor(old, new, slack)
    if factor and not 1 / (1 + _SLIGHT) < factor < 1 + _SLIGHT:
        # Require varied, precise values: small integers often double or halve by chance, and codes
        # in a narrow range seem to fit a factor when they were only renumbered.
        is_exact = _is_varied(old[fits & (np.abs(new) > _PRECISE * slack)])
        is_exact &= np.ptp(new[fits]) > _PRECISE * slack[fits].min()
        if is_exact or (fits.sum() >= PURITY * pairs and np.ptp(old[fits])):
            # When many values are remeasured, some share a factor by chance.
            needs = Needs.NOTHING if is_exact and fits.sum() >= LARGE * pairs else Needs.GROUP
            yield Pattern("factor", f"is {figure(factor)} times what it was", fits, needs)
    is_coarser = both & (_last_digit(np.nan_to_num(old)) < digit)
    is_rounded = is_coarser & (loss < np.where(new == 0, 1, digit))
    negligible = np.where(old % 1 == 0, 1e-8, _SLIGHT_ROUNDING) * np.abs(old)
    is_rounded &= loss > negligible
    if is_rounded.sum() >= PURITY * pairs / 2 and _is_varied(old[is_rounded]):
        yield Pattern("rounded", "has lost its last digits", is_rounded, Needs.BULK)
    # A column that is recomputed in every edition shows rounding only by its precision.
    is_coarser &= (new != 0) & (digit > negligible)
    if is_coarser.sum() > max(MOST * pairs, FEWEST_VALUES) and _is_varied(new[is_coarser]):
        says = "has fewer digits than it had"
        yield Pattern("coarser", says, is_coarser, Needs.BULK, may_be_deliberate=True)
    if _is_varied(old[both]) and np.ptp(new[both]) and not are_ids:
        slope, offset, fits = _linear_fit(old, new, 2 * slack)
        is_counting = np.isclose(slope, 1) and np.isclose(abs(offset), 1)  # an age or a countdown
        # The second limit is for values far from 0, such as Unix times or kelvins.
        is_slight = np.median(loss[both]) < max(
            _SLIGHT * old[both].std(), TOLERANCE * old[both].min()
        )
        if fits.sum() >= PURITY * pairs and np.ptp(new[fits]) and not (is_counting or is_slight):
            says = "is a linear function of its earlier values"
            yield Pattern("formula", says, fits, Needs.GROUP, may_be_deliberate=True)


def _of_times(old: Floats, new: Floats) -> Iterator[Pattern]:
    if np.isnan(old + new).all():
        return
    steps = new - old
    is_cut = (new % DAY == 0) & (steps < 0) & (steps > -DAY)
    yield Pattern("time of day", "has lost its time of day", is_cut, Needs.BULK)
    step, fits = _commonest(steps, lambda step: steps == step)
    days = step / DAY
    # Exempt a rolling forecast or timetable: it advances by whole days, and spans under 100 steps.
    if _is_varied(old[fits]) and (
        days % 1 or not np.ptp(old[fits]) / DAY / _ROLLING_STEPS < days < YEAR_DAYS + 1
    ):
        by = f"{figure(step / HOUR)} hours" if days % 1 else plural(round(days), "day")
        yield Pattern("time shift", f"has moved by {by}", fits, Needs.BULK)


def _gone_back(old: Values, new: Values) -> Iterator[Pattern]:
    if not (dates := np.count_nonzero(old.is_date & new.is_date)):
        return
    back = new.times - old.times <= -SECOND  # formats differ in sub-second precision
    back |= new.years < old.years - 1  # in 03/04/2026, only the year is certain
    if back.sum() >= PURITY * dates:
        yield Pattern("back", "has gone back in time", back, Needs.NOTHING)


def on_one_day(old: Values, new: Values) -> Mask:
    """Mask of the new times within 12 hours of their median, if the old ones spanned many days."""
    both = ~np.isnan(old.times + new.times)
    if len(np.unique(old.times[both] // DAY)) <= FEWEST_VALUES or np.mean(old.commonest) > LARGE:
        return np.zeros_like(both)
    return np.asarray(both & (np.abs(new.times - np.median(new.times[both])) <= DAY / 2))


def is_row_sequence(numbers: Floats, rows: Indices) -> bool:
    """Whether the numbers rise by one from row to row, as a spreadsheet's fill handle makes them."""
    is_counted = np.diff(numbers[order := np.argsort(rows)]) == np.diff(rows[order])
    return len(rows) > FEWEST_VALUES and bool(is_counted.mean() >= PURITY)


def _is_permuted(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether the histogram of values is the same as before, more exactly than chance allows."""
    _, which = np.unique(np.concatenate([old, new]), return_inverse=True)
    then, now = (np.bincount(own, minlength=which.max() + 1) for own in np.split(which, 2))
    if len(then) > 2 * FEW:
        by_chance = np.minimum(np.sqrt(then + now), then + now).sum()
        return bool(np.abs(then - now).sum() < LARGE * by_chance)
    # A few categories may well come close by chance, so test the lower tail of chi-squared.
    squares = ((np.abs(then - now) + 1) ** 2 / (then + now)).sum()
    half = (len(then) - 1) / 2  # of the degrees of freedom
    p_at_most = (squares / 2) ** half / math.gamma(half + 1)
    return bool(len(then) > 2 and p_at_most < _UNLIKELY)


def _merged(old: Values, new: Values, both: Mask) -> Iterator[Pattern]:
    """Detect values that were recoded, or collapsed into one value or into far fewer."""
    if not both.any():
        return
    pattern = partial(Pattern, needs=Needs.GROUP, may_be_deliberate=True)
    values, counts = np.unique(new.hashes[both], return_counts=True)
    commonest = both & (new.hashes == values[counts.argmax()])
    # A small price adjustment is not a recoding, and nor is a count of days that changes by 1.
    step = new.numbers - old.numbers
    is_adjusted = (old.numbers % 1 > 0) & (np.abs(step) < _SLIGHT * np.abs(old.numbers))
    is_adjusted |= (np.abs(step) == 1) & (old.distinct > FEWEST_VALUES)
    commonest &= not _is_like_the_rest(np.abs(step), commonest)
    if (merged := len(np.unique(old.hashes[commonest]))) == 1:
        yield pattern("recoded", "has one value replaced by another", commonest & ~is_adjusted)
    else:
        # Overwriting many measurements with one number is damage, unless it is a later timestamp. A
        # naturally common value, such as 0 for rainfall, would occur among the old values too.
        is_constant = merged > FEWEST_VALUES and 2 * commonest.sum() > both.sum()
        is_constant &= values[counts.argmax()] not in old.hashes
        is_constant = is_constant and bool((new.numbers < old.numbers)[commonest].any())
        needs = Needs.BULK if is_constant else Needs.GROUP
        says = "has different values merged into one"
        yield Pattern("merged", says, commonest, needs, may_be_deliberate=not is_constant)
    distinct = len(sets.distinct(old.hashes[both]))
    if len(values) * FEW <= distinct:
        yield pattern("fewer", "has far fewer distinct values", both)
    elif 1 < distinct <= both.sum() / FEW:
        follows = both & _by_lookup(old.hashes, new.hashes)
        if follows.sum() >= PURITY * both.sum():
            # Counters and workflows follow a look-up too, but with one step or a few stages.
            rows = follows & ~is_adjusted
            is_counter = len(np.unique(np.abs(step[rows]), equal_nan=False)) == 1
            needs = Needs.BULK if _is_varied(new.hashes[rows]) and not is_counter else Needs.GROUP
            yield pattern("recoded", "has been recoded", rows, needs=needs)


def _is_like_the_rest(steps: Floats, rows: Mask) -> bool:
    """Whether these rows changed no more than the others, in a column of recomputed numbers.

    Counts and shares that were equal often stay equal, so they seem to be recoded.
    """
    rest = steps[~rows & (steps > 0)]
    return _is_varied(rest) and bool(np.median(steps[rows]) <= np.median(rest))


def _by_lookup(old: np.ndarray, new: np.ndarray) -> Mask:
    """Mask of the rows that got the same new value as most rows with their old value."""

    def equal_rows(keys: np.ndarray) -> Indices:
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[which]

    return 2 * equal_rows(hashing.shifted_up(old) | new) > equal_rows(old)
