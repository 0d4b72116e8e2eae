"""Finds a common shift: one displacement vector that many rows share."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spatial_health.common import sets
from spatial_health.common.samples import LARGE_SAMPLE, sample_of
from spatial_health.compare.constants import (
    CANDIDATES,
    FEWEST_VALUES,
    LARGE,
    MAX_Z_SCORE,
    NOTICEABLE,
)
from spatial_health.editions.facts import BOX
from spatial_health.editions.tolerances import METRES
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Floats, Indices

if TYPE_CHECKING:
    from spatial_health.compare.changes import Changes

_LEAST_PLACES = 3
_COMPASS = "east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east"


class Shift(NamedTuple):
    pairs: Indices
    """The pairs that moved by this vector."""
    share: float
    vector: Floats
    """In metres."""
    metres: float
    offset: Floats
    """In the units of the batch's CRS."""

    @property
    def direction(self) -> str:
        return direction_of(self.vector)


def direction_of(vector: Floats) -> str:
    turns = np.arctan2(vector[1], vector[0]) / (2 * np.pi)
    return _COMPASS[round(turns * len(_COMPASS))]


def common_shift(changes: "Changes") -> Shift | None:
    """The longest displacement that at least 5% of the rows share, or else a median shift."""
    # A row that was split or merged has a new centre, but has not moved.
    kept = ~changes.reshaped
    at = np.flatnonzero(changes.reshaped)
    old, new = changes.old[at], changes.new[at]
    then, now = changes.before.sizes(old), changes.after.sizes(new)
    kept[at] = np.abs(now - then) <= LARGE * then
    # Nor has a shape that grew on one side, and kept the opposite edge of its bounding box.
    same = np.array([changes.before[side, old] == changes.after[side, new] for side in BOX])
    anchored = at[kept[at] & (same[:2] | same[2:]).all(axis=0)]
    kept[anchored] = False
    pairs = np.flatnonzero(kept & np.isfinite(changes.metres))
    vectors = changes.vectors.take(pairs, axis=0)
    moving = np.flatnonzero(changes.metres[pairs] > 0)
    # Count against all rows: if nearly all were replaced, the few pairs may be due to chance.
    least = NOTICEABLE * min(len(changes.before), len(changes.after))
    if not len(moving) or len(moving) < least:
        return None

    def alike(vector: Floats, among: Floats) -> np.ndarray:
        squares = (among[:, 0] - vector[0]) ** 2 + (among[:, 1] - vector[1]) ** 2
        return np.asarray(squares <= (NOTICEABLE * np.hypot(*vector) + METRES) ** 2)

    some = vectors[sample_of(moving, LARGE_SAMPLE)]
    found = []
    for vector in sample_of(some, CANDIDATES):
        if (rows := alike(vector, some).mean() * len(moving)) >= least:
            found.append((rows, float(np.hypot(*vector)), vector))
    while found:
        longest = max(length for _, length, _ in found)
        best = max((move for move in found if move[1] >= longest / 2), key=lambda move: move[0])
        together = pairs[alike(best[2], vectors) & (changes.metres[pairs] > 0)]
        sample = sample_of(together, LARGE_SAMPLE)
        places = sets.distinct(changes.before.place_keys[changes.old[sample]])
        if len(places) >= _LEAST_PLACES or len(places) >= len(changes.before.places):
            return _of(changes, together, np.median(changes.vectors[sample], axis=0))
        found = [move for move in found if not alike(best[2], move[2][np.newaxis])[0]]

    # Rows that were redrawn each move a little. A shift shows in the median move, whose standard
    # error is about MAD / sqrt(n).
    vectors = np.pad(vectors, ((0, changes.paired - len(changes.old) + len(anchored)), (0, 0)))
    middle = np.median(vectors, axis=0)
    error = np.median(np.hypot(*(vectors - middle).T)) / np.sqrt(len(vectors))
    clear = len(vectors) >= FEWEST_VALUES and np.hypot(*middle) > MAX_Z_SCORE * error + METRES
    return _of(changes, pairs[moving], middle) if clear else None


def _of(changes: "Changes", pairs: Indices, vector: Floats) -> Shift:
    """Build the `Shift`, with a geodesic length calibrated on the pair closest to `vector`."""
    some = sample_of(pairs, LARGE_SAMPLE)
    typical = some[np.hypot(*(changes.vectors[some] - vector).T).argmin()]
    sides = (changes.before, changes.old), (changes.after, changes.new)
    ends = [edition.points(rows[[typical]])[0] for edition, rows in sides]
    exact = geodesy.distance(changes.after.frame, tuple(ends[0]), tuple(ends[1]))
    metres = float(np.hypot(*vector)) * exact / float(changes.metres[typical])
    offsets = changes.after.points(changes.new[some]) - changes.before.points(changes.old[some])
    return Shift(pairs, len(pairs) / changes.paired, vector, metres, np.median(offsets, axis=0))
