"""Pairs each row of an edition with what it has become: by id, then by values and place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spatial_health.common import grouping
from spatial_health.compare.edition import Edition, vectors
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Points
from spatial_health.geo.ground import scale_at

# A row that is this much nearer to a new one than to any neighbour has become that one.
_CLEARLY_NEARER = 10
_NEAR_METERS = 5.0
_VOTERS, _BIN_METERS, _LEAST_VOTES = 1000, 0.5, 8

_Key = tuple[Callable[[Any], Any], Callable[[Any], Any]]
"""For each edition, what gives the hashes of some rows. Few may be left to pair, among millions."""


def _of_arrays(then: Any, now: Any) -> _Key:
    return then.__getitem__, now.__getitem__


class Match:
    """`partners` has, for each earlier row, the index of the later one, or -1.
    `taken` marks those later rows.

    `values` are hashes of each edition's values, if they can be compared. `slack` is how many metres
    each earlier row may move, and still be at its place.
    """

    def __init__(
        self, before: Edition, after: Edition, values: tuple[Any, Any] | None, slack: Floats
    ) -> None:
        self.before, self.after, self.slack = before, after, slack
        self.partners = np.full(len(before), -1)
        self.taken = np.zeros(len(after), dtype=bool)
        own = [_of_arrays(*values)] if values else []
        if before.id_column and after.id_column:
            self._by_id(own)
        self.by_id = self.partners >= 0
        if not self._open:
            return
        places, shapes = self._snapped(), (before.shape_keys, after.shape_keys)
        self._pair(places, shapes, *own)
        self._pair(places, *own)
        # Where most ids have lasted, a row with another id and other values is another row.
        ids_lasted = 2 * np.count_nonzero(self.by_id) > min(len(before), len(after))
        by_geometry = after.profile.has_geometry and not ids_lasted
        if by_geometry:
            self._by_geometry(places, shapes)
        if own:  # after the geometry, since a row number may have passed to another row
            self._pair_if_unique(*own)
        if by_geometry:
            self._by_nearness()

    def _by_geometry(self, places: _Key, shapes: _Key) -> None:
        self._pair(places, shapes)
        self._pair(places)
        self._pair_if_unique(shapes, sized=True)
        x, y, swapped_x, swapped_y = (
            e[axis].view(np.uint64) for e in (self.before, self.after) for axis in "xy"
        )
        self._pair((lambda at: 3 * x[at] + y[at], lambda at: 3 * swapped_y[at] + swapped_x[at]))
        while self._by_common_move():
            pass

    @property
    def _open(self) -> bool:
        return not (self.taken.all() or (self.partners >= 0).all())

    def _left(self, *, placed: bool = False) -> tuple[Indices, Indices]:
        old, new = self.partners < 0, ~self.taken
        if placed:
            old, new = old & self.before.placed, new & self.after.placed
        return np.flatnonzero(old), np.flatnonzero(new)

    def _accept(self, old: Indices, new: Indices) -> None:
        self.partners[old], self.taken[new] = new, True

    def _pair(self, *keys: _Key, among: tuple[Indices, Indices] | None = None) -> None:
        """Rows that are equal in all these. Of several, the first goes with the first, and so on."""
        old, new = among or self._left()
        (order, known), (turns, wanted) = (
            grouping.in_order(sum(key[side](rows) for key in keys))
            for side, rows in enumerate((old, new))
        )
        self._pair_in_order(old[order], known, new[turns], wanted)

    def _pair_in_order(self, old: Indices, known: Any, new: Indices, wanted: Any) -> None:
        """Both sides' rows come with their keys, and in the order of those."""
        if not len(known):
            return
        at = np.searchsorted(known, wanted)
        if (wanted[1:] == wanted[:-1]).any():
            at += np.arange(len(new)) - np.searchsorted(wanted, wanted)
        found = (known.take(at, mode="clip") == wanted) & (at < len(known))
        self._accept(old[at[found]], new[found])

    def _pair_if_unique(self, key: _Key, *, sized: bool = False) -> None:
        """Pair rows at any distance, by a key that only one row of each edition has."""
        (old, new), (then, now) = self._left(), key
        old = old[self.before["size"][old] > 0] if sized else old
        theirs, ours = then(old), now(new)
        old, new = old[grouping.among(theirs, ours)], new[grouping.among(ours, theirs)]
        if len(old):
            every = slice(None)
            old, new = old[grouping.alone(then(every), old)], new[grouping.alone(now(every), new)]
            self._pair(key, among=(old, new))

    def _by_id(self, values: list[_Key]) -> None:
        before, after = self.before, self.after
        if not (before.repeats_id.any() or after.repeats_id.any()):
            self._pair_in_order(*before.by_id, *after.by_id)
            return
        # Rows that share an id are told apart by their place and values.
        then, now = before.id_keys, after.id_keys
        ids, places = _of_arrays(then, now), _of_arrays(before.place_keys, after.place_keys)
        for keys in ((ids, places, *values), (ids, places), (ids,)):
            old, new = self._left()
            self._pair(*keys, among=(old[then[old] > 0], new[now[new] > 0]))

    def _snapped(self) -> _Key:
        """The places. A later row takes the earlier one where only the last digits differ."""
        before, after, (old, new) = self.before, self.after, self._left(placed=True)
        keys = after.place_keys.copy()
        new = new[~grouping.among(keys[new], before.place_keys[old])]
        if len(old) and len(new):
            near = old[nearby.nearest(*self._planar(after.points(new), before.points(old)))[1]]
            close = self._metres(near, new) <= self.slack[near]
            keys[new[close]] = before.place_keys[near[close]]
        return _of_arrays(before.place_keys, keys)

    def _planar(self, *some: Points) -> list[Points]:
        """In about metres, which is enough to tell which is nearest."""
        scale = scale_at(self.after.frame, np.median(nearby.thinned(some[0], 1000), axis=0)[None])
        return [points * scale for points in some]

    def _metres(self, old: Indices, new: Indices) -> Floats:
        moves = vectors(self.after.frame, self.before.points(old), self.after.points(new))
        return np.asarray(np.hypot(*moves.T))

    def _by_common_move(self) -> bool:
        """Pair the remaining rows by the one shift that takes most of them onto a later row."""
        old, new = self._left(placed=True)
        if not (len(old) and len(new)):
            return False
        then, now = self._planar(self.before.points(old), self.after.points(new))
        tree, voters = nearby.tree_of(now), nearby.thinned(then, _VOTERS)
        roughly = np.median(now, axis=0) - np.median(then, axis=0)
        near = tree.query(voters + roughly, k=[*range(1, min(len(new), _VOTERS) + 1)])[1]
        moves = (now[near] - voters[:, np.newaxis]).reshape(-1, 2)
        bins = np.round(moves / _BIN_METERS) @ [2.0**26, 1]
        names, votes = np.unique(bins, return_counts=True)
        move = np.median(moves[bins == names[votes.argmax()]], axis=0)
        tolerance = min(0.05 * np.hypot(*move), _NEAR_METERS) + self.slack[old]

        def landing(vector: Floats) -> tuple[Indices, Indices]:
            metres, which = tree.query(then + vector, distance_upper_bound=tolerance.max())
            hits = np.flatnonzero(metres <= tolerance)
            hits = hits[np.argsort(metres[hits], kind="stable")]
            hits = hits[np.unique(which[hits], return_index=True)[1]]
            return old[hits], new[which[hits]]

        # As many rows land on another by chance as do for a move at right angles.
        found, by_chance = landing(move), len(landing(move[::-1] * [1, -1])[0])
        least = min(_LEAST_VOTES, max(3, len(old) // 2), max(len(self.before), len(self.after)))
        if len(found[0]) < least + 3 * by_chance:
            return False
        self._accept(*found)
        return True

    def _by_nearness(self) -> None:
        """A row that was redrawn stays within about its own size, or nearer than any neighbour."""
        before, (old, new) = self.before, self._left(placed=True)
        if not (len(old) and len(new)):
            return
        everywhere = before.points(before.placed)
        then, now, everywhere = self._planar(before.points(old), self.after.points(new), everywhere)
        which = nearby.nearest(then, now)[1]
        mutual = nearby.nearest(now[which], then)[1] == np.arange(len(old))
        old, new, then = old[mutual], new[which[mutual]], then[mutual]
        spacing = nearby.tree_of(everywhere).query(then, k=2)[0][:, 1]
        limit = np.maximum(
            before.reaches(old) / 2, np.maximum(spacing / _CLEARLY_NEARER, _NEAR_METERS)
        )
        close = self._metres(old, new) <= limit
        self._accept(old[close], new[close])
