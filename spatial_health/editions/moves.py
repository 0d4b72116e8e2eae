"""Measures how far rows have moved, and matches moved rows with their earlier versions.

`old` and `new` are row indices in `before` and `after`, which have the same CRS. Pairs are returned
as indices into `old` and `new`.
"""

import numpy as np

from spatial_health.common import sets
from spatial_health.common.hashing import Hashes
from spatial_health.common.samples import sample_of
from spatial_health.editions.edition import Edition
from spatial_health.editions.tolerances import METRES
from spatial_health.geo import geodesy, nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.geo.ground import scale_at

NEAR_METRES = 5.0
_CLEARLY_NEARER = 10
"""Two rows match if distance <= (distance from the old row to its nearest neighbour) / this."""
_VOTERS, _BIN_METRES, _LEAST_VOTES = 1000, 0.5, 8


def vectors(before: Edition, after: Edition, old: Indices, new: Indices) -> Points:
    """Each pair's displacement in metres along x and y, wrapping at the antimeridian."""
    start = before.points(old)
    steps = after.points(new) - start
    if after.frame.definition and (period := geodesy.period_of(after.frame)):
        steps[:, 0] -= period * np.round(steps[:, 0] / period)
    moving = np.flatnonzero((steps[:, 0] != 0) | (steps[:, 1] != 0))
    steps[moving] *= scale_at(after.frame, start[moving])
    return steps


def _metres(before: Edition, after: Edition, old: Indices, new: Indices) -> Floats:
    return np.asarray(np.hypot(*vectors(before, after, old, new).T))


def are_near(before: Edition, after: Edition, old: Indices, new: Indices) -> Mask:
    """A mask of the pairs with distance moved <= max(NEAR_METRES, the old row's radius / 2)."""
    found = _metres(before, after, old, new)
    is_far = found > NEAR_METRES
    found[is_far] -= before.reaches(old[is_far]) / 2 - NEAR_METRES
    return np.asarray(found <= NEAR_METRES)


def _planar(edition: Edition, *some: Points) -> list[Points]:
    """Scale points to approximate metres, which is enough for a nearest-neighbour search."""
    scale = scale_at(edition.frame, np.median(sample_of(some[0], 1000), axis=0)[None])
    return [points * scale for points in some]


def _placed(before: Edition, after: Edition, old: Indices, new: Indices) -> tuple[Indices, Indices]:
    return np.flatnonzero(before.placed[old]), np.flatnonzero(after.placed[new])


def snapped(before: Edition, after: Edition, old: Indices, new: Indices) -> Hashes:
    """The place keys of the `new` rows. A row within 2 * METRES of an `old` row takes its key."""
    keys = after.place_keys[new]
    old = old[before.placed[old]]
    is_known = sets.among(keys, before.place_keys[old])
    at = np.flatnonzero(after.placed[new] & ~is_known)
    if len(old) and len(new := new[at]):
        near = old[nearby.nearest(*_planar(after, after.points(new), before.points(old)))[1]]
        is_close = _metres(before, after, near, new) <= 2 * METRES
        keys[at[is_close]] = before.place_keys[near[is_close]]
    return keys


def common(
    before: Edition, after: Edition, old: Indices, new: Indices
) -> tuple[Indices, Hashes] | None:
    """The old rows that the most common translation brings onto a new row, best fit first, and the
    place keys where they land. None if chance could explain them."""
    old_at, new_at = _placed(before, after, old, new)
    if not (len(old_at) and len(new_at)):
        return None
    then, now = _planar(after, before.points(old[old_at]), after.points(new[new_at]))
    tree = nearby.Tree(now)
    # Sampled old rows vote for their offsets to nearby new rows. The most common offset wins.
    voters = sample_of(then, _VOTERS)
    roughly = np.median(now, axis=0) - np.median(then, axis=0)
    near = tree.nearest(voters + roughly, _VOTERS)[1]
    steps = (now[near] - voters[:, np.newaxis]).reshape(-1, 2)
    bins = np.round(steps / _BIN_METRES) @ [2.0**26, 1]
    names, votes = np.unique(bins, return_counts=True)
    move = np.median(steps[bins == names[votes.argmax()]], axis=0)
    tolerance = min(0.05 * np.hypot(*move), NEAR_METRES) + METRES

    def landing(vector: Floats) -> tuple[Indices, Hashes]:
        metres, which = tree.closest(then + vector, within=tolerance)
        hits = np.flatnonzero(metres <= tolerance)
        hits = hits[np.argsort(metres[hits], kind="stable")]
        return old_at[hits], after.place_keys[new[new_at[which[hits]]]]

    # As a control, rotate the translation by 90° and count the places that match by chance.
    found = landing(move)
    controls = [move[::-1] * [1, -1]]
    # Rounded coordinates and city blocks lie on a grid, which the reverse translation fits too.
    controls += [-move] if 2 * len(found[0]) < len(then) else []
    by_chance = max(len(sets.distinct(landing(vector)[1])) for vector in controls)
    least = min(_LEAST_VOTES, max(3, len(then) // 2), max(len(before), len(after)))
    return found if len(sets.distinct(found[1])) >= least + 3 * by_chance else None


def short(before: Edition, after: Edition, old: Indices, new: Indices) -> tuple[Indices, Indices]:
    """Pair mutual nearest neighbours whose move is small relative to their size or spacing."""
    old_at, new_at = _placed(before, after, old, new)
    if not (len(old_at) and len(new_at)):
        return old_at[:0], new_at[:0]
    then, now = _planar(after, before.points(old[old_at]), after.points(new[new_at]))
    which = nearby.nearest(then, now)[1]
    is_mutual = nearby.nearest(now[which], then)[1] == np.arange(len(then))
    old_at = old_at[is_mutual]
    new_at = new_at[which[is_mutual]]
    old = old[old_at]
    new = new[new_at]
    places = before.places
    spacing = places.around(places.of_row[old], 1)[0][:, 0] if len(places) > 1 else np.inf
    is_close = _metres(before, after, old, new) <= spacing * before.alone(old) / _CLEARLY_NEARER
    is_close |= are_near(before, after, old, new)
    return old_at[is_close], new_at[is_close]
