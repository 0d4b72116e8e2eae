"""Turns rows of an edition into a finding's offenders, and finds them again when the batch is reread."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np

from spatial_health.checks.base import Finding, Mark, chained
from spatial_health.common.caching import cached
from spatial_health.compare.finder import Finder
from spatial_health.editions.edition import Edition
from spatial_health.editions.offenders import first_rows, offenders_of
from spatial_health.geo.arrays import Indices
from spatial_health.geo.rows import Rows
from spatial_health.model.rows import MAX_OFFENDERS, Offender


@dataclass(frozen=True)
class OffendingRows:
    """A set of offending rows, as row indices into an edition, with the reason."""

    edition: Edition
    rows: Indices
    reason: str
    absent: bool = False
    """Whether the rows are in the earlier edition, and missing from the batch."""
    misplaced: bool = False
    """Whether the diagnosis should treat the rows as having wrong coordinates."""
    left_out: bool = False
    """Whether to drop the rows from the clean rows. False for rows that have merely changed."""

    @cached
    def _finder(self) -> Finder:
        return Finder(self.edition, self.rows)

    def mark(self, rows: Rows) -> Iterator[Mark]:
        own = self._finder.find(rows)[0]
        reason = self.reason
        yield Mark(own, reason, misplaced=self.misplaced, left_out=self.left_out, of_edition=True)

    def first_offenders(self) -> Iterable[Offender]:
        first = first_rows(self.edition, self.rows, MAX_OFFENDERS)
        return offenders_of(self.edition, first, self.reason, as_earlier=self.absent)


def added_to(finding: Finding, named: Sequence[OffendingRows]) -> Finding:
    """Copy `finding` with `named` as its offenders. A row listed twice keeps its first reason."""
    distinct, counts = list[OffendingRows](), Counter[str]()
    for some in named:
        taken = [other.rows for other in distinct if other.edition is some.edition]
        left = np.bincount(some.rows, minlength=len(some.edition)) > 0
        left[np.concatenate([some.rows[:0], *taken])] = False
        if len(rows := np.flatnonzero(left)):
            distinct.append(replace(some, rows=rows))
            counts[some.reason] += some.edition.scaled_up(len(rows))
    marks = [some.mark for some in distinct if not some.absent]
    offenders = round_robin(some.first_offenders() for some in distinct)
    marker = chained(*marks) if marks else None
    return replace(finding, counts=dict(counts), offenders=offenders, marker=marker, named=distinct)


def round_robin(kinds: Iterable[Iterable[Offender]]) -> list[Offender]:
    """Take up to `MAX_OFFENDERS` round-robin, so that every kind is shown."""
    return [*filter(None, chain(*zip_longest(*kinds)))][:MAX_OFFENDERS]
