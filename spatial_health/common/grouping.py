"""Sorts and groups hashes.

NumPy sorts plain numbers many times faster than it finds their order, or than `unique` and `isin` take.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_SLOTS = 1 << 18


def in_order(keys: Any) -> tuple[Indices, Any]:
    """A stable order of unsigned hashes, and they in that order."""
    bits = np.uint64(max(len(keys) - 1, 1).bit_length())
    # Each index takes the place of its hash's last bits, or of none if the hash is short.
    packed = keys >> bits if keys.itemsize == 8 else keys.astype(np.uint64)
    packed <<= bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= (np.uint64(1) << bits) - np.uint64(1)
    order = packed.view(np.intp)
    ordered = keys.take(order)
    if (ordered[1:] < ordered[:-1]).any():  # a few differ only in those bits
        again = np.argsort(ordered, kind="stable")
        return order[again], ordered[again]
    return order, ordered


def _starts(ordered: Any) -> Mask:
    return np.concatenate([np.ones(len(ordered[:1]), dtype=bool), ordered[1:] != ordered[:-1]])


def firsts(keys: Any) -> Indices:
    """Where each distinct hash first comes, in the order of the hashes."""
    order, ordered = in_order(keys)
    return order[_starts(ordered)]


def distinct(values: Any) -> Any:
    """In order."""
    ordered = np.sort(values)
    return ordered[_starts(ordered)]


def in_sorted(values: Any, known: Any) -> Mask:
    """Which of `values` are in `known`, which is sorted and not empty."""
    return np.asarray(known.take(known.searchsorted(values), mode="clip") == values)


def among(keys: Any, known: Any) -> Mask:
    """Which of `keys` are in `known` too."""
    found = np.zeros(len(keys), dtype=bool)
    if len(known := np.sort(known)):
        order, ordered = in_order(keys)
        found[order] = in_sorted(ordered, known)
    return found


def _slots(keys: Any) -> Indices:
    return np.asarray((keys & (_SLOTS - 1)).astype(np.intp))


def nearly_distinct(keys: Any) -> Indices:
    """Like `firsts`, without a sort: in any order, and maybe with a few repeats."""
    slots, rows = _slots(keys), np.arange(len(keys), dtype=np.int32)
    table = np.empty(_SLOTS, dtype=np.int32)
    table[slots[::-1]] = rows[::-1]
    first = table.take(slots)
    return np.flatnonzero((first == rows) | (keys.take(first) != keys))


def groups(keys: Any) -> tuple[Indices, Indices]:
    """`firsts`, and for each hash its place among those."""
    order, ordered = in_order(keys)
    starts, which = _starts(ordered), np.empty(len(keys), dtype=np.intp)
    which[order] = np.cumsum(starts) - 1
    return order[starts], which


def _repeated(keys: Any) -> Any:
    ordered = np.sort(keys)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def sharing(keys: Any) -> Indices:
    """Where those are that another equals."""
    if not len(_repeated(keys)):
        return np.zeros(0, dtype=np.intp)
    order, ordered = in_order(keys)
    later = ~_starts(ordered)
    return np.sort(order[later | np.roll(later, -1)])


def repeats(keys: Any) -> Mask:
    """Which of these have come before."""
    found = np.zeros(len(keys), dtype=bool)
    if len(_repeated(keys)):
        order, ordered = in_order(keys)
        found[order] = ~_starts(ordered)
    return found


def alone(keys: Any, at: Indices) -> Mask:
    """Which of those at these places no other equals."""
    own, sieve = keys.take(at), np.zeros(_SLOTS, dtype=bool)
    sieve[_slots(own)] = True
    return ~among(own, _repeated(keys[sieve.take(_slots(keys))] if len(at) else own))
