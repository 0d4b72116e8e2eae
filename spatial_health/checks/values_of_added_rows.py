"""The signals of the `values` check for the rows that a snapshot adds. These rows have no earlier
values, so they are compared with the earlier column as a whole."""

from collections.abc import Iterator
from dataclasses import replace

from spatial_health.checks import signals
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import FEWEST_BATCHES, RECENT_BATCHES
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, key_of
from spatial_health.checks.values_shown import DAMAGED, examples, sample
from spatial_health.common.samples import LARGE_SAMPLE, SMALL_SAMPLE, sample_of
from spatial_health.common.wording import about, first_few
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import BULK, FEW, FEWEST_VALUES, MANY_VALUES, PURITY
from spatial_health.compare.forms import Values, in_a_new_range
from spatial_health.geo.arrays import Mask


def numbers(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    before = changes.before
    rows = sample_of(changes.added, LARGE_SAMPLE)
    min_rows = signals.min_rows(DAMAGED, len(before), evidence.thresholds)
    if len(changes.added) <= min(min_rows, FEW):
        return
    weight = len(changes.added) / len(rows)

    def number(column: str, part: str, says: str, which: Mask, new: Values) -> Number:
        count = round(which.sum() * weight)
        named = OffendingRows(changes.after, rows[which], says)
        some = rows_of(changes.after, count, len(before))
        message = f"{says} in {about(weight > 1)}{some}, all added"
        explained = Explanation(message, [named], examples(column, new[which]))
        return Number(
            DAMAGED,
            count / len(before),
            lambda _: explained,
            f"added {part}",
            column,
            rows=len(before),
        )

    def unlike(new: Values, earlier: Values) -> dict[str, Mask]:
        """Find new formats and magnitudes. Text counts as free text, since new codes are normal."""
        found = new.unlike(earlier, as_free_text=True, is_counter=earlier.is_serial)
        least = max(min_rows / weight, BULK * new.filled.sum())
        return {kind: which for kind, which in found.items() if which.sum() > least}

    def unless_usual(found: Number) -> Number:
        """Hold only if history shows it to be rare. A column may always be filled in later."""
        past = [seen.value for seen in evidence.seen(key_of(evidence, found.key))]
        is_news = sum(map(bool, past[:RECENT_BATCHES])) < 2
        return replace(found, holds=is_news and len(past) >= FEWEST_BATCHES, warns=is_news)

    is_many = len(rows) > FEWEST_VALUES
    varied = 0
    rare = []
    dead = dict[str, tuple[Mask, Values]]()
    for name, pair in changes.pairs_of.items():
        new = Values(pair.new(rows))
        earlier = sample(before, pair.earlier_name, SMALL_SAMPLE)
        if new.is_undecoded or earlier.is_undecoded:
            continue
        if unlike(new, earlier):  # try a small sample first, which clears most columns
            for kind, which in unlike(new, sample(before, pair.earlier_name, MANY_VALUES)).items():
                yield number(name, kind, f"{name} has a new {kind}", which, new)
        if earlier.filled.mean() > PURITY and earlier.distinct > 1 and not earlier.is_serial:
            is_blank = ~new.filled & (new.filled.mean() < 1 - PURITY)
            rare.append(number(name, "blank", f"{name} is blank", is_blank, new))
            if is_many and (is_outside := in_a_new_range(new, earlier)) is not None:
                rare.append(number(name, "range", f"{name} has a new range", is_outside, new))
            was_distinct = 2 * earlier.distinct > len(earlier) and not earlier.is_date.any()
            is_alike = new.commonest | (is_many and new.distinct <= FEW)
            if (which := ~new.filled | (is_alike & was_distinct)).mean() > PURITY:
                dead[name] = which, new
            else:
                varied += new.distinct > 1
    # Rows added by hand may be null or constant in a few columns, but not in most.
    if len(dead) > max(1, varied):
        name, (which, new) = next(iter(dead.items()))
        says = f"{first_few([*dead])} are blank or nearly constant"
        yield replace(number(name, "dead", says, which, new), holds=is_many, warns=True)
    yield from map(unless_usual, rare)
