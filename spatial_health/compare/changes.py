"""Where the sampled rows are gone, new and moved, for the map."""

from dataclasses import dataclass

import numpy as np

from spatial_health.compare.editions import Editions
from spatial_health.compare.shifts import SAME_METERS
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Mask, Points


@dataclass(frozen=True)
class Changes:
    """The centres of the rows' boxes, in the batch's CRS."""

    gone: Points
    new: Points
    moved: Floats
    """For each row, from where and to where."""


def of(editions: Editions, limit: float) -> Changes:
    matches = editions.matches
    before, after = matches.before.points, matches.after.points
    partners, moved = before, matches.metres > 0
    gone, new = np.ones(len(before), dtype=bool), np.ones(len(after), dtype=bool)
    if editions.by_id:
        partners, gone = editions.partners(matches.before, matches.after), np.isinf(matches.metres)
        new = ~np.isin(matches.after.entries["hash"], matches.before.entries["hash"])
    elif len(before) and len(after):
        vector = editions.shift_vector
        if editions.exact or (editions.same_crs and vector is None):
            partners, gone = _by_place(editions, limit)
            new = ~np.isin(after @ [1, 1j], partners[~gone] @ [1, 1j])
        else:
            # The two samples are of other rows, and can show no more than a move of them all.
            gone, new = ~gone, ~new
            moved &= bool(editions.shift and editions.shift.where is None)
            partners = before + (0 if vector is None else vector)
    pairs = np.stack([before, partners], axis=1)[matches.followed & moved & ~gone]
    return Changes(
        *(
            points / editions.scale
            for points in (before[gone & matches.followed], after[new], pairs)
        )
    )


def _by_place(editions: Editions, limit: float) -> tuple[Points, Mask]:
    """What each row has become, and which are gone. It may follow the shift, or stay near its place."""
    matches = editions.by_place
    before, after = matches.before.points, matches.after.points
    partners, gone = after[nearby.nearest(before, after)[1]], editions.out_of_place(limit)
    if (vector := editions.shift_vector) is not None:
        metres, which = nearby.nearest(before + vector, after)
        shifted = (matches.metres > 0) & (metres <= SAME_METERS + 0.05 * np.linalg.norm(vector))
        partners[shifted], gone = after[which[shifted]], gone & ~shifted
    return partners, gone
