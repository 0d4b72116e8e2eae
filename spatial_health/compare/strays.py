"""Rows that lie far from all known places, with no trail of other rows that leads to them."""

from dataclasses import dataclass

import numpy as np

from spatial_health.compare.area import few
from spatial_health.compare.points import Occupied
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Mask
from spatial_health.model.places import Crs

_LEAST_METERS, _MOST_METERS = 500, 1_000_000


def far_for(places: Occupied, known_radius: float = 0) -> float:
    """What counts as far: the layer's own radius, or more where its rows are that far apart."""
    radius = max(nearby.radius(places.space, places.rows, 0.8), known_radius)
    return max(min(max(radius, _LEAST_METERS), _MOST_METERS), 3 * nearby.spacing(places.space, 0.9))


@dataclass(frozen=True)
class Strays:
    rows: int
    space: Floats
    """Their places."""
    where: str
    """That of the furthest and its neighbours."""
    metres: float
    """From the furthest to the nearest known place."""
    far: float
    """What counted as far."""
    slack: float
    """How many metres a row may lie from its place."""


def swapped(batch: Occupied, known: Occupied, to_known: Floats, frame: Crs) -> Mask:
    """New places that are known ones with x and y swapped. In a wide layer, they need not be far."""
    slack, found = batch.slack + known.slack, to_known > _LEAST_METERS
    if found.any():
        mirrored = np.nan_to_num(nearby.in_space(frame, batch.points[found, ::-1]))
        gaps = nearby.nearest(mirrored, known.space)[0]
        lonely = to_known[found] > 3 * nearby.spacing(known.space, 0.9)
        found[found] = (gaps < 1) & (slack == 0) | (lonely & (gaps <= slack))
    return found


def find(
    batch: Occupied,
    to_known: Floats,
    far: float,
    *,
    only_few: bool = False,
    also: Mask | None = None,
) -> Strays | None:
    """`to_known` is the distance from each of the batch's places to the nearest known one."""
    far += 2 * batch.slack
    apart = to_known > far
    if apart.any():
        apart &= ~_reached(batch.space, ~apart, far)
    remaining = apart.copy()
    while only_few and remaining.any():
        group = _reached(batch.space, np.arange(len(apart)) == remaining.argmax(), far)
        remaining &= ~group
        if batch.rows[group].sum() > few(batch.rows.sum()):
            apart &= ~group
    if also is not None:
        apart |= also
    if not apart.any():
        return None
    furthest = np.flatnonzero(apart)[to_known[apart].argmax()]
    beside = apart & (np.linalg.norm(batch.space - batch.space[furthest], axis=1) <= far)
    return Strays(
        rows=int(batch.rows[apart].sum()),
        space=batch.space[apart],
        where=nearby.describe(batch.space[beside]),
        metres=nearby.along_ground(float(to_known[furthest])),
        far=far,
        slack=batch.slack,
    )


def _reached(space: Floats, start: Mask, step: float) -> Mask:
    """The places that can be reached from `start` by steps from one to the next."""
    reached, newest = start.copy(), np.flatnonzero(start)
    while len(newest) and not reached.all():
        rest = np.flatnonzero(~reached)
        newest = rest[nearby.nearest(space[rest], space[newest])[0] <= step]
        reached[newest] = True
    return reached
