"""Proves why a column of a snapshot differs: undo a cause, and the earlier hashes match again."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import grouping
from spatial_health.common.caching import cached
from spatial_health.compare.changes import Changes
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Indices
from spatial_health.measures import meaning, traits
from spatial_health.measures.distinct import Values
from spatial_health.measures.statistics import ColumnStatistics

_UNITS = (
    *(10, 100, 1000, 10_000, 1e5, 1e6, 60, 3600, 3.6, 12),
    *(1 / 0.3048, 3937 / 1200, 2.54, 25.4, 1.609344, 1609.344, 1.852, 5280),  # lengths
    *(0.3048**-2, 4046.8564224, 43_560, 1 / 0.40468564224, 1 / 0.45359237),  # areas and weights
)
TAKEN = " has taken the values of "
_TRIAL_ROWS = 400
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Suspicion:
    says: str
    """With `{}` for the column."""
    undone: Callable[[Indices], Any]
    """The hashes that these pairs would have had before."""
    throughout: bool = False
    """Whether it counts only if it explains nearly every change, since edits do the same by chance."""
    least: float = 0
    """The share of the column's values that it must explain, since people do the same to a few."""


@dataclass(frozen=True)
class Proof:
    says: str
    pairs: Indices
    estimated: int
    """How many pairs it stands for, if not every value is known."""


