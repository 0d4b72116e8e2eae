"""Finds strays: rows far from all known locations, with no chain of other rows leading to them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spatial_health.common import sets
from spatial_health.common.samples import LARGE_SAMPLE, sample_of
from spatial_health.compare.area import Area, most_strays
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import CANDIDATES, LARGE
from spatial_health.editions.edition import Edition
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Mask

_LEAST_METERS, _MOST_METERS = 500, 1_000_000
_OFF_EARTH = 1e8
_NEW_ROW_FACTOR = 2
"""The outlier distance of a new row, as a multiple of that of a moved row."""
_SHORT_HISTORY_FACTOR = 4
"""A new feed's limit is this many times wider, since a few batches show little of its outskirts."""


class Strays(NamedTuple):
    far: float
    """The outlier distance that was used."""
    rows: Indices = np.zeros(0, dtype=np.intp)
    """The strays' row indices in the batch."""
    space: Floats = np.zeros(0)
    chords: Floats = np.zeros(0)
    """The straight-line distance from each stray to the nearest known location, in metres."""

    @property
    def metres(self) -> Floats:
        return nearby.along_ground(self.chords)

    @property
    def beside_furthest(self) -> Indices:
        apart = np.linalg.norm(self.space - self.space[self.chords.argmax()], axis=1)
        return np.asarray(self.rows[apart <= self.far])


def outlier_distance(radius: float) -> float:
    """The outlier distance for a layer of this radius."""
    return min(max(radius, _LEAST_METERS), _MOST_METERS)


def radius_of(edition: Edition) -> float:
    space = edition.geocentric(sample_of(np.flatnonzero(edition.placed), LARGE_SAMPLE))
    return nearby.radius(space) if len(space) else 0


def in_snapshot(changes: Changes, others: Iterable[Edition], limit: float | None) -> Strays:
    """`others` are further accepted editions. `limit` overrides the outlier distance, in metres."""
    after = changes.after
    rows = np.concatenate([changes.added, changes.new[changes.metres != 0]])
    if not (len(rows := rows[after.placed[rows]]) and changes.before.placed.any()):
        return Strays(limit or 0)
    far = (
        _NEW_ROW_FACTOR * max(radius_of(changes.before), _LEAST_METERS) if limit is None else limit
    )
    # Two cheap prefilters, which nearly always leave no row.
    has_stayed_near = np.zeros(len(after), dtype=bool)
    has_stayed_near[changes.new] = changes.metres <= (near := LARGE * far)
    rows = np.sort(rows[~has_stayed_near[rows]])
    rows = rows[changes.before.sampled_places.nearest(after.points(rows))[0] > near]
    editions = [changes.before, *others] if len(rows) else []
    known = [own.geocentric(np.unique(own.place_keys, return_index=True)[1]) for own in editions]
    if not (known and len(known[0])):
        return Strays(far)
    space = _in_space(after, rows)
    chords = nearby.nearest(space, np.concatenate(known))[0]
    if limit is None and (chords > far).any():
        far = max(far, _remote(known[0], far))
    apart = ~reached(space, chords <= far, far)
    return Strays(far, rows[apart], space[apart], chords[apart])


def _in_space(edition: Edition, rows: Indices) -> Floats:
    """The rows' x, y, z in metres. Coordinates that are not on Earth become a distant point."""
    space = nearby.geocentric(edition.frame, edition.points(rows))
    return np.where(np.isfinite(space).all(axis=1, keepdims=True), space, _OFF_EARTH)


def _remote(known: Floats, far: float) -> float:
    """A wider outlier distance for a layer with remote islands, which may well gain another.

    It uses the second most isolated location, since the most isolated may be a stray itself.
    """
    # Two places in one cell of this grid are too close to widen `far`.
    cells = np.floor(known / (far / _NEW_ROW_FACTOR / 2)) @ [2.0**34, 2.0**17, 1]
    if len(known) <= 2 or len(lonely := known[~sets.repeated(cells)]) < 2:
        return 0
    isolation = nearby.Tree(known).nearest(lonely, 2)[0][:, 1]
    return _NEW_ROW_FACTOR * float(np.partition(isolation, -2)[-2])


def in_feed(
    batch: Edition,
    area: Area,
    beyond: Floats,
    limit: float | None,
    latest: Edition | None,
    *,
    young: bool,
    alone: bool,
) -> Strays:
    """`beyond` is each row's distance from the area, and `latest` is the last accepted batch.

    A large cluster in a new place counts as growth, unless it is very distant, or it is nearly the
    whole of a batch that is judged `alone`.
    """
    radius = max(area.radius, _LEAST_METERS)
    wider = _SHORT_HISTORY_FACTOR if young else 1
    growth = (
        _SHORT_HISTORY_FACTOR * wider * max(radius, radius_of(latest)) if latest else _OFF_EARTH
    )
    # Cap the distance at `growth`, since outliers inflate the batch's radius and could hide in it.
    far = min(max(radius_of(batch), radius) * wider, growth)
    far = far if limit is None else limit
    rows = np.flatnonzero(batch.placed)
    beyond = np.minimum(beyond, _OFF_EARTH)
    if not (beyond[rows] > far).any():
        return Strays(far)
    space = _in_space(batch, rows)
    apart = ~reached(space, beyond[rows] <= far, far)
    is_all_apart = np.count_nonzero(~apart) <= most_strays(len(rows)) / 2
    remaining = np.flatnonzero(apart & (not (alone and is_all_apart)))
    for seed in sample_of(remaining, CANDIDATES):  # a large cluster will have one of these
        if seed in remaining:
            is_linked = reached(space[remaining], remaining == seed, far)
            group, remaining = remaining[is_linked], remaining[~is_linked]
            if len(group) > most_strays(len(rows)) and beyond[rows[group]].min() < growth:
                apart[group] = False
    return Strays(far, rows[apart], space[apart], beyond[rows[apart]])


def reached(space: Floats, start: Mask, step: float) -> Mask:
    """Mask of the points connected to `start` by a chain of hops no longer than `step`."""
    reached = start.copy()
    newest = np.flatnonzero(start)
    while len(newest) and not reached.all():
        rest = np.flatnonzero(~reached)
        newest = rest[nearby.nearest(space[rest], space[newest])[0] <= step]
        reached[newest] = True
    return reached
