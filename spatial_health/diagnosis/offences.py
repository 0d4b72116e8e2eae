"""Samples a batch's offenders, stratified by reason and by location."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from spatial_health.checks.marking import MarkedRows
from spatial_health.checks.naming import Named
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


def spread(points: Points, draws: Floats, most: int) -> Indices:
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
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The total number of offenders, by check and reason."""
    first: dict[str, tuple[Offender, ...]] = field(default_factory=dict)
    """The first offenders of each check."""
    _drawn: dict[tuple[str, str], list[Drawn]] = field(default_factory=dict)
    _chance: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(self, marked: MarkedRows) -> None:
        rows = marked.rows
        for check, mark in marked.offences:
            key, count = (check, mark.reason), len(mark.indices)
            self.counts[key] += count
            leading = np.sort(mark.indices, kind="stable")[:MAX_OFFENDERS].tolist()
            listed = (rows.offender(i, mark.reason) for i in leading)
            self.first[check] = first_offenders([*self.first.get(check, ()), *listed])
            # Each chunk adds its share of the offenders so far, so the pool grows only as log(n).
            quota = math.ceil(self.most * count / self.counts[key])
            for crs, indices in marked.by_crs(sample_of(mark.indices, _CANDIDATES * self.most)):
                draws = self._chance.random(len(indices))
                chosen = spread(rows.bounds[indices, :2], draws, quota)
                found = _offences(check, mark.reason, crs, rows, indices[chosen])
                self._drawn.setdefault(key, []).extend(zip(draws[chosen], found, strict=True))

    def add_absent(self, check: str, absent: Named) -> None:
        edition, draws = absent.edition, self._chance.random(len(absent.rows))
        self.counts[check, absent.reason] += len(absent.rows)
        chosen = spread(edition.points(absent.rows), draws, self.most)
        rows = absent.rows[chosen]
        named = offenders_of(edition, rows, absent.reason, as_earlier=True)
        found = [
            (
                draw,
                Offence(check=check, offender=row, crs=edition.frame, geometry=shape, absent=True),
            )
            for row, shape, draw in zip(named, edition.geometries(rows), draws[chosen], strict=True)
        ]
        self._drawn.setdefault((check, absent.reason), []).extend(found)

    def add_between_rows(self, check: str, faults: Sequence[Offence]) -> None:
        """Replace the check's offending rows with the faults between them, such as overlaps."""
        self.counts = Counter({key: count for key, count in self.counts.items() if key[0] != check})
        self._drawn = {key: own for key, own in self._drawn.items() if key[0] != check}
        for reason in dict.fromkeys(fault.offender.reason for fault in faults):
            own = [fault for fault in faults if fault.offender.reason == reason]
            self.counts[check, reason] = len(own)
            # Faults arrive largest first, so using the position as the draw favours the largest.
            self._drawn[check, reason] = [*enumerate(own)]

    def kept(self, check: str, reason: str) -> list[Offence]:
        pool = self._drawn.get((check, reason), [])
        points = np.array([offence.offender.location or (0, 0) for _, offence in pool], dtype=float)
        return [pool[i][1] for i in spread(points, np.array([draw for draw, _ in pool]), self.most)]

    def sample(self, most: int, rows: int) -> list[Offence]:
        """Sample round-robin by reason. A reason with over 90% of `rows` is capped at 20."""
        turns = [
            (turn, offence)
            for key, count in self.counts.items()
            for turn, offence in enumerate(self.kept(*key)[: 20 if count > 0.9 * rows else None])
        ]
        return [offence for _, offence in sorted(turns, key=lambda found: found[0])[:most]]