class PairedColumn:
    """A column of a snapshot, in the pairs in which it differs."""

    def __init__(self, changes: Changes, earlier: str, before: ColumnStatistics | None) -> None:
        self.changes, self.earlier, self.name = changes, earlier, changes.shared_columns[earlier]
        self.before = before or ColumnStatistics()
        self.then = changes.before.hashes(earlier)[changes.old]
        self.now = changes.after.hashes(self.name)[changes.new]

    @property
    def _had_values(self) -> int:
        """How many of all pairs did."""
        had = self.changes.before.hashes(self.earlier) > 0
        return int(np.count_nonzero(had) - np.count_nonzero(had[self.changes.removed]))

    @cached
    def changed(self) -> Indices:
        return np.flatnonzero(self.changes.columns.get(self.name, self.now[:0]))

    @cached
    def rewritten(self) -> Indices:
        """The pairs that had a value and now have another, other than a later time."""
        filled = (self.then[self.changed] > 0) & (self.now[self.changed] > 0)
        pairs: Indices = self.changed[filled]
        if not (len(pairs) and self.before.days and (values := self.values(pairs)).known.any()):
            return pairs
        days, latest = traits.days(values), self.before.latest
        if latest is None:  # dates such as 03/04/2026, in whichever order they are
            days, latest = (np.fmax(*days),) * 2, min(own[2] for own in self.before.days if own)
        moved_on = (days[0][values.known] >= latest).mean() >= _NEARLY_ALL
        return pairs[days[0] < latest] if moved_on else pairs

    def values(self, pairs: Indices) -> Values:
        return self.changes.after.values(self.name, self.changes.new[pairs])

    def _matches(self, pairs: Indices, hashes: Any) -> Any:
        return self.changes.had(self.earlier, hashes, pairs) & (hashes > 0)

    def proof(self) -> Proof | None:
        """Of the cause that explains the most pairs, and far more than it would by chance."""
        if not len(pairs := self.changed[self.then[self.changed] > 0]):
            return self._filled_with_placeholder()
        trial = nearby.thinned(pairs, _TRIAL_ROWS)
        cause = max(
            self._causes(self.values(trial)),
            key=lambda c: self._matches(trial, c.undone(trial)).sum(),
        )
        hashes = cause.undone(pairs)
        shown = pairs[self._matches(pairs, hashes)]
        by_chance = self._matches(pairs, np.random.default_rng(0).permutation(hashes)).sum()
        known = len(pairs) if cause.throughout else max(int(self.values(pairs).known.sum()), 1)
        nearly_all = len(shown) >= _NEARLY_ALL * known
        estimated = round(len(shown) * len(pairs) / known)
        is_proved = nearly_all or (
            not cause.throughout and len(shown) > 4 * (by_chance + len(pairs) / 255)
        )
        if is_proved and len(shown) and estimated >= cause.least * self._had_values:
            return Proof(
                cause.says, pairs if nearly_all and known < len(pairs) else shown, estimated
            )
        return self._filled_with_placeholder() or self._reordered(pairs)

    def _causes(self, sample: Values) -> Iterator[Suspicion]:
        for other in self.changes.columns:
            if other not in (self.name, self.changes.after.id_column):
                yield Suspicion(
                    f"{{}}{TAKEN}{_literal(other)}",
                    partial(self._of_column, other),
                    True,
                )
        for step in (1, -1, 2, -2):
            yield Suspicion(
                "{} is shifted against its rows", partial(self._of_row_beside, step), True, 0.01
            )
        if (sample.kinds == meaning.NUMBER).any():
            for factor in (*_UNITS, *(1 / unit for unit in _UNITS)):
                times = f"{factor:,.6g} times" if factor > 1 else f"1/{1 / factor:,.6g} of"
                for decimals in dict.fromkeys((None, self._decimals)):
                    yield Suspicion(
                        f"{{}} is {times} what it was", partial(self._divided, factor, decimals)
                    )
            yield Suspicion("{} has the opposite sign", partial(self._divided, -1, None), True)
            for width in sorted(self.before.lengths, key=lambda n: -self.before.lengths[n])[:3]:
                yield Suspicion("{} lost its leading zeros", partial(self._padded, width))
        yield Suspicion("{} has day and month swapped", self._day_for_month)
        if (sample.kinds == meaning.TEXT).any():
            yield Suspicion("{} is encoded twice", partial(self._of_texts, _decoded_again))
            for change in (pc.utf8_upper, pc.utf8_lower, pc.utf8_title, pc.utf8_capitalize):
                yield Suspicion(
                    "{} has another letter case", partial(self._of_texts, change), least=0.15
                )

    @property
    def _decimals(self) -> int | None:
        """How many the column had, if they were few."""
        had = {"decimals": 0, "more than 2 decimals": 2, "more than 4 decimals": 4}
        return next((n for trait, n in had.items() if trait not in self.before.traits), None)

    def _of_column(self, other: str, pairs: Indices) -> Any:
        return self.changes.after.hashes(other)[self.changes.new[pairs]]

    def _of_row_beside(self, step: int, pairs: Indices) -> Any:
        return self.changes.after.hashes(self.name).take(
            self.changes.new[pairs] + step, mode="wrap"
        )

    def _divided(self, factor: float, decimals: int | None, pairs: Indices) -> Any:
        numbers = self._numbers(pairs)
        with np.errstate(all="ignore"):
            undone = numbers / factor
            if decimals is not None:  # only where rounding changes little, or any factor would fit
                rounded = np.round(undone, decimals)
                undone = np.where(np.abs(rounded - undone) < 0.02 * np.abs(undone), rounded, np.nan)
        return meaning.of_fractions(undone).hashes

    def _numbers(self, pairs: Indices) -> Any:
        if self._looked_up[0] is not pairs:
            self._looked_up = pairs, self.values(pairs).of_kind(meaning.NUMBER)
        return self._looked_up[1]

    _looked_up: tuple[Any, Any] = None, None

    def _padded(self, width: int, pairs: Indices) -> Any:
        numbers = self._numbers(pairs)
        with np.errstate(invalid="ignore"):
            whole = pa.array(numbers.astype(np.int64), mask=~((numbers % 1 == 0) & (numbers >= 0)))
        return meaning.of(pc.utf8_lpad(whole.cast(pa.string()), width, "0")).hashes

    def _day_for_month(self, pairs: Indices) -> Any:
        values = self.values(pairs)
        written, swapped = traits.days(values)
        moments = values.of_kind(meaning.TIME) + (swapped - written) * traits.DAY
        stamps = pa.array(np.nan_to_num(moments).astype(np.int64), mask=np.isnan(moments))
        texts = pc.replace_substring_regex(values.texts, traits.SLASHED_DATE, r"\3\2\1\2\4\5")
        return meaning.of(stamps.cast(pa.timestamp("ms"))).hashes | meaning.of(texts).hashes

    def _of_texts(self, undo: Callable[[Any], Any], pairs: Indices) -> Any:
        return meaning.of(undo(self.values(pairs).texts)).hashes

    def _filled_with_placeholder(self) -> Proof | None:
        """Blanks that are filled with real values get many different ones, and seldom all at once."""
        blank, pairs = np.flatnonzero(self.then == 0), self.changes.paired
        all_blanks = pairs - self._had_values
        for name, own in traits.placeholder_hashes().items() if len(self.changed) else ():
            filled = blank[self.now[blank] == own]
            # A few blanks may really be 0, in a column where that is a usual value.
            is_plausible = name in self.before.placeholders and len(filled) < 0.05 * pairs
            if len(filled) > all_blanks / 2 and not is_plausible:
                return Proof(f"{{}} has {name} in place of a blank", filled, len(filled))
        return None

    def _reordered(self, pairs: Indices) -> Proof | None:
        """Detect values that moved to other rows: many rows differ, yet the column has the same values."""
        share = len(pairs) / self._had_values
        if share < 0.3 or not self.before.sketch:
            return None
        sketch = np.array(self.before.sketch, dtype=np.uint32)
        if grouping.among(sketch, self.changes.after.hashes(self.name)).mean() < 1 - share / 5:
            return None
        return Proof("{} has its earlier values on other rows", pairs, len(pairs))


def _literal(name: str) -> str:
    return name.replace("{", "{{").replace("}", "}}")


def _decoded_again(texts: Any) -> Any:
    def once(text: str | None) -> str | None:
        # Windows passes on the five bytes that its code page lacks as Latin-1 has them.
        with suppress(UnicodeError):
            return (
                text
                and b"".join(
                    c.encode("latin-1" if c < "\u0100" else "cp1252") for c in text
                ).decode()
            )
        return None

    distinct = pc.if_else(pc.string_is_ascii(texts), None, texts).dictionary_encode()
    return pa.array(map(once, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)
