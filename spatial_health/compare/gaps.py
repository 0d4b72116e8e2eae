"""Finds where rows used to be, and are no more."""

from dataclasses import dataclass

import numpy as np

from spatial_health.compare.editions import Editions
from spatial_health.geo import nearby

# Rows that are lost here and there leave no empty circle with this many in it. Samples that are
# not of the same rows do leave some by chance, and need more.
_LEAST_PLACES, _LEAST_PLACES_UNPAIRED = 8, 20
_MOST_CIRCLES = 600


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
    before, entries, rows = (
        matches.before.points[keep],
        matches.before.entries[keep],
        matches.before.rows[keep],
    )
    changed = np.flatnonzero(matches.metres[keep] > 0)
    if not len(changed):
        return None
    centres = nearby.thinned(before[changed], _MOST_CIRCLES)
    radii = nearby.nearest(centres, matches.after.points)[0]

    # Rows that are sampled together, or lie at one place, are one piece of evidence.
    places = before @ [1, 1j] if editions.exact or editions.by_id else entries["hash"]
    counted = np.zeros(len(before), dtype=bool)
    counted[np.unique(places, return_index=True)[1]] = True
    least = min(_LEAST_PLACES, max(3, counted.sum() // 20)) if paired else _LEAST_PLACES_UNPAIRED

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
