"""The numbers of `values` for a snapshot: what has become of each column, and in which rows."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from spatial_health.checks import limits, signals, values_of_added_rows
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.checks.values_shown import DAMAGED, examples, number_of
from spatial_health.common import sets
from spatial_health.common.caching import cached
from spatial_health.common.parallel import in_chunks
from spatial_health.common.samples import LARGE_SAMPLE, sample_of, sample_rows
from spatial_health.common.wording import figure
from spatial_health.compare import what, where
from spatial_health.compare.changes import Changes
from spatial_health.compare.forms import FEWEST_VALUES, Values
from spatial_health.compare.what import Needs, Sign
from spatial_health.editions.values import ColumnPair, identical, is_row_number
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning

_LARGE_GROUP = 0.05
_VERSION = re.compile(r"version|revision|(^|_)rev($|_)", re.IGNORECASE)


def numbers(evidence: Evidence) -> Iterator[Number]:
    changes = evidence.changes
    assert changes is not None
    for name, pair in changes.pairs_of.items():
        if name == changes.after.id_column:
            continue
        column = _Column(changes, pair, is_live=bool(evidence.turnover))
        min_rows = signals.min_rows(DAMAGED, changes.paired, evidence.thresholds)
        is_judged = len(column.pairs) and not (column.numbers_rows or column.is_undecoded)
        yield from column.numbers(min_rows) if is_judged else ()
        yield column.rewritten(bool(is_judged))
    if evidence.steps == 1:  # over many editions, new rows may well bring new formats
        yield from values_of_added_rows.numbers(changes, evidence.thresholds)


class _Column:
    """The pairs in which one column differs. Of very many, an even sample is looked at."""

    def __init__(self, changes: Changes, pair: ColumnPair, *, is_live: bool) -> None:
        self.is_live = is_live
        self.changes, self.pair, self.name = changes, pair, pair.name
        self.all = np.flatnonzero(changes.columns.get(self.name, np.zeros(0, dtype=bool)))
        self.pairs = sample_of(self.all, LARGE_SAMPLE)
        if len(self.pairs):
            self.old = Values(pair.old(changes.old[self.pairs]))
            self.new = Values(pair.new(changes.new[self.pairs]))

    @property
    def numbers_rows(self) -> bool:
        pair = self.pair
        return is_row_number(pair.before, pair.earlier_name) and is_row_number(
            pair.after, pair.name
        )

    @property
    def is_undecoded(self) -> bool:
        return self.old.is_undecoded or self.new.is_undecoded

    def numbers(self, min_rows: float) -> Iterator[Number]:
        weight, earlier = len(self.all) / len(self.pairs), self._earlier()
        if earlier.distinct == 1 and self.new.distinct == 1 and self.new.filled.all():
            is_like = not any(rows.any() for rows in self.new.unlike(earlier).values())
            if (
                is_like
                and len(self.all) >= where.PURITY * self.changes.paired * earlier.filled.mean()
            ):
                return  # it describes the edition, as its date does
        is_claimed = np.zeros(len(self.pairs), dtype=bool)
        # One or two sampled rows say little about the rest, and any description picks them out.
        in_sample = max(min_rows / weight, min(min_rows, limits.Amount.min_rows - 1))
        for sign in self._signs(earlier) if len(self.all) > min_rows else self._unlike(earlier):
            if (sign.rows & ~is_claimed).any() and (found := self._systematic(sign, in_sample)):
                rows, says = found
                stands_for = weight if len(rows) > in_sample else 1
                is_claimed[rows] |= len(rows) * stands_for > min_rows
                yield self._number(sign, rows, says, stands_for)
        yield from self._scaled()

    def _earlier(self) -> Values:
        rows = sample_rows(
            len(self.changes.before), 5 * LARGE_SAMPLE if len(self.all) > 2 else LARGE_SAMPLE
        )
        return Values(self.pair.old(sets.distinct(np.append(rows, self.changes.old[self.pairs]))))

    def _signs(self, earlier: Values) -> Iterator[Sign]:
        yield from self._misplaced()
        yield from what.signs(self.old, self.new)
        has_fallen = self.new.numbers < self.old.numbers
        if _VERSION.search(self.name) and has_fallen.mean() >= where.PURITY:
            yield Sign("back", "has gone back", has_fallen, Needs.NOTHING)
        yield from self._unlike(earlier)

    def _unlike(self, earlier: Values) -> Iterator[Sign]:
        # A blank that is filled in may well get a value of a new kind, but no placeholder.
        is_news = ~self.old.filled & (self.new.kinds == meaning.TEXT) & ~self.new.is_placeholder
        is_news &= earlier.has_text
        for kind, rows in self.new.unlike(earlier).items():
            rows = rows & ~is_news
            yield Sign(kind, f"has a new {kind}", rows, Needs.NOTHING)
        if earlier.is_key:  # a layer may have several, and only one pairs its rows
            repeats = pl.Series(self.pair.new()).is_duplicated().to_numpy()
            rows = self.new.filled & repeats[self.changes.new[self.pairs]]
            yield Sign("key", "was unique, and is repeated", rows, Needs.NOTHING)
            yield Sign("key blank", "was unique, and is blank", ~self.new.filled, Needs.NOTHING)

    def _misplaced(self) -> Iterator[Sign]:
        """Values that the row beside it had, or another of its columns."""
        before, some = self.changes.before, sample_rows(len(self.pairs), 200)
        old, new = self.changes.old[self.pairs[some]], self.changes.new[self.pairs[some]]
        now, every = self.pair.new(new), np.ones(len(self.pairs), dtype=bool)
        if not self.new.filled.any():
            return
        # The next row must follow too, or a counter that goes up by one would look shifted.
        run = self.pair.new(np.append(new, new + 1) % len(self.changes.after))
        for step in (1, -1, 2, -2) if len(some) > FEWEST_VALUES else ():
            then = self.pair.old((np.append(old, old + 1) + step) % len(before))
            if identical(then, run).mean() >= where.PURITY:
                yield Sign("shifted", "is shifted against its rows", every, Needs.NOTHING)
        above = self.pair.new(np.maximum(new - 1, 0))
        fills_blanks = not self.old.filled.any() and self.new.distinct > 1
        if fills_blanks and identical(above, now).mean() >= where.PURITY:
            yield Sign(
                "filled", "has the value of the row above in place of a blank", every, Needs.GROUP
            )
        for other in (name for name in before.attributes if name != self.pair.earlier_name):
            own = before.values(other, old)
            if identical(own, now).mean() >= where.PURITY and own.null_count < len(own) / 2:
                says = f"has the values that {other} had"
                yield Sign("copied", says, every, Needs.BULK, is_also_an_edit=True)

    def _systematic(self, sign: Sign, min_rows: float) -> tuple[Indices, str] | None:
        """Those of its rows that count, as places in `pairs`, and what picks them out."""
        rows, changes = np.flatnonzero(sign.rows), self.changes
        if sign.needs == Needs.NOTHING:
            return rows, ""
        if len(rows) <= min_rows:
            return None
        old, weight = changes.old[self.pairs], len(self.all) / len(self.pairs)
        # People set a value for a whole district, and in a live snapshot old rows expire together.
        may_be_an_edit = self.is_live or sign.is_also_an_edit
        if may_be_an_edit and sign.name != "blank":  # a sample shows if it is far too small
            some = meaning.of(self.pair.old(sample_rows(len(changes.before)))).hashes
            least = _LARGE_GROUP / 2 * self._could_have(sign, some).mean() * changes.paired
            if len(rows) * weight < least:
                return None
        among = self._could_have(sign, self._earlier_hashes)
        among[changes.removed] = False
        # The share must be reached even if sampling noise has added one standard error.
        share = min(1, len(rows) * weight / among.size)  # rounding can take it past 1
        least = (len(rows) - (len(rows) * (1 - share)) ** 0.5) * weight
        is_rare_by_hand = least > FEWEST_VALUES and not sign.is_also_an_edit
        bulk = _LARGE_GROUP if is_rare_by_hand else what.BULK
        if sign.needs == Needs.BULK and least >= bulk * np.count_nonzero(among):
            return rows, ""
        if weight > 1:  # the unchanged rows are sampled as the changed ones were
            is_sampled = np.zeros_like(among)
            is_sampled[:: round(weight)] = True
            among &= is_sampled
            among[changes.old[self.all]] = False
        group = where.find(changes.before, old[rows], among, self._own_features(), min_rows)
        if group and group.says != where.NEARLY_ALL and may_be_an_edit:
            is_large = len(group) * weight >= _LARGE_GROUP * np.count_nonzero(among)
            group = group if is_large and not (group.examples or self.is_live) else None
        if not group and sign.name == "blank":
            group = where.in_a_block(changes.before, old[rows], min_rows)
        return (rows[np.isin(old[rows], group.rows)], group.says) if group else None

    @cached
    def _earlier_hashes(self) -> np.ndarray:
        parts = in_chunks(len(self.changes.before))
        return np.concatenate([meaning.of(self.pair.old(some)).hashes for some in parts])

    def _could_have(self, sign: Sign, hashes: np.ndarray) -> Mask:
        """Which of these earlier values could show the sign. A blank has the hash 0."""
        if sign.name == "merged":
            return np.asarray((hashes > 0) & (hashes != self.new.hashes[sign.rows.argmax()]))
        return np.asarray(hashes == 0 if sign.name == "filled" else hashes > 0)

    def _own_features(self) -> dict[str, where.Feature]:
        def of(feature: str, rows: Indices) -> np.ndarray:
            return getattr(Values(self.pair.old(rows)), feature)  # type: ignore[no-any-return]

        return {
            "that had one value": partial(of, "hashes"),
            "that had the highest or the lowest values": partial(of, "numbers"),
            "that had the longest or the shortest values": partial(of, "lengths"),
            "that had a leading zero": partial(where.having, "^0", self.pair.old),
            "that had punctuation": partial(where.having, r"[[:punct:]]", self.pair.old),
        }

    def _number(self, sign: Sign, rows: Indices, which: str, weight: float) -> Number:
        changes, count = self.changes, round(len(rows) * weight)
        pairs = (
            self.all
            if weight > 1 and len(rows) >= where.PURITY * len(self.pairs)
            else self.pairs[rows]
        )

        def explain(typical: float) -> Explanation:
            says = f"{self.name} {sign.says} in {'about ' * (weight > 1)}{rows_of(changes.after, count)}"
            says += f": {which}" * (which not in ("", where.NEARLY_ALL))
            named = Named(changes.after, changes.new[pairs], f"{self.name} {sign.says}")
            return Explanation(says, [named], examples(self.name, self.old[rows], self.new[rows]))

        return number_of(
            self.name,
            sign.name,
            explain,
            value=count / changes.paired,
            rows=changes.paired,
            warns=sign.name in ("format", "magnitude"),
            default=signals.FOUND_KEY if sign.name.startswith("key") else None,
            noise=limits.repeats_by_chance(len(changes.after), len(changes.before))
            * (sign.name == "key"),
        )

    def _scaled(self) -> Iterator[Number]:
        """Values that are measured anew, and all come out far larger or smaller."""
        then, now = np.abs(self.old.numbers), np.abs(self.new.numbers)
        both = (then > 0) & (now > 0)
        if (
            both.sum() < FEWEST_VALUES
            or len(self.all) < self.changes.paired / 2
            or self.old.is_serial
        ):
            return
        factors = np.quantile(now[both] / then[both], [0.1, 0.9])
        factor = float(factors[0] if factors[0] > 1 else min(factors[1], 1))
        # A shift, as of temperatures, leaves the variance as it was.
        variances = [float(np.var(own.numbers[both])) for own in (self.old, self.new)]
        if all(variances):
            low, high = sorted([1, variances[1] / variances[0]])
            factor = min(max(factor, low), high)
        says = (
            f"{self.name} is {'over' if factor > 1 else 'under'} {figure(factor)} times what it was"
        )
        explained = self._explanation(
            f"{says} in nine of ten changed rows", self.all, f"{self.name} has another scale"
        )
        yield number_of(
            self.name, "", explained, name="scale_factor", value=max(factor, 1 / factor) - 1
        )

    def rewritten(self, is_judged: bool) -> Number:
        """Filled blanks and times that move on are left out."""
        pairs = self.all[:0]
        if is_judged:
            is_news = ~self.old.filled | (self.new.times > self.old.times)
            pairs = self.pairs[~is_news]
        count = round(len(pairs) * len(self.all) / max(len(self.pairs), 1))
        says = f"{self.name} has changed in {rows_of(self.changes.after, count)}"
        return number_of(
            self.name,
            "",
            self._explanation(says, pairs, f"{self.name} has another value"),
            name="rewritten_ratio",
            value=count / max(self.changes.paired, 1),
            rows=max(self.changes.paired, 1),
            holds=False,
        )

    def _explanation(self, says: str, pairs: Indices, reason: str) -> "partial[Explanation]":
        def explain(typical: float) -> Explanation:
            named = Named(self.changes.after, self.changes.new[pairs], reason)
            some = np.isin(self.pairs, pairs)
            return Explanation(says, [named], examples(self.name, self.old[some], self.new[some]))

        return partial(explain)
