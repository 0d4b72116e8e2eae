"""The marks that damage leaves in a column's statistics. Values that only drift leave none."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np

from spatial_health.common.wording import percent
from spatial_health.geo.arrays import Mask
from spatial_health.measures import traits
from spatial_health.measures.distinct import LONGEST_TEXT, Values
from spatial_health.measures.statistics import ColumnStatistics

Earlier = Sequence[ColumnStatistics]
"""Of the reference, or of a feed's accepted batches. Newest first."""

_LOST = {
    "leading zeros": "has lost its leading zeros",
    "accents": "has lost its accents",
    **dict.fromkeys(
        ("small letters", "capital letters", "only capital letters"), "has another letter case"
    ),
    **dict.fromkeys(
        ("decimals", "more than 2 decimals", "more than 4 decimals"), "has lost decimals"
    ),
    **dict.fromkeys(("more than 6 digits", "more than 3 digits"), "has lost its last digits"),
}
_GAINED = ("twice-encoded characters", "replaced characters")
_ALL_BUT_GONE = 0.05
"""A trait is gone if this share of its usual level is left."""
_USUAL_CATEGORY, _ONE_VALUE, _VARIED = 0.1, 0.98, 0.85


@dataclass(frozen=True)
class Mark:
    name: str
    says: str
    """What follows the column's name."""
    share: float
    """Of the column's values, those that it concerns."""
    picks: Callable[[Values, Any], Mask]
    """The rows to name, from their values and hashes."""
    may_be_chance: bool = True
    """Whether few such rows may be missing or extra by chance, in a batch of other rows."""


def marks(now: ColumnStatistics, earlier: Earlier, values: Callable[[], Values]) -> Iterator[Mark]:
    """The most telling first. All have enough values. `values` gives those of the batch's rows."""
    yield from _one_value(now, earlier)
    yield from _placeholders(now, earlier)
    for trait in _GAINED:
        usual = max(each.traits.get(trait, 0) for each in earlier)
        if (share := now.traits.get(trait, 0)) > 3 * usual:
            says = f"has {trait} in {percent(share)} of its values, against {percent(usual)} before"
            yield Mark(trait, says, share - usual, _with(trait), may_be_chance=bool(usual))
    yield from _cut(now, earlier)
    for trait, says in _LOST.items():
        usual = median(each.traits.get(trait, 0) for each in earlier)
        least = min(each.traits.get(trait, 0) for each in earlier)
        if least and (share := now.traits.get(trait, 0)) <= _ALL_BUT_GONE * least:
            says = f"{says}: {percent(share)} of its values have {trait}, against {percent(usual)} before"
            yield Mark(trait, says, usual - share, _any_value)
    yield from _renamed(now, earlier, values)


def _with(trait: str) -> Callable[[Values, Any], Mask]:
    return lambda values, hashes: traits.TRAITS[trait](values)


def _any_value(values: Values, hashes: Any) -> Mask:
    return np.asarray(hashes > 0)


def _is_text(text: str, values: Values, hashes: Any) -> Mask:
    return np.asarray(np.array(values.texts.to_pylist()) == text)


def _has_hash(wanted: int, values: Values, hashes: Any) -> Mask:
    return np.asarray(hashes == wanted)


def _one_value(now: ColumnStatistics, earlier: Earlier) -> Iterator[Mark]:
    most = max(each.commonest for each in earlier)
    if (now.commonest >= _ONE_VALUE and most <= _VARIED) or now.commonest == 1 > most:
        says = (
            f"has one value in {percent(now.commonest)} of its rows, against {percent(most)} before"
        )
        yield Mark("one value", says, now.commonest - most, _any_value)


def _placeholders(now: ColumnStatistics, earlier: Earlier) -> Iterator[Mark]:
    def blanks(own: ColumnStatistics) -> float:
        return 1 - own.filled / own.rows

    for name, share in now.placeholders.items():
        usual = max(each.placeholders.get(name, 0) for each in earlier)
        were_blank = min(map(blanks, earlier))
        rise = (share * now.filled / now.rows) - usual * (1 - were_blank)
        if were_blank and blanks(now) <= _ALL_BUT_GONE * were_blank and rise > were_blank / 2:
            says = f"has {name} in {percent(share)} of its rows and no blanks, "
            says += f"against {percent(usual)} and {percent(were_blank)} before"
        elif name not in ("0", "-1") and share > 10 * usual and (share * now.filled > 2):
            says = f"has {name}, which stands for no value, in {percent(share)} of its rows"
        else:
            continue
        picks = partial(_has_hash, traits.placeholder_hashes()[name])
        yield Mark(
            f"placeholder {name}", says, share - usual, picks, name in ("0", "-1") or bool(usual)
        )


