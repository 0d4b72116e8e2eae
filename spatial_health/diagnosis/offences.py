"""Samples a batch's offenders, stratified by reason and by location."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spatial_health.checks.marking import MarkedRows
from spatial_health.checks.naming import Named
from spatial_health.geo.arrays import Floats, Indices, Points
from spatial_health.model.offences import Offence
from spatial_health.model.rows import MAX_OFFENDERS, Offender, first_offenders

_CELLS_ACROSS = 24
_LARGEST_WKB = 1 << 20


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


@dataclass
class OffenceSample:
    most: int
    """The sample size for each check and reason."""
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The total number of offenders, by check and reason."""
    first: dict[str, tuple[Offender, ...]] = field(default_factory=dict)
    """The first offenders of each check."""
    _kept: dict[tuple[str, str], list[Drawn]] = field(default_factory=dict)
    _chance: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(self, marked: MarkedRows) -> None:
        rows = marked.rows
        for check, mark in marked.offences:
            self.counts[check, mark.reason] += len(mark.indices)
            leading = (
                rows.offender(i, mark.reason)
                for i in np.sort(mark.indices)[:MAX_OFFENDERS].tolist()
            )
            self.first[check] = first_offenders([*self.first.get(check, ()), *leading])
            for crs, indices in marked.by_crs(mark.indices):
                draws = self._chance.random(len(indices))
                chosen = self._contenders((check, mark.reason), rows.bounds[indices, :2], draws)
                found: list[Drawn] = []
                for i, size, shape, draw in zip(
                    indices[chosen].tolist(),
                    [len(own or b"") for own in rows.chunk.wkb_at(indices[chosen])],
                    rows.geometries_at(indices[chosen]),
                    draws[chosen],
                    strict=True,
                ):
                    is_small = rows.located[i] and size < _LARGEST_WKB
                    kept = shape if is_small or (rows.located[i] and not found) else None
                    row = rows.offender(i, mark.reason)
                    found.append((draw, Offence(check=check, offender=row, crs=crs, geometry=kept)))
                self._keep((check, mark.reason), found)

    def _contenders(self, key: tuple[str, str], points: Points, draws: Floats) -> Indices:
        """The new rows that would enter the sample. Only these need an `Offence` built."""
        some, kept = spread(points, draws, self.most), self._kept.get(key, [])
        earlier = np.array([own.offender.location or (0, 0) for _, own in kept]).reshape(-1, 2)
        both = np.concatenate([earlier, points[some]])
        chosen = spread(both, np.append([draw for draw, _ in kept], draws[some]), self.most)
        return some[chosen[chosen >= len(kept)] - len(kept)]

    def add_absent(self, check: str, absent: Named) -> None:
        edition, draws = absent.edition, self._chance.random(len(absent.rows))
        self.counts[check, absent.reason] += len(absent.rows)
        chosen = spread(edition.points(absent.rows), draws, self.most)
        rows = absent.rows[chosen]
        named = edition.offenders(rows, absent.reason, as_earlier=True)
        found = [
            (
                draw,
                Offence(check=check, offender=row, crs=edition.frame, geometry=shape, absent=True),
            )
            for row, shape, draw in zip(named, edition.geometries(rows), draws[chosen], strict=True)
        ]
        self._keep((check, absent.reason), found)

    def add_between_rows(self, check: str, faults: Sequence[Offence]) -> None:
        """Replace the check's offending rows with the faults between them, such as overlaps."""
        self.counts = Counter({key: count for key, count in self.counts.items() if key[0] != check})
        self._kept = {key: kept for key, kept in self._kept.items() if key[0] != check}
        for reason in dict.fromkeys(fault.offender.reason for fault in faults):
            own = [fault for fault in faults if fault.offender.reason == reason]
            self.counts[check, reason] = len(own)
            # Faults arrive largest first, so using the position as the draw favours the largest.
            self._keep((check, reason), [*enumerate(own)])

    def _keep(self, key: tuple[str, str], found: list[Drawn]) -> None:
        pool = self._kept.get(key, []) + found
        points = np.array([offence.offender.location or (0, 0) for _, offence in pool], dtype=float)
        chosen = spread(points, np.array([draw for draw, _ in pool]), self.most)
        self._kept[key] = [pool[i] for i in chosen]

    def kept(self, check: str, reason: str) -> list[Offence]:
        return [offence for _, offence in self._kept.get((check, reason), [])]

    def sample(self, most: int, rows: int) -> list[Offence]:
        """Sample round-robin by reason. A reason with over 90% of `rows` is capped at 20."""
        turns = [
            (turn, offence)
            for key, kept in self._kept.items()
            for turn, (_, offence) in enumerate(
                kept[: 20 if self.counts[key] > 0.9 * rows else None]
            )
        ]
        return [offence for _, offence in sorted(turns, key=lambda found: found[0])[:most]]
