"""Matches the rows of a snapshot with those of an earlier edition: by id if it can, else by place."""

from functools import cached_property
from typing import Any

import numpy as np

from spatial_health.compare import shifts
from spatial_health.compare.matches import Matches, Shift, Side
from spatial_health.compare.points import located
from spatial_health.compare.shifts import SAME_METERS, Move
from spatial_health.geo import geodesy, nearby
from spatial_health.geo.arrays import Floats, Mask, Points
from spatial_health.geo.crs import same
from spatial_health.geo.plane import LocalPlane
from spatial_health.measures.samples import BY_ID, BY_PLACE, Sample
from spatial_health.measures.shared_facts import block_hashes
from spatial_health.measures.sizes import SIZES
from spatial_health.model.places import LARGEST_CENTRE, Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import RowChanges


class Editions:
    def __init__(self, batch: Profile, earlier: Profile, frame: Crs) -> None:
        self.batch, self.earlier, self.frame = batch, earlier, frame
        self.same_crs = bool(earlier.frame and same(earlier.frame, frame))
        self.exact = all(
            p[sample].rate == 1 for p in (batch, earlier) for sample in (BY_PLACE, BY_ID)
        )
        points = np.concatenate([self._located(batch, sample)[1] for sample in (BY_PLACE, BY_ID)])
        middle = np.median(points, axis=0) if len(points) else np.zeros(2)
        scale = LocalPlane(frame, (*middle, *middle)).scale
        self.scale = np.where(np.isfinite(scale), scale, 1.0)

    def _located(self, profile: Profile, sample: Any, rate: float = 1) -> tuple[Any, Points]:
        state: Sample = profile[sample]
        return located(profile, state.at_rate(min(rate, state.rate)), self.frame)

    def _side(self, profile: Profile, sample: Any, rate: float = 1) -> Side:
        entries, points = self._located(profile, sample, rate)
        return Side(entries, points * self.scale)

    def in_space(self, points: Points) -> Floats:
        space = nearby.in_space(self.frame, points / self.scale)
        return space[np.isfinite(space).all(axis=1)]

    def where(self, points: Points) -> str:
        space = self.in_space(points)
        return nearby.describe(space) if len(space) else "off the Earth"

    def _sampled(self, points: Points) -> Mask:
        return np.asarray(block_hashes(points / self.scale) < self._batch_rate * 2**32)

    @cached_property
    def _batch_rate(self) -> float:
        """A denser sample of the batch would have rows that only seem new."""
        rate = self.batch[BY_PLACE].rate
        return min(rate, self.earlier[BY_PLACE].rate) if self.same_crs else rate

    def spans(self, side: Side) -> Floats:
        """About how many metres across each of the earlier edition's features is."""
        sizes, frame = side.entries["size"].astype(float), self.earlier.frame
        plane = LocalPlane.of(self.earlier)
        if not (frame and plane and SIZES in self.earlier):
            return np.zeros(len(sizes))
        totals = self.earlier[SIZES]
        return np.asarray((np.sqrt(sizes) if totals.area else sizes) * plane.scale.mean())

    def _slack(self, side: Side) -> Floats:
        """The centre of a box moves a little when its feature is transformed."""
        return SAME_METERS + (0 if self.same_crs else 0.05) * self.spans(side)

    @cached_property
    def by_place(self) -> Matches:
        """Each row is taken to have become the nearest one."""
        before, after = (
            self._side(self.earlier, BY_PLACE),
            self._side(self.batch, BY_PLACE, self._batch_rate),
        )
        metres = np.zeros(len(before.points))
        moved = ~np.isin(before.points @ [1, 1j], after.points @ [1, 1j])
        metres[moved] = nearby.nearest(before.points[moved], after.points)[0]
        metres[metres <= self._slack(before)] = 0
        return Matches(before, after, self._sampled(before.points), metres)

    @cached_property
    def by_id(self) -> Matches | None:
        """None without ids, or if most of them were made anew."""
        samples = self.earlier[BY_ID], self.batch[BY_ID]
        if not all(sample.id_column for sample in samples):
            return None
        rate = min(sample.rate for sample in samples)
        before, after = (self._side(profile, BY_ID, rate) for profile in (self.earlier, self.batch))
        found = np.isin(before.entries["hash"], after.entries["hash"])
        if 2 * found.sum() <= min(len(before.points), len(after.points)):
            return None
        metres = np.where(
            found, np.linalg.norm(self.partners(before, after) - before.points, axis=1), np.inf
        )
        metres[metres <= self._slack(before)] = 0
        return Matches(before, after, np.ones(len(found), dtype=bool), metres)

    @staticmethod
    def partners(before: Side, after: Side) -> Points:
        """For each row, the nearest of those that have its id."""
        first, last = (
            np.searchsorted(after.entries["hash"], before.entries["hash"], side)
            for side in ("left", "right")
        )
        partners = after.points[np.minimum(first, len(after.points) - 1)]
        for i in np.flatnonzero(last - first > 1):
            twins = after.points[first[i] : last[i]]
            partners[i] = twins[np.linalg.norm(twins - before.points[i], axis=1).argmin()]
        return np.asarray(partners)

    @property
    def matches(self) -> Matches:
        return self.by_id or self.by_place

    @cached_property
    def places_kept(self) -> float:
        """The share of the earlier places at which there still is a row."""
        return self.by_place.share(self.by_place.metres == 0)

    def _box_move(self) -> Floats | None:
        """The move of the bounding box, if its opposite sides have moved alike."""
        if (boxes := geodesy.compare(self.batch, self.earlier)) is None:
            return None
        low, high = np.subtract(boxes.batch, boxes.reference).reshape(2, 2)
        start = np.reshape(boxes.reference, (2, 2)).mean(axis=0)
        if not np.abs([start, low, high]).max() < LARGEST_CENTRE:
            return None
        ends = nearby.converted(np.array([start, start + low, start + high]), boxes.crs, self.frame)
        low, high = (ends[1:] - ends[0]) * self.scale
        length = np.linalg.norm(low + high) / 2
        return (
            (low + high) / 2
            if length > SAME_METERS and np.linalg.norm(low - high) <= 0.2 * length
            else None
        )

    @cached_property
    def _move(self) -> tuple[Move, Side] | None:
        places = self.by_place
        before, after = places.before, places.after
        if (vector := self._box_move()) is not None:
            everything = np.ones(len(before.points), dtype=bool)
            share = shifts.follow(
                before.points, after.points, vector, self._sampled, everything
            ).share
            if self.places_kept < 0.5 or share > self.places_kept or not self.same_crs:
                return Move(vector, 1, everything), before
        if self.places_kept > 0.97:
            return None
        if ids := self.by_id:
            found = np.isfinite(ids.metres)
            side = Side(ids.before.entries[found], ids.before.points[found])
            partners = np.where(
                ids.metres[found, None] > 0, self.partners(side, ids.after), side.points
            )
            move = shifts.of_pairs(side.points, partners)
            return (move, side) if move else None

        def shape(side: Side) -> Floats:
            size = np.log(side.entries["size"].astype(float) + 1e-30) * self.same_crs
            return np.asarray(side.entries["vertices"] * 1000.0 + size)

        new = ~np.isin(after.points @ [1, 1j], before.points @ [1, 1j])
        shapes = shape(before), shape(after)
        move = shifts.by_vote(
            before.points,
            after.points,
            left=(places.metres > 0) & (places.followed | (not self.same_crs)),
            new=new,
            shapes=shapes,
            sampled=self._sampled,
        )
        near = places.followed & (places.metres < self.spans(before) / 4)
        if move is None and places.share(near) > 0.9:
            partners = after.points[nearby.nearest(before.points[near], after.points)[1]]
            before = Side(before.entries[near], before.points[near])
            move = shifts.on_average(before.points, partners)
        return (move, before) if move else None

    @property
    def shift_vector(self) -> Floats | None:
        return self._move[0].vector if self._move else None

    @cached_property
    def shift(self) -> Shift | None:
        """The move that at least a twentieth of the rows have made together."""
        if self._move is None:
            return None
        move, side = self._move
        points = side.points[move.rows]
        start = np.median(points if len(points) else np.zeros((1, 2)), axis=0)
        metres = geodesy.distance(
            self.frame, tuple(start / self.scale), tuple((start + move.vector) / self.scale)
        )
        compass = (
            "east",
            "north-east",
            "north",
            "north-west",
            "west",
            "south-west",
            "south",
            "south-east",
        )
        direction = compass[round(np.arctan2(*move.vector[::-1]) / (np.pi / 4)) % 8]
        return Shift(
            metres, direction, move.share, self.where(points) if move.share < 0.9 else None
        )

    @cached_property
    def regrouped(self) -> bool:
        """Whether rows were split, merged or redrawn, while their length or area stayed."""
        if not (self.same_crs and SIZES in self.batch and SIZES in self.earlier):
            return False
        now, then = (p[SIZES].area or p[SIZES].length for p in (self.batch, self.earlier))
        places = self.by_place
        sizes = places.before.entries["size"] * places.before.rows * places.followed
        redrawn = sizes[places.metres > 0].sum() / (sizes.sum() or 1)
        return bool(then and abs(now / then - 1) < min(0.02, redrawn / 4))

    def out_of_place(self, limit: float) -> Mask:
        """The rows of `matches` that are further than `limit`, and than half their own size."""
        return np.asarray(
            self.matches.metres > np.maximum(limit, self.spans(self.matches.before) / 2)
        )

    def _share_new(self) -> float:
        """Of the batch's rows, those whose id or else whose place the earlier edition lacks."""
        before, after = self.matches.before, self.matches.after
        keys = [
            side.entries["hash"] if self.by_id else side.points @ [1, 1j]
            for side in (after, before)
        ]
        return float(after.rows[~np.isin(keys[0], keys[1])].sum() / max(after.rows.sum(), 1))

    def tally(self, limit: float) -> RowChanges:
        """How many rows were added, removed, moved and left unchanged."""
        matches, earlier, rows = self.matches, self.earlier.rows, self.batch.rows
        unchanged = matches.share(matches.metres == 0)
        if self.by_id:
            kept = matches.share(np.isfinite(matches.metres))
        else:
            kept = min(
                1.0,
                matches.share(~self.out_of_place(limit))
                + (self.shift.share if self.shift and self.shift.metres > limit else 0),
            )
        kept_rows = min(round(kept * earlier), rows)
        unchanged_rows = min(round(unchanged * earlier), kept_rows)
        if not self.exact and (new := self._share_new()) < 1 - kept:
            # The side on which fewer rows changed gives the better estimate.
            moved_rows = kept_rows - unchanged_rows
            kept_rows = min(
                round(rows * (1 - new)) + (0 if self.by_id else moved_rows), rows, earlier
            )
            unchanged_rows = max(0, kept_rows - moved_rows)
        return RowChanges(
            added=rows - kept_rows,
            removed=earlier - kept_rows,
            moved=kept_rows - unchanged_rows,
            unchanged=unchanged_rows,
            estimated=not self.exact,
        )
