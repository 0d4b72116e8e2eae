"""The changes between two editions, found by comparing their actual values and vertices.

The earlier edition is a reference or a baseline. Verdicts, offenders, maps and `diff` all use this.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from spatial_health.common import arrow
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.names import compared_columns, find_column, same_columns
from spatial_health.common.parallel import by_rows
from spatial_health.common.samples import sample_rows
from spatial_health.compare import redivision
from spatial_health.compare.constants import MOST, TOLERANCE
from spatial_health.compare.shift import Shift, common_shift
from spatial_health.editions import moves, shapes, window
from spatial_health.editions.edition import Edition
from spatial_health.editions.facts import DIRECTIONS
from spatial_health.editions.joins import unpaired, with_the_same_bytes
from spatial_health.editions.pairing import Pairing
from spatial_health.editions.tolerances import METRES
from spatial_health.editions.values import ColumnPair, Reader, identical
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.crs import in_frame
from spatial_health.measures import meaning
from spatial_health.model.places import NO_CRS
from spatial_health.model.report import RowChanges

KINDS = "added", "removed", "moved", "edited"


def can_be_paired(earlier: Edition, later: Edition) -> bool:
    both = earlier.description, later.description
    if any(own.has_geometry for own in both) and not all(own.frame.definition for own in both):
        return False
    if both[0].of_tiles != both[1].of_tiles:
        return False
    one_crs = in_frame(earlier.frame, later.frame)
    if not (one_crs or both[0].has_shapes or not earlier["size"].any()):
        return False
    if min(earlier.rate, later.rate) == 1:
        return True
    if earlier.rate < 1 and not both[0].has_shapes:
        return False
    # Two samples hold the same rows only if both were drawn by id, or both by location.
    by_place = one_crs and not (earlier.id_column or later.id_column)
    return bool((earlier.id_column and later.id_column) or by_place)


class Changes:
    """Pairs the rows of two editions, and describes how each pair differs.

    `removed` and `added` are the indices of the unpaired rows in `before` and in `after`. Most
    pairs are byte-identical, and are only counted. Each other pair is `old[i]` in `before` and
    `new[i]` in `after`. Per-pair arrays, such as the mask `moved`, are indexed by the same `i`.
    """

    def __init__(self, earlier: Edition, later: Edition, ignore: Collection[str] = ()) -> None:
        rate = min(earlier.rate, later.rate)
        frame = later.frame if later.frame.definition or not len(earlier) else earlier.frame
        views = [
            own.downsampled(rate).in_crs(frame if len(later) else earlier.frame)
            for own in (earlier, later)
        ]
        on_sphere = earlier.description.spherical or later.description.spherical
        self.before, self.after = before, after = [v.joined_up if on_sphere else v for v in views]
        frames = earlier.frame, later.frame
        self.same_crs = in_frame(*frames) or NO_CRS in frames
        self._names = [compared_columns(own.attributes, ignore) for own in (before, after)]
        self.pairs_of = {
            now: ColumnPair(before, after, then, now)
            for then, now in same_columns(*self._names).items()
            if now
        }
        """The compared columns, keyed by their name in the later edition."""
        self.same_bytes = with_the_same_bytes(before, after)
        self.identical = ~unpaired(self.same_bytes, len(before)), self.same_bytes >= 0
        """Masks of the rows in byte-identical pairs: (earlier edition, later edition)."""
        pairing = Pairing(before, after, self.pairs_of, self.same_bytes.copy())
        self.ids = self._stated_ids()
        if self.ids and after.id_column:
            pairing.by_ids(after.id_column, self.ids)
        else:
            pairing.by_found_key()
        by_key = pairing.partners >= 0
        pairing.by_place(has_ids=bool(self.ids))
        self.key, self.added, self.expired = pairing.key, pairing.left[1], pairing.expired
        self.removed = np.flatnonzero(unpaired(pairing.partners, len(before)))
        self.new = np.flatnonzero((pairing.partners >= 0) & ~self.identical[1])
        self.old = pairing.partners[self.new].astype(np.intp)
        self.by_key = by_key[self.new] & bool(self.key)
        self.paired = len(after) - len(self.added)
        self._partners = pairing.partners
        self.renamed_columns = self._renamed_columns()
        """Mapping from new name to old name, for the columns that were matched by their values."""

    def _stated_ids(self) -> tuple[Reader, Reader] | None:
        """Readers of the batch's `id_column` in (before, after). None unless both have it."""
        before, after = self.before, self.after
        if not after.id_column:
            return None
        then, now = partial(before.array, "id"), partial(after.array, "id")
        if (name := find_column(after.id_column, before.schema.names)) and name != before.id_column:
            return partial(before.values, name), now
        has_only_ids = before.id_column and not before.description.has_shapes
        return (then, now) if name or has_only_ids else None

    def _renamed_columns(self) -> dict[str, str]:
        """An added column is a renamed one if most of its values equal a removed column's."""
        found: dict[str, str] = {}
        if not (self.columns_removed and self.columns_added and self.paired):
            return found
        old, new = (rows[sample_rows(self.paired)] for rows in self.all_pairs)
        for now in self.columns_added:
            hashes = meaning.of(self.after.values(now, new)).hashes
            # Skip constant columns, which could match by chance.
            if len(np.unique(hashes[filled := hashes > 0])) > 1 and self.columns_removed:
                tried = (ColumnPair(self.before, self.after, n, now) for n in self.columns_removed)
                shares = [(own.same(old[filled], new[filled]).mean(), own) for own in tried]
                share, best = max(shares, key=lambda each: each[0])
                if share >= MOST:
                    found[now], self.pairs_of[now] = best.earlier_name, best
        return found

    @property
    def columns_removed(self) -> list[str]:
        shared = {own.earlier_name for own in self.pairs_of.values()}
        return [name for name in self._names[0] if name not in shared]

    @property
    def columns_added(self) -> list[str]:
        return [name for name in self._names[1] if name not in self.pairs_of]

    @property
    def exact(self) -> bool:
        return self.after.rate == 1

    def partners_of(self, new: Indices) -> Indices:
        """For each later row in `new`, the index of its earlier partner, or -1."""
        return self._partners[new]

    @cached
    def all_pairs(self) -> tuple[Indices, Indices]:
        """Like `old` and `new`, but including the byte-identical pairs."""
        new = np.flatnonzero(self._partners >= 0)
        return self._partners[new], new

    def fresh(self, pairs: Mask | bool) -> Mask:
        """A mask of the later rows that were added, or whose pair is selected by `pairs`."""
        found: Mask = ~self.identical[1]
        found[self.new] = pairs
        return found

    def of_pairs(self, fact: str) -> tuple[Any, Any]:
        return self.before[fact, self.old], self.after[fact, self.new]

    @cached
    def differing(self) -> tuple[tuple[Edition, Indices], tuple[Edition, Indices]]:
        """Each edition, with the indices of its rows that have no byte-identical partner."""
        then, now = (np.flatnonzero(~own) for own in self.identical)
        return (self.before, then), (self.after, now)

    @cached
    def _steps(self) -> Floats:
        found: Floats = _by_pairs(
            partial(moves.vectors, self.before, self.after), self.old, self.new
        )
        found[~(self.before.placed[self.old] | self.after.placed[self.new])] = 0
        return found

    @cached
    def moved(self) -> Mask:
        """Mask of the pairs whose geometry changed in position or shape.

        Geometries are parsed only if their bytes differ but their centre and vertex count agree.
        """
        before, after = self.before, self.after
        if not (before.has_geometry and after.has_geometry):
            return np.zeros(len(self.old), dtype=bool)
        found = ~(np.hypot(*self._steps.T) <= 2 * METRES) | np.not_equal(*self.of_pairs("vertices"))
        at = np.flatnonzero(~found & np.not_equal(*self.of_pairs("shape_key")))
        if before.description.has_shapes:
            found[at] = ~shapes.same_rows(before, after, self.old[at], self.new[at], self.same_crs)
        else:
            found[at] = self._differ_in_form(at)
        return np.asarray(found)

    @cached
    def vectors(self) -> Floats:
        """Each pair's (dx, dy) in metres. NaN where a row has lost or gained its location."""
        stayed = ~self.moved | (np.hypot(*self._steps.T) <= METRES)
        return np.where(stayed[:, np.newaxis], 0, self._steps)

    @cached
    def metres(self) -> Floats:
        return np.asarray(np.hypot(*self.vectors.T))

    @cached
    def turns(self) -> Floats:
        """Each line's change of direction, as a fraction of a full turn: 0.5 if it was reversed."""
        then, now = self.of_pairs("direction")
        turns = np.abs(now.astype(int) - then) / DIRECTIONS * ((then > 0) & (now > 0))
        return np.asarray(np.minimum(turns, 1 - turns))

    @cached
    def reshaped(self) -> Mask:
        """Mask of the pairs whose geometry changed by more than a translation."""
        found = self.moved.copy()
        found[found] = self._differ_in_form(np.flatnonzero(found))
        return found

    def _differ_in_form(self, pairs: Indices) -> Mask:
        differ = partial(shapes.differ_in_form, self.before, self.after)
        found = _by_pairs(differ, self.old[pairs], self.new[pairs])
        return np.asarray(found | (self.turns[pairs] > TOLERANCE))

    @cached
    def columns(self) -> dict[str, Mask]:
        """Mapping from each changed column's name to a mask of the pairs in which it differs."""
        key, found = self.after.id_column, {}
        for name, own in self.pairs_of.items() if len(self.old) else ():
            is_key = self.ids and name == key
            found[name] = self.renamed if is_key else ~_by_pairs(own.same, self.old, self.new)
        if self.ids and key and key not in found:
            found[key] = self.renamed
        return {name: differs for name, differs in found.items() if differs.any()}

    @cached
    def renamed(self) -> Mask:
        """Mask of the pairs whose id changed."""
        found = ~self.by_key & bool(self.ids)
        if self.ids and found.any():
            then, now = self.ids[0](self.old[found]), self.ids[1](self.new[found])
            found[found] = ~identical(meaning.as_ids(then), meaning.as_ids(now))
        # Rows pair up by normalised ids, but as text, "7.0" no longer joins with "7".
        key = self.pairs_of.get(self.after.id_column or "") if self.ids else None
        if key and all(arrow.is_text(read(self.new[:0])) for read in (key.old, key.new)):
            found |= ~_by_pairs(key.same, self.old, self.new)
        return found

    @cached
    def edited(self) -> Mask:
        """Mask of the pairs in which the id or any compared column changed."""
        return np.asarray(np.logical_or.reduce([self.renamed, *self.columns.values()]))

    @cached
    def table(self) -> "pl.LazyFrame":
        """The table of changes, with one row for each added, removed, moved or edited row.

        | column | what it is |
        |---|---|
        | `old_row`, `new_row` | indices in the editions; null for an added or a removed row |
        | `kind` | one of `KINDS`. A moved row has a changed geometry, and may be edited too |
        | `move` | ground metres between a moved row's old and new bounding box centres |
        | `columns` | the names of the columns whose values differ |
        """
        at = np.flatnonzero(self.moved | self.edited)
        moved = pl.Series(self.moved[at])
        listed = [pl.when(pl.Series(own[at])).then(pl.lit(n)) for n, own in self.columns.items()]
        changed = pl.LazyFrame({"old_row": self.old[at], "new_row": self.new[at]}).with_columns(
            kind=pl.when(moved).then(pl.lit("moved")).otherwise(pl.lit("edited")),
            move=pl.when(moved).then(pl.Series(self.metres[at], nan_to_null=True)),
            columns=pl.concat_list(*listed, pl.lit(None, pl.String)).list.drop_nulls(),
        )
        removed = pl.LazyFrame({"old_row": self.removed}).with_columns(kind=pl.lit("removed"))
        added = pl.LazyFrame({"new_row": self.added}).with_columns(kind=pl.lit("added"))
        return pl.concat([changed, removed, added], how="diagonal")

    @cached
    def counts(self) -> RowChanges:
        count = self.after.scaled_up
        listed = self.table.select(pl.col("kind").value_counts()).collect().unnest("kind")
        kinds = dict.fromkeys(KINDS, 0) | dict(listed.iter_rows())
        kinds = {kind: count(rows) for kind, rows in kinds.items()}
        present = sum(kinds.values()) - kinds["removed"]
        return RowChanges(
            **kinds,
            unchanged=max(0, self.after.description.all_rows - present),
            estimated=not self.exact,
            columns={name: count(differs.sum()) for name, differs in self.columns.items()},
        )

    @cached
    def shift(self) -> Shift | None:
        return common_shift(self)

    @cached
    def redivided(self) -> tuple[Mask, Mask]:
        """Masks of the earlier and of the later rows that were only split, merged or redrawn."""
        return redivision.find(self)

    @property
    def lost(self) -> Any:
        """Indices of the removed rows, except those that were only split, merged or redrawn."""
        return self.removed[~self.redivided[0][self.removed]]

    @cached
    def missing(self) -> Any:
        """Indices of the lost rows, except those that have expired from a rolling window."""
        return np.setdiff1d(self.lost, self.expired, assume_unique=True)

    @property
    def gained(self) -> Any:
        """Indices of the added rows, except those that come from a split, merge or redraw."""
        return self.added[~self.redivided[1][self.added]]

    @cached
    def period(self) -> window.Period | None:
        """The period that the added rows append, if the data is a log or a rolling window."""
        sample = sample_rows(len(self.before))
        columns = self.pairs_of.values() if len(self.added) else ()
        periods = (window.new_period(own, self.added, sample) for own in columns)
        return next(filter(None, periods), None)

    @property
    def turnover(self) -> float:
        """The share of the rows that were replaced by others, or that expired."""
        replaced = min(len(self.lost), len(self.gained))
        return max(replaced, len(self.expired)) / min(len(self.before), len(self.after))


def _by_pairs(work: Callable[[Indices, Indices], Any], old: Indices, new: Indices) -> Any:
    return by_rows(lambda some: work(old[some], new[some]), len(old))
