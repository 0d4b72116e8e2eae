"""Finds where rows used to be, and are no more."""

import math
from dataclasses import dataclass

import numpy as np

from spatial_health.compare.editions import Editions
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Mask, Points

# Rows that are lost here and there leave no empty circle with this many in it. Samples that are
# not of the same rows do leave some by chance, and need more.
_LEAST_PLACES, _LEAST_PLACES_UNPAIRED = 8, 20
_MOST_CIRCLES = 600
_BY_CHANCE = 0.001


@dataclass(frozen=True)
class Gap:
    share: float
    where: str
    """That of the largest part."""
    share_there: float


def missing_region(editions: Editions) -> Gap | None:
    """The earlier rows within circles in which the snapshot has none."""
    matches = editions.matches
    paired = bool(editions.by_id) or editions.same_crs or editions.exact
    keep = matches.followed | (not paired)
    counted = _one_at_each_place(editions, keep)
    least = min(_LEAST_PLACES, max(3, counted.sum() // 20)) if paired else _LEAST_PLACES_UNPAIRED
    return _in_circles(editions, keep, counted, least, matches.after.points)


def replaced_region(editions: Editions, limit: float) -> Gap | None:
    """The earlier rows within circles in which none is still within `limit` of its place.

    Without ids, this shows a part that has moved out of the sample, where it cannot be followed.
    """
    matches = editions.matches
    keep, away = matches.followed, editions.out_of_place(limit)
    counted = _one_at_each_place(editions, keep)
    if not 0 < (share := away[keep][counted].sum() / max(counted.sum(), 1)) < 1:
        return None
    # The more rows change all over the layer, the more of them are neighbours by chance.
    least = max(_LEAST_PLACES, math.log(_BY_CHANCE / counted.sum(), share))
    return _in_circles(editions, keep, counted, least, matches.before.points[keep & ~away])


def _one_at_each_place(editions: Editions, keep: Mask) -> Mask:
    """Rows that are sampled together, or lie at one place, are one piece of evidence."""
    side = editions.matches.before
    places = side.points @ [1, 1j] if editions.exact or editions.by_id else side.entries["hash"]
    counted = np.zeros(keep.sum(), dtype=bool)
    counted[np.unique(places[keep], return_index=True)[1]] = True
    return counted


def _in_circles(
    editions: Editions, keep: Mask, counted: Mask, least: float, remaining: Points
) -> Gap | None:
    """Of the earlier rows to `keep`, those in circles with `least` of them and none `remaining`."""
    matches = editions.matches
    before, rows = matches.before.points[keep], matches.before.rows[keep]
    changed = np.flatnonzero(matches.metres[keep] > 0)
    if not len(changed):
        return None
    centres = nearby.thinned(before[changed], _MOST_CIRCLES)
    radii = nearby.nearest(centres, remaining)[0]

    gone, largest = np.zeros(len(before), dtype=bool), np.zeros(len(before), dtype=bool)
    for part, squares in nearby.squared_distances(centres, before):
        inside = squares < (0.999 * radii[part, None]) ** 2
        inside = inside[inside[:, counted].sum(axis=1) >= least]
        gone |= inside.any(axis=0)
        largest = max([largest, *inside], key=np.sum)
    if not gone.any():
        return None
    # The parts of one region overlap, so the rows near the largest belong with it.
    reach = float(np.ptp(before[largest], axis=0).max())
    beside = gone & (nearby.nearest(before, before[largest])[0] <= reach)
    share, share_there = (float(rows[part].sum() / rows.sum()) for part in (gone, beside))
    return Gap(share, editions.where(before[beside]), share_there)
