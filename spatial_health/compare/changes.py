"""The changes between two editions, by their real values and vertices.

A reference and a baseline are compared alike. Verdicts, offenders, maps and `diff` all read this.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.names import compared_columns, find_column, same_columns
from spatial_health.common.parallel import by_rows
from spatial_health.common.samples import sample_rows
from spatial_health.compare import redivision
from spatial_health.compare.constants import MOST, TOLERANCE
from spatial_health.compare.shift import Shift, common_shift
from spatial_health.editions import moves, shapes
from spatial_health.editions.edition import Edition
from spatial_health.editions.facts import DIRECTIONS
from spatial_health.editions.pairing import Pairing, unpaired, with_the_same_bytes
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
    # Two samples have the same rows only if both were drawn by id, or both by place.
    by_place = one_crs and not (earlier.id_column or later.id_column)
    return bool((earlier.id_column and later.id_column) or by_place)


class Changes:
    """`partners` has, for each earlier row, the index of the later one, or -1. `removed` are
    indices in `before`, and `added` in `after`.

    Most pairs have the same bytes, and are only counted. `old` and `new` are the rows of the other
    pairs, and the masks here have one value for each of those.
    """

    def __init__(self, earlier: Edition, later: Edition, ignore: Collection[str] = ()) -> None:
        rate = min(earlier.rate, later.rate)
        frame = later.frame if later.frame.definition or not len(earlier) else earlier.frame
        self.before, self.after = before, after = [
            own.downsampled(rate).in_crs(frame if len(later) else earlier.frame)
            for own in (earlier, later)
        ]
        frames = earlier.frame, later.frame
        self.same_crs = in_frame(*frames) or NO_CRS in frames
        self._names = [compared_columns(own.attributes, ignore) for own in (before, after)]
        self.pairs_of = {
            now: ColumnPair(before, after, then, now)
            for then, now in same_columns(*self._names).items()
            if now
        }
        """By its later name, each column that is compared."""
        self.same_bytes = with_the_same_bytes(before, after)
        self.identical = ~unpaired(self.same_bytes, len(before)), self.same_bytes >= 0
        """Masks of the earlier and of the later rows that are in pairs with the same bytes."""
        pairing = Pairing(before, after, self.pairs_of, self.same_bytes.copy())
        self.ids = self._stated_ids()
        if self.ids and after.id_column:
            pairing.by_ids(after.id_column, self.ids)
        else:
            pairing.by_found_key()
        by_key = pairing.partners >= 0
        pairing.by_place(has_ids=bool(self.ids))
        self.key, (self.removed, self.added) = pairing.key, pairing.left
        self.new = np.flatnonzero((pairing.partners >= 0) & ~self.identical[1])
        self.old = pairing.partners[self.new].astype(np.intp)
        self.by_key = by_key[self.new] & bool(self.key)
        self.paired = len(after) - len(self.added)
        self._partners = pairing.partners
        self.renamed_columns = self._renamed_columns()
        """By its later name, the earlier one of each column that only its values show to be one."""

    def _stated_ids(self) -> tuple[Reader, Reader] | None:
        """Of the batch's `id_column`, if the earlier edition has it, whatever its own key was."""
        before, after = self.before, self.after
        if not after.id_column:
            return None
        then, now = partial(before.array, "id"), partial(after.array, "id")
        if (name := find_column(after.id_column, before.schema.names)) and name != before.id_column:
            return partial(before.values, name), now
        has_only_ids = before.id_column and not before.description.has_shapes
        return (then, now) if name or has_only_ids else None

    def _renamed_columns(self) -> dict[str, str]:
        """A new column is an earlier one under another name if most of its values are the same."""
        found: dict[str, str] = {}
        if not (self.columns_removed and self.columns_added and self.paired):
            return found
        old, new = (rows[sample_rows(self.paired)] for rows in self.all_pairs)
        for now in self.columns_added:
            hashes = meaning.of(self.after.values(now, new)).hashes
            # Two columns that each have one value would fit by chance.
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
        """The earlier row that is paired with each of these later ones, or -1."""
        return self._partners[new]

    @cached
    def all_pairs(self) -> tuple[Indices, Indices]:
        """Like `old` and `new`, with the identical ones."""
        new = np.flatnonzero(self._partners >= 0)
        return self._partners[new], new

    def fresh(self, pairs: Mask | bool) -> Mask:
        """A mask of the later rows that were added, or are in these pairs."""
        found: Mask = ~self.identical[1]
        found[self.new] = pairs
        return found

    def of_pairs(self, fact: str) -> tuple[Any, Any]:
        return self.before[fact, self.old], self.after[fact, self.new]

    @cached
    def differing(self) -> tuple[tuple[Edition, Indices], tuple[Edition, Indices]]:
        """Each edition, with its rows that are in no identical pair."""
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
        """Its geometry has another place or shape. Equal bytes are not parsed, nor unequal boxes."""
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
        """In metres. NaN where a row has lost or gained its place."""
        stayed = ~self.moved | (np.hypot(*self._steps.T) <= METRES)
        return np.where(stayed[:, np.newaxis], 0, self._steps)

    @cached
    def metres(self) -> Floats:
        return np.asarray(np.hypot(*self.vectors.T))

    @cached
    def turns(self) -> Floats:
        """By which share of a circle a line's direction has changed: 0.5 if it was reversed."""
        then, now = self.of_pairs("direction")
        turns = np.abs(now.astype(int) - then) / DIRECTIONS * ((then > 0) & (now > 0))
        return np.asarray(np.minimum(turns, 1 - turns))

    @cached
    def reshaped(self) -> Mask:
        """It has not just been shifted."""
        found = self.moved.copy()
        found[found] = self._differ_in_form(np.flatnonzero(found))
        return found

    def _differ_in_form(self, pairs: Indices) -> Mask:
        differ = partial(shapes.differ_in_form, self.before, self.after)
        found = _by_pairs(differ, self.old[pairs], self.new[pairs])
        return np.asarray(found | (self.turns[pairs] > TOLERANCE))

    @cached
    def columns(self) -> dict[str, Mask]:
        """By the name of each column that differs in any pair, in which it does."""
        key, found = self.after.id_column, {}
        for name, own in self.pairs_of.items() if len(self.old) else ():
            is_key = self.ids and name == key
            found[name] = self.renamed if is_key else ~_by_pairs(own.same, self.old, self.new)
        if self.ids and key and key not in found:
            found[key] = self.renamed
        return {name: differs for name, differs in found.items() if differs.any()}

    @cached
    def renamed(self) -> Mask:
        """Its `id_column` has another value."""
        found = ~self.by_key & bool(self.ids)
        if self.ids and found.any():
            then, now = self.ids[0](self.old[found]), self.ids[1](self.new[found])
            found[found] = ~identical(meaning.as_ids(then), meaning.as_ids(now))
        return found

    @cached
    def edited(self) -> Mask:
        """Its values differ."""
        return np.asarray(np.logical_or.reduce([self.renamed, *self.columns.values()]))

    @cached
    def table(self) -> "pl.LazyFrame":
        """One row for each that differs.

        | column | what it is |
        |---|---|
        | `old_row`, `new_row` | indices in the editions; null for an added or a removed row |
        | `kind` | one of `KINDS`. A moved row has another shape, and may have other values too |
        | `move` | ground metres between the centres of a moved row's boxes |
        | `columns` | the names of those whose values differ |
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
        count = self.after.in_all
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
        """The removed rows whose length or area no row there has taken over."""
        return self.removed[~self.redivided[0][self.removed]]

    @property
    def gained(self) -> Any:
        """The added rows that are no parts of earlier ones."""
        return self.added[~self.redivided[1][self.added]]

    @property
    def turnover(self) -> float:
        """The share of the rows that were replaced by others."""
        return min(len(self.lost), len(self.gained)) / min(len(self.before), len(self.after))


def _by_pairs(work: Callable[[Indices, Indices], Any], old: Indices, new: Indices) -> Any:
    return by_rows(lambda some: work(old[some], new[some]), len(old))
