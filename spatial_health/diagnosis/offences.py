"""Samples a batch's offenders, stratified by reason and by location."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import shapely

from spatial_health.checks.base import Finding
from spatial_health.checks.marking import MarkedRows
from spatial_health.checks.naming import OffendingRows
from spatial_health.common.samples import sample_of
from spatial_health.editions.offenders import offenders_of
from spatial_health.geo.arrays import Floats, Indices, Points
from spatial_health.geo.rows import Rows
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.rows import MAX_OFFENDERS, Offender, first_offenders

_CELLS_ACROSS = 24
_CANDIDATES = 5
"""How many rows of a chunk compete for each place in the sample."""
_MOST_VERTICES = 65_536


Drawn = tuple[float, Offence]
"""An offence with its random sort key. The lowest keys are kept."""


def stratified(points: Points, draws: Floats, most: int) -> Indices:
    """Pick up to `most` points, round-robin from the cells of a grid, lowest draws first."""
    points = np.clip(np.nan_to_num(points), -1e12, 1e12)
    if not len(points):
        return np.zeros(0, dtype=np.intp)
    scaled = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1)
    cells = (scaled * (_CELLS_ACROSS - 1)).round() @ [_CELLS_ACROSS, 1]
    draws = draws / (2 * draws.max() or 1)  # below 1, so cell + draw sorts by cell, then draw
    order = np.argsort(cells + draws)
    turns = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    early = np.flatnonzero(turns < most)
    return np.asarray(order[early[np.argsort(turns[early] + draws[order[early]])[:most]]])


def _offences(check: str, reason: str, crs: Crs, rows: Rows, at: Indices) -> Iterator[Offence]:
    """Of the very large geometries, only that of the first row is kept."""
    shapes = rows.geometries_at(at)
    is_kept = rows.located[at] & (
        (shapely.get_num_coordinates(shapes) < _MOST_VERTICES) | (at == at[:1])
    )
    for i, shape in zip(at.tolist(), np.where(is_kept, shapes, np.array(None)), strict=True):
        row = rows.offender(i, reason)
        yield Offence(check=check, offender=row, crs=crs, geometry=shape)


@dataclass
class OffenceSample:
    most: int
    """The sample size for each check and reason."""
    findings: Mapping[str, Finding]
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The total number of offenders, by check and reason."""
    first: dict[str, tuple[Offender, ...]] = field(default_factory=dict)
    """The first offenders of each check."""
    _drawn: dict[tuple[str, str], list[Drawn]] = field(default_factory=lambda: defaultdict(list))
    _random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(self, marked: MarkedRows) -> None:
        rows = marked.rows
        for check, mark in marked.offences:
            if self.findings[check].between_rows:  # its faults are sampled in place of its rows
                continue
            key = (check, mark.reason)
            count = len(mark.indices)
            self.counts[key] += count
            leading = np.sort(mark.indices, kind="stable")[:MAX_OFFENDERS].tolist()
            listed = (rows.offender(i, mark.reason) for i in leading)
            self.first[check] = first_offenders([*self.first.get(check, ()), *listed])
            # Each chunk adds its share of the total. If the check has not counted its offenders,
            # that is the total so far, and the pool grows as log(n).
            total = max(self.counts[key], self.findings[check].counts.get(mark.reason, 0))
            quota = math.ceil(self.most * count / total)
            for crs, indices in marked.by_crs(sample_of(mark.indices, _CANDIDATES * self.most)):
                draws = self._random.random(len(indices))
                chosen = stratified(rows.bounds[indices, :2], draws, quota)
                found = _offences(check, mark.reason, crs, rows, indices[chosen])
                self._drawn[key].extend(zip(draws[chosen], found, strict=True))

    def add_findings(self) -> None:
        """Add the rows that the batch lacks, and the faults between rows, such as overlaps."""
        for check, finding in self.findings.items():
            for absent in finding.absent:
                self._add_absent(check, absent)
            # Faults arrive largest first, so using the position as the draw favours the largest.
            for fault in finding.between_rows:
                self.counts[key := (check, fault.offender.reason)] += 1
                self._drawn[key].append((len(self._drawn[key]), fault))

    def _add_absent(self, check: str, absent: OffendingRows) -> None:
        edition = absent.edition
        draws = self._random.random(len(absent.rows))
        self.counts[key := (check, absent.reason)] += len(absent.rows)
        chosen = stratified(edition.points(absent.rows), draws, self.most)
        rows = absent.rows[chosen]
        named = offenders_of(edition, rows, absent.reason, as_earlier=True)
        for row, shape, draw in zip(named, edition.geometries(rows), draws[chosen], strict=True):
            offence = Offence(check=check, offender=row, crs=edition.frame, geometry=shape)
            self._drawn[key].append((draw, offence))

    def counts_of(self, check: str) -> dict[str, int]:
        return {reason: count for (own, reason), count in self.counts.items() if own == check}

    def kept(self, check: str, reason: str) -> list[Offence]:
        pool = self._drawn[check, reason]
        points = np.array([offence.offender.location or (0, 0) for _, offence in pool], dtype=float)
        return [
            pool[i][1] for i in stratified(points, np.array([draw for draw, _ in pool]), self.most)
        ]

    def sample(self, most: int, rows: int) -> list[Offence]:
        """Sample round-robin by reason. A reason with over 90% of `rows` is capped at 20."""
        turns = [
            (turn, offence)
            for key, count in self.counts.items()
            for turn, offence in enumerate(self.kept(*key)[: 20 if count > 0.9 * rows else None])
        ]
        return [offence for _, offence in sorted(turns, key=lambda found: found[0])[:most]]
