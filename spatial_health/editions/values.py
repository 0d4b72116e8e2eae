"""Compares values across types, so that 7, 7.0 and "7" are equal whichever format stored them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import arrow, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.samples import sample_rows
from spatial_health.editions import spellings
from spatial_health.editions.tolerances import RELATIVE
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_PROBES = 1000
Reader = Callable[[Indices], Any]
"""Returns a column's values in the given rows, as an Arrow array."""


def identical(one: Any, other: Any) -> Mask:
    """Element-wise exact equality of Arrow arrays. Null equals null. The types must match."""
    if one.type != other.type:
        return np.zeros(len(one), dtype=bool)
    if pa.types.is_floating(one.type):  # so that NaN equals NaN, and -0 differs from 0
        bits = getattr(pa, f"uint{one.type.bit_width}")()
        one, other = one.view(bits), other.view(bits)
    if pa.types.is_nested(one.type):  # Arrow has no kernel for these
        return pl.Series(one).eq_missing(pl.Series(other)).to_numpy()
    both_null = pc.and_(one.is_null(), other.is_null())
    equal = (
        both_null if pa.types.is_null(one.type) else pc.coalesce(pc.equal(one, other), both_null)
    )
    return np.asarray(equal.to_numpy(zero_copy_only=False))


def is_row_number(edition: "Edition", column: str, *, spacing: int = 1) -> bool:
    """Whether a sample of the column has only distinct integers in [0, spacing * row count]."""
    numbers = meaning.of(edition.values(column, sample_rows(len(edition)))).numbers
    most = spacing * edition.description.all_rows
    is_small = ((numbers >= 0) & (numbers <= most)).all() and not (numbers % 1).any()
    return bool(is_small and len(sets.distinct(numbers)) == len(numbers))


@dataclass
class ColumnPair:
    """The same column in two editions. Its name may differ between them."""

    before: "Edition"
    after: "Edition"
    earlier_name: str
    name: str

    def old(self, rows: Indices | None = None) -> Any:
        values = self.before.values(self.earlier_name, rows)
        return self.respell(values) if self.respell else values

    def new(self, rows: Indices | None = None) -> Any:
        values = self.after.values(self.name, rows)
        return self.respell(values) if self.respell else values

    @cached
    def respell(self) -> spellings.Respell | None:
        """The common spelling, if one side is a table and the other is not."""
        sides = (self.before, self.earlier_name), (self.after, self.name)
        tables = [(own, name) for own, name in sides if own.description.format == "postgis"]
        if len(tables) != 1 or not arrow.is_text(tables[0][0].values(tables[0][1], sample_rows(0))):
            return None
        ((table, name),) = tables
        return spellings.for_sample(table.values(name).drop_null()[:_PROBES])

    @property
    def numbers_the_rows(self) -> bool:
        return is_row_number(self.before, self.earlier_name) and is_row_number(
            self.after, self.name
        )

    def same(self, old_rows: Indices, new_rows: Indices) -> Mask:
        old = self.old(old_rows)
        new = self.new(new_rows)
        found = identical(old, new).copy()
        if len(rest := np.flatnonzero(~found)):
            found[rest] = self._mean_the_same(old.take(rest), new.take(rest))
        return found

    def _mean_the_same(self, old: Any, new: Any) -> Mask:
        then, now = meaning.of(old), meaning.of(new)
        same_kind = then.kinds == now.kinds
        # Integers must match exactly. The hash separates those too large for a float.
        exact = (then.numbers == now.numbers) & (then.hashes == now.hashes)
        with np.errstate(invalid="ignore"):
            is_fraction = (then.numbers % 1 != 0) | (now.numbers % 1 != 0)
        close = is_fraction & np.isclose(then.numbers, now.numbers, rtol=RELATIVE, atol=0)
        is_number = then.kinds == meaning.NUMBER
        found = same_kind & ((then.kinds == meaning.BLANK) | exact | (close & is_number))
        is_spelt = then.kinds == meaning.TEXT
        if is_number.any() and self._has_codes:
            is_spelt |= is_number
        if len(at := np.flatnonzero(same_kind & is_spelt)):
            found[at] = _same_text(meaning.as_text(old.take(at)), meaning.as_text(new.take(at)))
        return np.asarray(found)

    @cached
    def _has_codes(self) -> bool:
        """Whether digits must be compared as text, so that lot 12.10 is not lot 12.1."""
        texts = [read for read in (self.old, self.new) if arrow.is_text(read(sample_rows(0)))]
        are_typed = not (self.before.description.untyped or self.after.description.untyped)
        return (len(texts) == 2 and are_typed) or any(
            _is_lossy_as_numbers(read()) for read in texts
        )


class FactPair(ColumnPair):
    """A fact of the shapes (see `facts.py`) as a column. `earlier_name` is the fact's name."""

    numbers_the_rows = False

    def old(self, rows: Indices | None = None) -> Any:
        return self.before.array(self.earlier_name, rows)

    def new(self, rows: Indices | None = None) -> Any:
        return self.after.array(self.earlier_name, rows)


def _is_lossy_as_numbers(column: Any) -> bool:
    """Whether the column has non-numeric text, or spells one number in two ways."""
    distinct = meaning.of(meaning.as_text(column).unique())
    numbers = distinct.hashes[distinct.kinds == meaning.NUMBER]
    spelt = pl.DataFrame([numbers, distinct.numbers[distinct.kinds == meaning.NUMBER]])
    return bool((distinct.kinds == meaning.TEXT).any() or spelt.is_duplicated().any())


def _same_text(old: Any, new: Any) -> Mask:
    found = identical(old, new).copy()
    are_objects = pc.and_(pc.starts_with(old, "{"), pc.starts_with(new, "{"))
    for row in np.flatnonzero(~found & are_objects.to_numpy(zero_copy_only=False)).tolist():
        try:
            found[row] = json.loads(old[row].as_py()) == json.loads(new[row].as_py())
        except (ValueError, RecursionError):
            continue
    return found
