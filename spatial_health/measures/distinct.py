"""The distinct values of a column, by their hashes. They stay in memory, and are never stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import grouping
from spatial_health.geo.arrays import Floats, Mask
from spatial_health.measures import meaning

MOST_VALUES = 200_000
"""Of a column that has more, those with the least hashes are kept."""
LONGEST_TEXT = 300


def of(column: Any, found: meaning.Meaning) -> Any:
    """An Arrow table, in which a few values may still be repeated."""
    first = grouping.nearly_distinct(found.hashes)
    first = first[found.hashes[first] > 0]
    hashes, kinds = found.hashes[first], found.kinds[first]
    texts = pa.nulls(len(first), pa.string())
    if (kinds == meaning.TEXT).any():
        own = meaning.as_text(column.take(pa.array(first, mask=kinds != meaning.TEXT)))
        texts = pc.utf8_slice_codeunits(own, 0, LONGEST_TEXT)
    return pa.table({"hash": hashes, "kind": kinds, "number": found.numbers[first], "text": texts})


def joined(parts: Sequence[Any]) -> Any:
    """One table, in the order of the hashes."""
    whole = pa.concat_tables(parts)
    hashes = whole["hash"].to_numpy()
    if len(parts) == 1 and _rise(hashes):
        return whole
    at, first = np.arange(len(hashes)), hashes[:MOST_VALUES]
    if len(first) == MOST_VALUES and _rise(first):  # it is full, so no higher hash can stay
        at = at[hashes <= first[-1]]
    return whole.combine_chunks().take(at[grouping.firsts(hashes[at])[:MOST_VALUES]])


def _rise(hashes: Any) -> bool:
    return bool((hashes[1:] > hashes[:-1]).all())


@dataclass(frozen=True)
class Values:
    """Those of some rows. A blank, or a value that was not kept, is of the kind `BLANK`."""

    kinds: Any
    numbers: Floats
    texts: Any
    """An Arrow array, which is null for the other kinds."""

    @classmethod
    def look_up(cls, table: Any, hashes: Any) -> "Values":
        known = table["hash"].to_numpy()
        at = np.minimum(known.searchsorted(hashes), max(len(known) - 1, 0))
        missing = known[at] != hashes if len(known) else np.ones(len(hashes), dtype=bool)
        rows = table.take(pa.array(at, mask=missing))
        kinds = rows["kind"].fill_null(meaning.BLANK).to_numpy()
        return cls(kinds, rows["number"].to_numpy(), rows["text"].combine_chunks())

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def known(self) -> Mask:
        return np.asarray(self.kinds != meaning.BLANK)

    def of_kind(self, kind: int) -> Floats:
        """The numbers or the times, and NaN for all else."""
        return np.where(self.kinds == kind, self.numbers, np.nan)

    def matching(self, pattern: str) -> Mask:
        found = meaning.matching(self.texts.fill_null(""), pattern)
        return np.asarray(found & (self.kinds == meaning.TEXT))
