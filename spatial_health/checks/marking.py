"""A chunk of rows, with the marks that the checks put on them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatial_health.checks.base import Mark, Marker
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import Rows
from spatial_health.model.places import NO_CRS, Crs


@dataclass(frozen=True)
class MarkedRows:
    rows: Rows
    offences: list[tuple[str, Mark]]
    """Pairs of (check name, mark)."""
    misplaced: Mask
    """The rows whose coordinates may be wrong. Not all of them are offenders."""

    @classmethod
    def of(
        cls, markers: Mapping[str, Marker], assess: Callable[[Chunk], Rows], chunk: Chunk
    ) -> "MarkedRows":
        rows = assess(chunk)
        marks = [
            (name, mark)
            for name, marker in markers.items()
            for mark in marker(rows)
            if len(mark.indices)
        ]
        misplaced = np.zeros(len(rows), dtype=bool)
        for _, mark in marks:
            misplaced[mark.indices] |= mark.misplaced
        return cls(rows, [(name, mark) for name, mark in marks if mark.offends], misplaced)

    @cached_property
    def strays(self) -> Mask:
        """The rows that offend by their location."""
        found = np.zeros(len(self.rows), dtype=bool)
        for _, mark in self.offences:
            found[mark.indices] |= mark.misplaced
        return found

    @cached_property
    def reasons(self) -> dict[int, str]:
        """Maps a row index to one reason: a fault before a mere change, then in check order."""
        marks = sorted(
            (mark for _, mark in self.offences),
            key=lambda mark: (not mark.left_out, mark.reason in ("new", "moved")),
        )
        return {i: mark.reason for mark in reversed(marks) for i in mark.indices.tolist()}

    def by_crs(self, indices: Indices) -> Iterator[tuple[Crs, Indices]]:
        """Group `indices` by CRS. Rows without a geometry come last, under `NO_CRS`."""
        left = np.zeros(len(self.rows), dtype=bool)
        left[indices] = True
        for crs, own in self.rows.by_crs.items():
            yield crs, own[left[own]]
            left[own] = False
        yield NO_CRS, np.flatnonzero(left)