def _cut(now: ColumnStatistics, earlier: Earlier) -> Iterator[Mark]:
    """Lengths that used to occur are gone, and the rows pile up at the new longest.

    A date such as 2/1/2026 is just shorter than the day before.
    """
    if now.days or not 0 < (longest := max(now.lengths, default=0)) < LONGEST_TEXT:
        return
    longer = [sum(share for n, share in each.lengths.items() if n > longest) for each in earlier]
    at_it = max(each.lengths.get(longest, 0) for each in earlier)
    if min(longer) and now.lengths[longest] > at_it + min(longer) / 2:
        says = f"is cut at {longest} characters, where {percent(median(longer))} of its values were longer"
        yield Mark(
            "cut",
            says,
            median(longer),
            lambda values, _: np.asarray(traits.lengths(values) == longest),
        )


def _renamed(
    now: ColumnStatistics, earlier: Earlier, values: Callable[[], Values]
) -> Iterator[Mark]:
    known = {name for each in earlier for name in each.categories}
    new = {name: share for name, share in now.categories.items() if name not in known}
    for old in earlier[0].categories:
        shares = [each.categories.get(old, 0) for each in earlier]
        # A label such as "Spring 2026" moves on by itself.
        is_label = shares[0] > _VARIED and any(map(str.isdigit, old))
        if min(shares) < _USUAL_CATEGORY / 2 or old in now.categories or not new or is_label:
            continue
        name = min(new, key=lambda name: abs(math.log(new[name] / median(shares))))
        if median(shares) < _USUAL_CATEGORY or not 0.5 < new[name] / median(shares) < 2:
            continue
        # The statistics leave out a category of few rows, so only the rows show that it is gone.
        left = _is_text(old, values(), None)
        if left.mean() <= _ALL_BUT_GONE * min(shares) * now.filled / now.rows:
            says = f"has {name!r} in {percent(new[name])} of its values, and "
            says += f"{'hardly any' if left.any() else 'no longer'} {old!r}, "
            says += f"which {percent(median(shares))} had"
            yield Mark("category", says, new[name], partial(_is_text, name))
            return


def scale(now: ColumnStatistics, earlier: Earlier) -> float:
    """The least factor by which all three quartiles have moved one way. 1 if they have not."""
    usual = [each.quartiles for each in earlier if each.quartiles]
    if not (now.quartiles and usual):
        return 1
    factors = np.array(now.quartiles) / np.median(usual, axis=0)
    return float(factors.min() if factors.min() > 1 else min(factors.max(), 1))


def dates_swapped(values: Values, earlier: Earlier) -> Mask:
    """The rows whose date is far from a feed's latest, and would be near with day and month swapped."""
    found = np.zeros(len(values), dtype=bool)
    orders = [[own for each in earlier if each.days and (own := each.days[n])] for n in (0, 1)]
    reaches = [
        max(late - early for early, _, late in some)
        + max(abs(a[1] - b[1]) for a, b in pairwise(some))
        if len(some) == len(earlier) > 1
        else math.inf
        for some in orders
    ]
    if (reach := min(reaches)) == math.inf:
        return found
    order, days = reaches.index(reach), traits.days(values)
    written, swapped = (np.abs(days[n] - orders[order][0][1]) for n in (order, 1 - order))
    return np.asarray(~(written <= 3 * reach + 1) & (swapped <= 1.5 * reach + 1))


def unlike(one: ColumnStatistics, other: ColumnStatistics) -> float:
    """About the share of their values by which two columns differ, as their statistics show it."""

    def apart(ours: Any, theirs: Any) -> list[float]:
        return [abs(ours.get(key, 0) - theirs.get(key, 0)) for key in {*ours, *theirs}]

    found = [
        *apart(one.traits, other.traits),
        *apart(one.categories, other.categories),
        sum(apart(one.lengths, other.lengths)) / 2,
        abs(one.commonest - other.commonest),
        abs(one.filled / one.rows - other.filled / other.rows),
    ]
    if one.quartiles and other.quartiles:
        spread = max(own.quartiles[2] - own.quartiles[0] for own in (one, other))
        furthest = max(abs(a - b) for a, b in zip(one.quartiles, other.quartiles, strict=True))
        found.append(min(1, furthest / (2 * spread or furthest or 1)))
    return max(found)
