"""Turns rows of an edition into a finding's offenders, and finds them again when the batch is reread."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from spatial_health.checks.base import Mark, Marker, chained
from spatial_health.compare.finder import Finder
from spatial_health.editions.edition import Edition
from spatial_health.editions.offenders import first_rows, offenders_of
from spatial_health.geo.arrays import Indices
from spatial_health.geo.rows import Rows
from spatial_health.model.rows import MAX_OFFENDERS


@dataclass(frozen=True)
class Named:
    edition: Edition
    rows: Indices
    reason: str
    absent: bool = False
    """Whether they are earlier rows, which the batch lacks."""
    misplaced: bool = False
    """Whether the diagnosis is to treat them as lying in the wrong place."""
    left_out: bool = False
    """Whether they are faulty in themselves. A change may be right, and then its rows must go on."""

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.edition, self.rows)

    def marker(self) -> Marker:
        lock = Lock()

        def mark(rows: Rows) -> Iterator[Mark]:
            with lock:  # the threads must share one
                finder = self._finder
            own = finder.find(rows)[0]
            yield Mark(
                own, self.reason, misplaced=self.misplaced, left_out=self.left_out, of_edition=True
            )

        return mark


def fields(named: Sequence[Named]) -> dict[str, Any]:
    """Those of a `Finding`. A row that is named twice keeps its first reason."""
    distinct: list[Named] = []
    for some in named:
        taken = [other.rows for other in distinct if other.edition is some.edition]
        left = np.bincount(some.rows, minlength=len(some.edition)) > 0
        left[np.concatenate([some.rows[:0], *taken])] = False
        if len(rows := np.flatnonzero(left)):
            distinct.append(replace(some, rows=rows))
    counts: Counter[str] = Counter()
    for some in distinct:
        counts[some.reason] += some.edition.in_all(len(some.rows))
    firsts = [
        [
            *offenders_of(
                some.edition,
                first_rows(some.edition, some.rows, MAX_OFFENDERS),
                some.reason,
                as_earlier=some.absent,
            )
        ]
        for some in distinct
    ]
    by_turn = [own[turn] for turn in range(MAX_OFFENDERS) for own in firsts if turn < len(own)]
    present = [some.marker() for some in distinct if not some.absent]
    return {
        "counts": dict(counts),
        "offenders": by_turn[:MAX_OFFENDERS],
        "marker": chained(*present) if present else None,
        "named": distinct,
    }
