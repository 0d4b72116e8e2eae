"""The signals of the `values` check for a snapshot: how each column changed, and in which rows."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from spatial_health.checks import history, limits, signals, values_of_added_rows
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import FEWEST_BATCHES, RECENT_BATCHES
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, key_of
from spatial_health.checks.values_shown import DAMAGED, examples
from spatial_health.common import arrow, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.parallel import in_chunks
from spatial_health.common.samples import LARGE_SAMPLE, SMALL_SAMPLE, sample_of, sample_rows
from spatial_health.common.wording import about, figure, percent
from spatial_health.compare import copied, fates, repeats, what, where
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import (
    BULK,
    CANDIDATES,
    DISTINCT_FACTOR,
    FEWEST_VALUES,
    MANY_VALUES,
    MAX_Z_SCORE,
    NOTICEABLE,
    PURITY,
)
from spatial_health.compare.forms import Values, has_padding
from spatial_health.compare.pattern import Needs, Pattern
from spatial_health.editions.values import ColumnPair, FactPair, identical
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning
from spatial_health.measures.columns import COLUMNS, filled

_VERSION = re.compile(r"version|revision|(^|_)rev($|_)", re.IGNORECASE)
_LONG_BYTES = 100
_REWRITTEN = "rewritten_ratio"


def numbers(evidence: Evidence) -> Iterator[Number]:
    changes = evidence.changes
    assert changes is not None
    min_rows = signals.min_rows(DAMAGED, changes.paired, evidence.thresholds)
    reference = evidence.reference
    was_padded = reference[COLUMNS].fixed_width if reference and COLUMNS in reference else ()
    sources = copied.sources_of(changes, min_rows)
    for name, pair in changes.pairs_of.items():
        column = _Column(evidence, pair, changes.columns.get(name, ()), sources.get(name, ()))
        if name != changes.after.id_column:
            yield from column.numbers(min_rows) if column.is_judged else ()
            yield column.rewritten()
        yield from column.padded() if pair.earlier_name not in was_padded else ()
    if evidence.steps == 1:  # over many editions, new rows can rightly bring new formats
        yield from values_of_added_rows.numbers(evidence, changes)


def of_heights(evidence: Evidence, changes: Changes, differs: Mask) -> Iterator[Number]:
    """Judge the shapes' heights as a column. `differs` masks the pairs to look at."""
    name = "heights_changed_ratio"
    column = _Column(evidence, FactPair(changes.before, changes.after, "height", "Z"), differs)
    min_rows = signals.min_rows(name, changes.paired, evidence.thresholds)
    for number in column.numbers(min_rows) if column.is_judged else ():
        if number.name == DAMAGED:
            yield replace(number, name=name, column="", warns=False)


