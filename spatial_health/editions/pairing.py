"""Matches the rows of two editions that differ, by key, values and location."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import arrow, hashing, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.samples import sample_of, sample_rows
from spatial_health.editions import moves, window
from spatial_health.editions.edition import Edition
from spatial_health.editions.joins import Sides, as_ids, joined, unpaired
from spatial_health.editions.values import ColumnPair, Reader, is_row_number
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning

_SOME, _NEARLY_ALL = 0.2, 0.9
_MOST_TRIED = 5
_AXES = np.array([3, 1], np.uint64)
Key = Callable[[Indices, Indices], Sides]
"""A join key: maps (earlier row indices, later row indices) to the values to join on."""


class Pairing:
    """Matches rows in stages. `partners` maps each later row to its earlier row's index, or -1.

    The hashes here only propose pairs. Whether a pair changed is decided later, from its values.
    """

    def __init__(
        self, old: Edition, new: Edition, columns: Mapping[str, ColumnPair], partners: Indices
    ) -> None:
        self._old = old
        self._new = new
        self._columns = columns
        self.partners = partners
        self.key: str | None = None
        self._is_key_in_doubt = False
        self._keys_of_left: dict[Key, Sides] = {}
        """Maps each join key that was tried to its values for the rows in `left`."""
        self.left = np.flatnonzero(unpaired(partners, len(old))), np.flatnonzero(partners < 0)
        """The indices of the rows that may still be matched, as (earlier, later)."""
        self.expired = self.left[0][:0]
        """The indices of the earlier rows that lie before the later edition's rolling window."""

    @property
    def _has_unmatched(self) -> bool:
        return all(map(len, self.left))

    @property
    def _most_are_paired(self) -> bool:
        return 2 * (len(self._new) - len(self.left[1])) > min(len(self._old), len(self._new))

    def _forget_values(self) -> None:
        """Clear the cached value hashes, which must exclude the newly chosen key."""
        vars(self).pop("_stable_columns", None)
        self._keys_of_left.pop(self._values, None)

    def _accept(self, old: Indices, new: Indices) -> None:
        """Record pairs, given as indices into `left`."""
        self.partners[self.left[1][new]] = self.left[0][old]
        self._narrow(unpaired(old, len(self.left[0])), unpaired(new, len(self.left[1])))

    def _narrow(self, *stay: Mask) -> None:
        self.left = self.left[0][stay[0]], self.left[1][stay[1]]
        for key, (then, now) in self._keys_of_left.items():
            self._keys_of_left[key] = then.filter(stay[0]), now.filter(stay[1])

    def _of_left(self, key: Key) -> Sides:
        if key not in self._keys_of_left:
            then, now = key(*self.left)
            self._keys_of_left[key] = pl.Series(then), pl.Series(now)
        return self._keys_of_left[key]

    def _pair(self, *keys: Key) -> None:
        """Join the unmatched rows on `keys`."""
        if self._has_unmatched:
            self._accept(*joined([*map(self._of_left, keys)]))

    def by_ids(self, key: str, ids: tuple[Reader, Reader]) -> None:
        """Pair rows by the id column that the user named."""
        self.key = key

        def own(old: Indices, new: Indices) -> Sides:
            return as_ids(ids[0](old), ids[1](new))

        if any(side.drop_nulls().n_unique() < side.count() for side in self._of_left(own)):
            self._pair(own, self._places, self._values)
            self._pair(own, self._places)
        self._pair(own)

    def by_found_key(self) -> None:
        """Infer a key and pair by it: the near-unique column that gives the most agreeing pairs."""
        found = {name: own for name in self._columns if (own := self._pairs_by(name))}
        if found:
            self.key = max(found, key=lambda name: len(found[name][0]))
            self._forget_values()
            old, new, self._is_key_in_doubt = found[self.key]
            self._accept(old, new)

    def by_place(self, *, has_ids: bool) -> None:
        """Pair by location and values. If the key is reliable, only near-exact matches count."""
        # The bar is low because a live snapshot may replace most rows, yet keep the rest's keys.
        paired = len(self._new) - len(self.left[1])
        some_stay = paired > _SOME * min(len(self._old), len(self._new))
        keys_are_stable = self.key is not None and some_stay and not self._is_key_in_doubt
        if self._has_unmatched and self._new.has_geometry:
            self._pair(self._places, self._forms, self._values)
            self._pair(self._places, self._values)
            self._find_expired()
            if len(self.expired):  # a station's newest reading is no edit of its oldest one
                self._give_up(np.intersect1d(self.expired, self._old.stacked_rows))
            if not keys_are_stable:
                self._pair_by_most_values()
            if not (keys_are_stable and has_ids):
                self._give_up_entries_of_logs()
                self._pair(self._places, self._forms)
            if not keys_are_stable:
                self._pair(self._places)
                self._give_up(self.expired)
                self._pair_if_unique(self._sized_forms)
                self._pair(self._swapped_axes)
                self._pair_by_common_moves()
        elif self._has_unmatched:
            self._pair(self._values)
            self._find_expired()
        if self._has_unmatched and self._new.has_geometry and not keys_are_stable:
            if self._stable_columns:  # after geometry, since row numbers get reassigned
                self._pair_if_unique(self._values)
            self._accept(*moves.short(self._old, self._new, *self.left))

    def _pair_by_most_values(self) -> None:
        """Where several rows share a place, pair those that agree in most columns.

        The candidates are the rows that agree in one of the most varied columns.
        """
        if not (self._has_unmatched and self._of_left(self._places)[0].is_duplicated().any()):
            return
        columns, some = self._stable_columns, sample_of(self.left[0])
        distinct = [len(np.unique(meaning.of(own.old(some)).hashes)) for own in columns]
        for at in np.argsort(distinct)[::-1][:_MOST_TRIED]:
            values = self._values(*self.left, [columns[at]])
            old, new = joined([self._of_left(self._places), values])
            rows = self.left[0][old], self.left[1][new]
            agree = 2 * np.sum([own.same(*rows) for own in columns], axis=0) > len(columns)
            self._accept(old[agree], new[agree])

    def _give_up_entries_of_logs(self) -> None:
        """Where most rows of a place have stayed, a new row there is no edit of a lost one."""
        if self._has_unmatched and len(stacked := self._old.stacked_rows):
            places, which = np.unique(self._old.place_keys[stacked], return_inverse=True)
            is_left = np.isin(stacked, self.left[0])
            has_stayed = np.bincount(which, is_left) <= _SOME * np.bincount(which)
            has_gained = np.isin(places, self._of_left(self._places)[1].to_numpy())
            self._give_up(stacked[is_left & (has_stayed & has_gained)[which]])

    def _pair_by_common_moves(self) -> None:
        while self._has_unmatched and (found := moves.common(self._old, self._new, *self.left)):
            old, new = joined([(found[1], self._new.place_keys[self.left[1]])])
            self._accept(found[0][old], new)

    def _find_expired(self) -> None:
        rows = len(self._new)
        if rows - len(self.left[1]) > _SOME * rows:  # or else all times may have been shifted
            self.expired = window.expired(self._columns.values(), self.left[0], sample_rows(rows))

    def _give_up(self, old: Indices) -> None:
        """Leave these earlier rows unmatched."""
        if len(old):
            self._narrow(~np.isin(self.left[0], old), np.ones(len(self.left[1]), dtype=bool))

    def _pair_if_unique(self, key: Key) -> None:
        """Pair rows at any distance by a key that is unique in both editions."""
        old, new = joined([self._of_left(key)])
        if len(old):
            every = key(np.arange(len(self._old)), np.arange(len(self._new)))
            then, now = (pl.Series(side).is_unique().to_numpy() for side in every)
            is_unique = then[self.left[0][old]] & now[self.left[1][new]]
            self._accept(old[is_unique], new[is_unique])

    def _places(self, old: Indices, new: Indices) -> Sides:
        return self._old.place_keys[old], moves.snapped(self._old, self._new, old, new)

    def _forms(self, old: Indices, new: Indices) -> Sides:
        return self._old.form_keys(old), self._new.form_keys(new)

    def _sized_forms(self, old: Indices, new: Indices) -> Sides:
        then, now = self._forms(old, new)
        return pl.Series(pa.array(then, mask=self._old["size", old] == 0)), now

    def _swapped_axes(self, old: Indices, new: Indices) -> Sides:
        then = self._old.points(old)
        now = self._new.points(new)[:, ::-1].copy()
        return then.view(np.uint64) @ _AXES, now.view(np.uint64) @ _AXES

    def _values(self, old: Indices, new: Indices, only: Sequence[ColumnPair] = ()) -> Sides:
        then, now = np.zeros(len(old), np.uint64), np.zeros(len(new), np.uint64)
        for column in only or self._stable_columns:
            then = hashing.mixed(then + meaning.of(column.old(old)).hashes + np.uint64(1))
            now = hashing.mixed(now + meaning.of(column.new(new)).hashes + np.uint64(1))
        return then, now

    @cached
    def _stable_columns(self) -> list[ColumnPair]:
        """The columns to match on: not the key, a row number, or one changed in 90% of rows."""
        new = np.flatnonzero(self.partners >= 0) if self._most_are_paired else self.left[1]
        new = new[sample_rows(len(new))]

        def is_stable(own: ColumnPair) -> bool:
            if self._most_are_paired:
                found = own.same(self.partners[new], new)
            else:
                then = meaning.of(own.old()).hashes
                now = meaning.of(own.new(new)).hashes
                found = sets.among(now, then)
            return bool(found.mean() > 1 - _NEARLY_ALL)

        others = (own for name, own in self._columns.items() if name != self.key)
        return [own for own in others if not self._numbers_rows(own) and is_stable(own)]

    def _numbers_rows(self, column: ColumnPair) -> bool:
        return is_row_number(self._new, column.name)

    def _pairs_by(self, name: str) -> tuple[Indices, Indices, bool] | None:
        """Try `name` as a key: (old, new indices into `left`, any pair rejected), or None."""
        own = self._columns[name]
        left_old, left_new = self.left
        samples = own.old(sample_rows(len(self._old))), own.new(sample_rows(len(self._new)))
        if not all(pa.types.is_integer(c.type) or arrow.is_text(c) for c in samples):
            return None
        # Require uniqueness only in the earlier edition, or new duplicates would hide the key.
        if not (_is_unique(samples[0]) and _is_unique(own.old())):
            return None
        if self._numbers_rows(own) and self._is_renumbered(own):
            return None
        old, new = joined([as_ids(own.old(left_old), own.new(left_new))])
        some = sample_rows(len(new))
        identical = len(self._new) - len(left_new)
        share = (
            self._agree(left_old[old[some]], left_new[new[some]], name).mean() if len(new) else 0
        )
        if not 2 * (identical + share * len(new)) > identical + len(new):
            return None
        agree = self._agree(left_old[old], left_new[new], name)
        return old[agree], new[agree], not agree.all()

    def _is_renumbered(self, column: ColumnPair) -> bool:
        """Whether `column` differs in any pair of rows matched by place, or else by values."""
        for key in (self._places, self._values) if self._has_unmatched else ():
            then, now = (side.set(side.is_duplicated(), None) for side in self._of_left(key))
            old, new = joined([(then, now)])
            if not column.same(self.left[0][old], self.left[1][new]).all():
                return True
            if 2 * len(new) > len(self.left[1]):
                break
        return False

    def _agree(self, old: Indices, new: Indices, but_for: str) -> Mask:
        """A mask of the pairs that are close together, or equal in most of the other columns."""
        found = np.zeros(len(new), dtype=bool)
        if self._new.has_geometry:
            found = moves.are_near(self._old, self._new, old, new)
        at = np.flatnonzero(~found)
        some = sample_rows(len(self._new))
        votes = np.zeros(len(at), dtype=int)
        voters = 0
        for name, own in self._columns.items() if len(at) else ():
            varies = len(np.unique(meaning.of(own.new(some)).hashes)) > 1
            if name != but_for and varies and not self._numbers_rows(own):
                votes = votes + np.where(own.same(old[at], new[at]), 1, -1)
                voters = voters + 1
        key = self._columns[but_for]
        # With no other column to compare, a key is accepted unless the locations contradict it.
        stands = len(at) and not (voters or self._numbers_rows(key) or self._is_renumbered(key))
        found[at] = (votes > 0) | bool(stands)
        return found


def _is_unique(column: Any) -> bool:
    return pl.Series(column).drop_nulls().n_unique() >= _NEARLY_ALL * len(column)
