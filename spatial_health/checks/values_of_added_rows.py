"""The numbers of `values` for the rows that a snapshot adds. They have no earlier values, so they
are compared with the earlier columns as a whole."""

from collections.abc import Iterator, Mapping

import numpy as np

from spatial_health.checks import signals
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.checks.values_shown import DAMAGED, examples, number_of
from spatial_health.common.samples import LARGE_SAMPLE, sample_of, sample_rows
from spatial_health.common.wording import first_few
from spatial_health.compare.changes import Changes
from spatial_health.compare.forms import FEWEST_VALUES, Values
from spatial_health.compare.what import BULK
from spatial_health.compare.where import PURITY
from spatial_health.geo.arrays import Mask

_FIRST_LOOK = 1000
"""This many earlier values nearly always show that the added ones are like them."""


def numbers(changes: Changes, thresholds: Mapping[str, float]) -> Iterator[Number]:
    before, rows = changes.before, sample_of(changes.added, LARGE_SAMPLE)
    min_rows = signals.min_rows(DAMAGED, len(before), thresholds)
    if len(changes.added) <= min_rows:
        return
    weight = len(changes.added) / len(rows)

    def number(column: str, part: str, says: str, which: Mask, new: Values) -> Number:
        count = round(which.sum() * weight)

        def explain(typical: float) -> Explanation:
            message = (
                f"{says} in {'about ' * (weight > 1)}{rows_of(changes.after, count)}, all added"
            )
            named = Named(changes.after, rows[which], says)
            return Explanation(message, [named], examples(column, new[which]))

        share = count / len(before)
        return number_of(column, f"added {part}", explain, value=share, rows=len(before))

    varied, dead = 0, dict[str, tuple[Mask, Values]]()
    for name, pair in changes.pairs_of.items():
        new, earlier = (
            Values(pair.new(rows)),
            Values(pair.old(sample_rows(len(before), _FIRST_LOOK))),
        )
        if new.is_undecoded or earlier.is_undecoded:
            continue
        least = max(min_rows / weight, BULK * new.filled.sum())
        if _unlike(new, earlier, least):
            every = Values(pair.old(sample_rows(len(before), 5 * LARGE_SAMPLE)))
            for kind, which in _unlike(new, every, least).items():
                yield number(name, kind, f"{name} has a new {kind}", which, new)
        if earlier.filled.mean() > PURITY and earlier.distinct > 1 and not earlier.is_serial:
            if (which := _without_information(new, earlier)).mean() > PURITY:
                dead[name] = which, new
            else:
                varied += new.distinct > 1
    # People add rows that lack a value or share one, but not in most columns.
    if len(dead) > max(1, varied) and len(rows) > FEWEST_VALUES:
        name, (which, new) = next(iter(dead.items()))
        yield number(name, "dead", f"{first_few([*dead])} are blank or constant", which, new)


def _unlike(new: Values, earlier: Values, least: float) -> dict[str, Mask]:
    """By kind, the odd values, if there are over `least`. New rows may start a series of codes."""
    found = new.unlike(earlier, as_free_text=True)
    if earlier.is_serial:  # a counter may leap
        found.pop("magnitude", None)
    return {kind: which for kind, which in found.items() if which.sum() > least}


def _without_information(new: Values, earlier: Values) -> Mask:
    """The blanks and, if the earlier values were mostly distinct, those with the commonest value."""
    is_varied = 2 * earlier.distinct > len(earlier) and not earlier.is_date.any()
    return np.asarray(~new.filled | (new.commonest & is_varied))
