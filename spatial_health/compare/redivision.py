"""Distinguishes rows that were split, merged or redrawn from rows that are really lost or new. In
the first case, their length or area has only passed to other rows at the same place."""

from typing import TYPE_CHECKING

import numpy as np

from spatial_health.common import sets
from spatial_health.compare.constants import FEW, RARE
from spatial_health.editions.edition import Edition
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.ground import scale_at

if TYPE_CHECKING:
    from spatial_health.compare.changes import Changes


def find(changes: "Changes") -> tuple[Mask, Mask]:
    """Return two masks: the earlier rows that passed at least half of their lost length or area to
    nearby rows, and the later rows that took at least half of their gain from nearby rows."""
    before, after = changes.before, changes.after
    found = np.zeros(len(before), dtype=bool), np.zeros(len(after), dtype=bool)
    if not (before.dimensions.any() and after.dimensions.any()):
        return found
    at = np.flatnonzero(changes.reshaped)
    was, became = changes.old[at], changes.new[at]
    old, new = np.concatenate([was, changes.removed]), np.concatenate([became, changes.added])
    losses, gains = (e.sizes(rows) * e.placed[rows] for e, rows in ((before, old), (after, new)))
    pairs = slice(len(at))
    growth = gains[pairs] - losses[pairs]
    elsewhere = changes.metres[at] > (before.reaches(was) + after.reaches(became)) / 2
    growth[elsewhere & (before["parts", was] == after["parts", became])] = 0
    growth[np.abs(growth) <= RARE * losses[pairs]] = 0
    losses[pairs] = np.maximum(-growth, 0)
    gains[pairs] = np.maximum(growth, 0)
    (old, losses), (new, gains) = _nonzero(before, old, losses), _nonzero(after, new, gains)
    if not (len(old) and len(new)):
        return found

    # Exploding or collecting multipart geometries changes the row count, but keeps the part count
    # and total size. Detect that from the totals, since the parts of a row may lie far apart.
    parts = [float(edition["parts", rows].sum()) for edition, rows in changes.differing]
    regrouped = abs(len(after) - len(before))
    if abs(parts[1] - parts[0]) < RARE * regrouped and np.isclose(gains.sum(), losses.sum(), RARE):
        found[0][old], found[1][new] = True, True
        return found

    scale = scale_at(after.frame, np.median(before.points(old), axis=0)[np.newaxis])
    then, now = before.points(old) * scale, after.points(new) * scale
    one, other = _links(then, now)
    apart = np.hypot(
        *((then[one] - now[other]) / scale * scale_at(after.frame, then[one] / scale)).T
    )
    touch = apart <= np.maximum(before.reaches(old[one]), after.reaches(new[other]))
    touch &= before.dimensions[old[one]] == after.dimensions[new[other]]
    one, other = one[touch], other[touch]
    for own, theirs, (ours, across), rows, result in (
        (losses, gains, (one, other), old, found[0]),
        (gains, losses, (other, one), new, found[1]),
    ):
        # Each row on the other side divides its gain or loss among its neighbours, in proportion to
        # their own loss or gain.
        needed = np.bincount(across, own[ours], len(theirs))
        result[rows] = np.bincount(ours, theirs[across] / needed[across], len(own)) >= 0.5
    return found


def _nonzero(edition: Edition, rows: Indices, sizes: Floats) -> tuple[Indices, Floats]:
    """The rows with a location and a non-zero size, sorted by index, and their sizes."""
    kept = np.flatnonzero(sizes * edition.placed[rows])
    kept = kept[np.argsort(rows[kept])]
    return rows[kept], sizes[kept]


def _links(then: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Index pairs (`then`, `now`) that link each point to its `FEW` nearest in the other set."""
    forth, back = (
        nearby.Tree(others).nearest(own, FEW)[1] for own, others in ((then, now), (now, then))
    )
    links = (
        np.arange(len(then))[:, np.newaxis] * len(now) + forth,
        back * len(now) + np.arange(len(now))[:, np.newaxis],
    )
    return np.divmod(sets.distinct(np.concatenate([some.ravel() for some in links])), len(now))
