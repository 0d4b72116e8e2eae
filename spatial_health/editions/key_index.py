"""A reusable hash index of 64-bit keys. A join would rebuild its hash table for every chunk."""

from typing import Any

import numpy as np

from spatial_health.common.hashing import Hashes
from spatial_health.geo.arrays import Indices

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class KeyIndex:
    """A chain of hash tables: a key that collides goes into the next, smaller table."""

    def __init__(self, keys: Hashes, rows: Indices) -> None:
        """Index only the given `rows` of `keys`."""
        self._keys = keys
        self._tables = list[Any]()
        while len(rows):
            table = np.full(1 << (2 * len(rows)).bit_length(), -1, np.int32)
            own = keys.take(rows)
            slots = _slots(own, len(self._tables), len(table))
            table[slots[::-1]] = rows[::-1]
            self._tables.append(table)
            rows = rows[keys.take(table.take(slots)) != own]

    def find(self, keys: Hashes) -> Indices:
        """For each key, the first row that has it, or -1."""
        found = np.full(len(keys), -1)
        at = np.arange(len(keys))
        for number, table in enumerate(self._tables):
            rows = table.take(_slots(keys, number, len(table)))
            found[at] = rows
            is_other = np.flatnonzero((self._keys.take(rows) != keys) & (rows >= 0))
            at, keys = at[is_other], keys[is_other]
        found[at] = -1
        return found


def _slots(keys: Hashes, number: int, size: int) -> Indices:
    """Each key's slot in table `number`, by Fibonacci hashing with a different factor per table."""
    factor = np.uint64(pow(_GOLDEN_RATIO, number + 1, 2**64))
    return (keys * factor >> np.uint64(65 - size.bit_length())).view(np.int64)