class _Column:
    """One column's changes. `all` indexes the row pairs that differ, and `pairs` is a sample."""

    def __init__(
        self,
        evidence: Evidence,
        pair: ColumnPair,
        differs: Mask | tuple[()],
        copied_from: Sequence[str] = (),
    ) -> None:
        assert evidence.changes is not None
        self.copied_from = copied_from
        self.changes = changes = evidence.changes
        self.pair = pair
        self.name = pair.name
        self.is_live = bool(evidence.churn)
        self.steps = evidence.steps
        self._evidence = evidence
        self.all = np.flatnonzero(differs)
        self.pairs = sample_of(self.all, self._sample_size(LARGE_SAMPLE))
        self.weight = len(self.all) / max(len(self.pairs), 1)
        self.is_judged = False
        if len(self.pairs):
            self.old = Values(pair.old(changes.old[self.pairs]))
            self.new = Values(pair.new(changes.new[self.pairs]))
            self.is_judged = not (
                pair.numbers_the_rows or self.old.is_undecoded or self.new.is_undecoded
            )

    @cached
    def _bytes_per_value(self) -> float:
        some = sample_of(self.all, CANDIDATES)
        return float(self.pair.new(self.changes.new[some]).nbytes / len(some)) if len(some) else 0

    def _sample_size(self, most: int) -> int:
        """`most`, or fewer for long texts, since the tests read every character."""
        size = max(self._bytes_per_value, _LONG_BYTES)
        return max(SMALL_SAMPLE, round(most * _LONG_BYTES / size))

    @property
    def _is_refreshed(self) -> bool:
        """Whether a typical edition changes much of the column, as it does a count or a price."""
        past = self._evidence.seen(key_of(self._evidence, f"{_REWRITTEN} {self.name}"))
        return bool(past) and median(seen.value for seen in past[:RECENT_BATCHES]) > BULK

    def numbers(self, min_rows: float) -> Iterator[Number]:
        if self.steps > 1 and self._is_refreshed:  # its small steps add up to any pattern
            yield from self._scaled()
            return
        most = self._sample_size(MANY_VALUES if len(self.all) > 2 else LARGE_SAMPLE)
        rows = sample_rows(len(self.changes.before), most)
        earlier = Values(
            self.pair.old(sets.distinct(np.append(rows, self.changes.old[self.pairs])))
        )
        is_constant = earlier.distinct == self.new.distinct == 1 and self.new.filled.all()
        in_all = len(self.all) >= PURITY * self.changes.paired * earlier.filled.mean()
        patterns = (
            self._signs(earlier, in_all) if len(self.all) > min_rows else self._unlike(earlier)
        )
        # A constant column, like an export date, labels the edition. Only going back is damage.
        is_label = is_constant and in_all and not np.any([*self.new.unlike(earlier).values()])
        is_claimed = np.zeros(len(self.pairs), dtype=bool)
        # Scale `min_rows` to the sample, but not below 2: any pattern fits one or two rows.
        in_sample = max(min_rows / self.weight, min(min_rows, limits.Amount.min_rows - 1))
        for pattern in (own for own in patterns if not is_label or own.name == "back"):
            if (pattern.rows & ~is_claimed).any() and (
                found := self._systematic(pattern, in_sample)
            ):
                rows, which = found
                weight = self.weight if len(rows) > in_sample else 1
                is_claimed[rows] |= len(rows) * weight > min_rows
                yield self._number(pattern, rows, which, weight)
        yield from () if is_label else self._scaled()

    def _signs(self, earlier: Values, in_all: bool) -> Iterator[Pattern]:
        yield from self._misplaced() if self.new.filled.any() else ()
        yield from what.patterns(self.old, self.new)
        yield from what.of_other_rows(self.old, self.new, earlier)
        has_fallen = self.new.numbers < self.old.numbers
        if _VERSION.search(self.name) and has_fallen.mean() >= PURITY:
            yield Pattern("back", "has gone back", has_fallen, Needs.NOTHING)
        yield from self._unlike(earlier)
        yield from what.of_one_format(self.old, self.new, earlier)
        yield from what.new_zeros(self.old, self.new, earlier)
        # Later times are normal updates, unless the whole column gets one day, like a load time.
        if in_all and (rows := what.on_one_day(self.old, self.new)).mean() >= PURITY:
            yield Pattern(
                "stamped", "spanned many days, and is now within one day", rows, Needs.NOTHING
            )

    def _unlike(self, earlier: Values) -> Iterator[Pattern]:
        # A null that is filled in may get text of a new format, unless that text is a placeholder.
        is_news = ~self.old.filled & (self.new.kinds == meaning.TEXT) & ~self.new.is_placeholder
        for kind, rows in self.new.unlike(earlier).items():
            yield Pattern(
                kind, f"has a new {kind}", rows & ~(is_news & earlier.has_text), Needs.NOTHING
            )
        if earlier.is_key:  # a layer can have unique columns besides the one that pairs its rows
            column = self.pair.new()  # older Polars cannot find duplicates among lists
            column = meaning.as_text(column) if column.type.num_fields else column
            is_repeated = pl.Series(column).is_duplicated().to_numpy()[self.changes.new[self.pairs]]
            is_blank = ~self.new.filled
            if (is_repeated | is_blank).any() and repeats.is_unique(self.pair.old()):
                rows = is_repeated & ~is_blank
                yield Pattern("key", "was unique, and is repeated", rows, Needs.NOTHING)
                yield Pattern("key blank", "was unique, and is blank", is_blank, Needs.NOTHING)

    def _misplaced(self) -> Iterator[Pattern]:
        """Find values that come from the row number, a neighbouring row or another column."""
        before = self.changes.before
        some = sample_of(self.pairs, CANDIDATES)
        old, new = self.changes.old[some], self.changes.new[some]
        now = self.pair.new(new)
        pattern = partial(Pattern, rows=np.ones(len(self.pairs), dtype=bool))
        # Test the next row too, or a counter that was incremented by 1 would look shifted.
        run = self.pair.new(np.append(new, new + 1) % len(self.changes.after))
        for step in (1, -1, 2, -2) if len(some) > FEWEST_VALUES else ():
            then = self.pair.old((np.append(old, old + 1) + step) % len(before))
            if identical(then, run).mean() >= PURITY:
                yield pattern(
                    "shifted", "has slipped up or down by a row or two", needs=Needs.NOTHING
                )
        above = self.pair.new(np.maximum(new - 1, 0))
        fills_blanks = not self.old.filled.any() and self.new.distinct > 1
        if fills_blanks and identical(above, now).mean() >= PURITY:
            yield pattern("filled", "has its nulls filled from the row above", needs=Needs.GROUP)
        positions = self.changes.new[self.pairs]
        was_counter = self.old.is_serial or what.is_row_sequence(self.old.numbers, positions)
        if not was_counter and what.is_row_sequence(self.new.numbers, positions):
            yield pattern("counter", "counts up from row to row", needs=Needs.GROUP)
        for other in self.copied_from:
            says = f"has the values that {other} had"
            yield pattern("copied", says, needs=Needs.BULK, may_be_deliberate=True)

    def _systematic(self, pattern: Pattern, min_rows: float) -> tuple[Indices, str] | None:
        """The sign's systematic rows (indices into `pairs`) and their description, or None."""
        rows = np.flatnonzero(pattern.rows)
        changes = self.changes
        weight = self.weight
        if pattern.needs == Needs.NOTHING:
            return rows, ""
        # Over many editions, manual edits also add up to a pattern.
        if len(rows) <= min_rows or (pattern.may_be_deliberate and self.steps > 1):
            return None
        old = changes.old[self.pairs[rows]]
        # People may edit a whole district, and in a live snapshot old rows expire together.
        may_be_an_edit = self.is_live or pattern.may_be_deliberate
        if (
            may_be_an_edit and pattern.name != "blank"
        ):  # use a sample to rule out a tiny share cheaply
            some = meaning.of(self.pair.old(sample_rows(len(changes.before)))).hashes
            if (
                len(rows) * weight
                < NOTICEABLE / 2 * self._could_have(pattern, some).mean() * changes.paired
            ):
                return None
        among = self._could_have(pattern, self._earlier_hashes)
        among[changes.removed] = False
        # Subtract one standard error, so that sampling noise alone cannot reach the share.
        least = (
            len(rows) - np.sqrt(len(rows) * max(0, 1 - len(rows) * weight / among.size))
        ) * weight
        bulk = NOTICEABLE if least > FEWEST_VALUES and not pattern.may_be_deliberate else BULK
        if pattern.needs == Needs.BULK and least >= bulk * np.count_nonzero(among):
            return rows, ""
        if weight > 1:  # sample the unchanged rows at the same rate as the changed ones
            sampled = sample_rows(len(among), math.ceil(len(among) / round(weight)))
            among &= np.bincount(sampled, minlength=len(among)) > 0
            among[changes.old[self.all]] = False
        group = where.find(changes.before, old, min_rows, among, where.of_column(self.pair.old))
        if group and group.says != where.WHOLE and may_be_an_edit:
            is_large = len(group) * weight >= NOTICEABLE * np.count_nonzero(among)
            group = group if is_large and not (group.column or self.is_live) else None
        if group and may_be_an_edit and group.says.endswith(where.OF_ONE_VALUE):
            column = self.pair.earlier_name
            if fates.is_workflow_stage(changes, column, group.rows, is_rolling=self.is_live):
                return None
        if not group and pattern.name == "blank":
            group = where.in_a_block(changes.before, old, min_rows)
        return (rows[np.isin(old, group.rows)], group.says) if group else None

    @cached
    def _earlier_hashes(self) -> np.ndarray:
        parts = in_chunks(len(self.changes.before))
        return np.concatenate([meaning.of(self.pair.old(some)).hashes for some in parts])

    def _could_have(self, pattern: Pattern, hashes: np.ndarray) -> Mask:
        """Mask the earlier values that could show the sign. A null has the hash 0."""
        if pattern.name == "merged":
            return np.asarray((hashes > 0) & (hashes != self.new.hashes[pattern.rows.argmax()]))
        return np.asarray(hashes == 0 if pattern.name == "filled" else hashes > 0)

    def _number(self, pattern: Pattern, rows: Indices, which: str, weight: float) -> Number:
        changes = self.changes
        count = round(len(rows) * weight)
        reason = f"{self.name} {pattern.says}"
        says = f"{reason} in {about(weight > 1)}{rows_of(changes.after, count, changes.paired)}"
        if which not in ("", where.WHOLE):
            says += f": {which}"
        is_all = weight > 1 and len(rows) >= PURITY * len(self.pairs)
        by_chance = limits.repeats_by_chance(len(changes.after), len(changes.before))
        return Number(
            DAMAGED,
            count / changes.paired,
            self._explanation(says, self.all if is_all else self.pairs[rows], reason),
            pattern.name,
            self.name,
            rows=changes.paired,
            warns=pattern.name in ("format", "magnitude"),
            default=signals.FOUND_KEY if pattern.name.startswith("key") else None,
            noise=by_chance * (pattern.name == "key"),
        )

    def _scaled(self) -> Iterator[Number]:
        """Detect a column whose values nearly all grew, or all shrank, by a large factor."""
        if self.old.is_serial or np.isfinite(self.old.numbers).sum() < FEWEST_VALUES:
            return
        share = filled(self.pair.old(sample_rows(len(self.changes.before)))).mean()
        if 2 * len(self.all) < share * self.changes.paired:
            return
        factor = what.scale_factor(self.old.numbers, self.new.numbers, FEWEST_VALUES)
        says = (
            f"{self.name} is {'over' if factor > 1 else 'under'} {figure(factor)} times what it was"
        )
        says, reason = f"{says} in 90% of the changed rows", f"{self.name} has another scale"
        explain = self._explanation(says, self.all, reason)
        yield Number("scale_factor", max(factor, 1 / factor) - 1, explain, column=self.name)
        yield from self._unrelated() if self.steps == 1 else ()

    def _unrelated(self) -> Iterator[Number]:
        """Detect numbers that are unrelated to their old values, if they usually change little."""
        if (value := what.relative_change(self.old.numbers, self.new.numbers)) is None:
            return
        name = "relative_change_ratio"
        past = history.counted(self._evidence.seen(key_of(self._evidence, f"{name} {self.name}")))
        highest = max((seen.value for seen in past[:RECENT_BATCHES]), default=1)
        is_steady = len(past) >= FEWEST_BATCHES and DISTINCT_FACTOR * highest < 1
        says = f"{self.name} usually changes little, but" if is_steady else self.name
        says += f" has changed by {percent(value)} of the typical difference between two rows"
        explain = self._explanation(says, self.all, f"{self.name} is far from its earlier value")
        noise = MAX_Z_SCORE / math.sqrt(len(self.pairs)) if is_steady else math.inf
        yield Number(name, value, explain, column=self.name, noise=noise, holds=is_steady)

    def padded(self) -> Iterator[Number]:
        """Find values that only gained padding spaces. They count as unchanged but break joins."""
        changes, pair = self.changes, self.pair
        if not arrow.is_text(pair.new(changes.new[:0])):
            return
        is_padded = has_padding(pair.new(changes.new)).copy()
        is_padded[self.all] = False
        if not len(at := np.flatnonzero(is_padded)):
            return
        counts = Values(pair.new()).padded(changes.after.description.format)[changes.new[at]]
        if len(at := at[counts & ~has_padding(pair.old(changes.old[at]))]):
            reason = f"{self.name} has gained spaces around its value"
            says = f"{reason} in {rows_of(changes.after, len(at), changes.paired)}"
            explained = Explanation(says, [OffendingRows(changes.after, changes.new[at], reason)])
            share = len(at) / changes.paired
            rows = changes.paired
            yield Number(DAMAGED, share, lambda _: explained, "padded", self.name, rows=rows)

    def rewritten(self) -> Number:
        """The share of rows whose value changed, excluding filled nulls and times that advanced."""
        pairs = self.all[:0]
        rows = max(self.changes.paired, 1)
        if self.is_judged:
            pairs = self.pairs[self.old.filled & ~(self.new.times > self.old.times)]
        count = round(len(pairs) * self.weight)
        says = f"{self.name} has changed in {rows_of(self.changes.after, count, rows)}"
        explain = self._explanation(says, pairs, f"{self.name} has another value")
        return Number(_REWRITTEN, count / rows, explain, column=self.name, rows=rows, holds=False)

    def _explanation(
        self, says: str, pairs: Indices, reason: str
    ) -> Callable[[float], Explanation]:
        def explain(typical: float) -> Explanation:
            named = OffendingRows(self.changes.after, self.changes.new[pairs], reason)
            some = np.isin(self.pairs, pairs)
            return Explanation(says, [named], examples(self.name, self.old[some], self.new[some]))

        return explain
