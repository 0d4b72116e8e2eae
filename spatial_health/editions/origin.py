"""Lets an edition share the unchanged rows of an earlier one, instead of copying them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spatial_health.editions import columns
from spatial_health.geo.arrays import Indices

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition


class Origin:
    """Maps each row of an edition to a row of the `base` edition, or to an *own* (unshared) row."""

    def __init__(self, base: "Edition", in_base: Indices) -> None:
        """`in_base` has each row's index in `base`, and a negative number for an own row."""
        self.base = base
        self.own = np.flatnonzero(in_base < 0)
        self.sources: Any = in_base.astype(np.int32)
        """Each row's index in the base, or -1 - n for the nth own row."""
        self.sources[self.own] = -1 - np.arange(len(self.own))

    def numbers(self, of_base: Callable[[Indices], Any], own: Any, rows: Indices | None) -> Any:
        """The values of `rows` (None for all) as a numpy array, taken from `of_base` or `own`."""
        in_base, is_own, in_own = self._split(rows)
        if len(is_own) == len(in_base):
            return own.take(in_own, axis=0)
        found = np.require(of_base(in_base), requirements="W")
        found[is_own] = own.take(in_own, axis=0)
        return found

    def values(self, of_base: Callable[[Indices], Any], own: Any, rows: Indices | None) -> Any:
        """Like `numbers`, but for Arrow arrays."""
        in_base, is_own, in_own = self._split(rows)
        if len(is_own) == len(in_base):
            return own.take(in_own)
        if not len(is_own):
            return of_base(in_base)
        order = np.arange(len(in_base))
        order[is_own] = len(order) + np.arange(len(is_own))
        return pa.concat_arrays([of_base(in_base), own.take(in_own)]).take(order)

    def shapes(self, own: Callable[[Indices], Any], rows: Indices) -> Any:
        """The WKB of `rows`. The base's shapes are loaded only if one of `rows` is inherited."""
        sources = self.sources.take(rows)
        found = own(-1 - sources[sources < 0])
        if len(found) == len(rows):
            return found
        both = [found, self.base.shapes(sources[sources >= 0])]
        return columns.taken(both, np.argsort(np.argsort(sources >= 0, kind="stable")))

    def _split(self, rows: Indices | None) -> tuple[Indices, Indices, Indices]:
        """Each row's base index (0 if own), then the own rows' indices in `rows` and in `own`."""
        sources = self.sources.copy() if rows is None else self.sources.take(rows)
        is_own = self.own if rows is None else np.flatnonzero(sources < 0)
        in_own = -1 - sources[is_own]
        sources[is_own] = 0
        return sources, is_own, in_own


@dataclass(frozen=True)
class Patched:
    """A lazy array: the base's array `name`, overlaid with the values `own` for the own rows."""

    origin: Origin
    name: str
    own: Any
