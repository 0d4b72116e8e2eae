"""Pairs each row of an edition with what it has become: by a key, then by shape, values and place."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import shapely

from spatial_health.common import hashing
from spatial_health.editions.edition import Edition
from spatial_health.editions.values import ColumnPair, identical
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Indices, Mask, Points
from spatial_health.geo.ground import centres, scale_at
from spatial_health.measures import meaning

_SAMPLE = 2000
_NEARLY_ALL = 0.9
_NEAR_METRES = 5.0
Sides = tuple[pl.Series, pl.Series]
"""Something of each earlier row, and of each later one."""


class Pairing:
    """`partners` has, for each later row, the index of the earlier one, or -1.

    Hashes only propose pairs. Whether two rows are the same is decided on their values.
    """

    def __init__(self, old: Edition, new: Edition, columns: Mapping[str, ColumnPair]) -> None:
        self._old, self._new, self._columns = old, new, columns
        self.partners = np.full(len(new), -1)
        self.key: str | None = None

    @property
    def pairs(self) -> tuple[Indices, Indices]:
        new = np.flatnonzero(self.partners >= 0)
        return self.partners[new], new

    @property
    def left(self) -> tuple[Indices, Indices]:
        """The earlier and the later rows that have no partner."""
        is_left = np.ones(len(self._old), dtype=bool)
        is_left[self.partners[self.partners >= 0]] = False
        return np.flatnonzero(is_left), np.flatnonzero(self.partners < 0)

    def by_key(self, stated: str | None) -> None:
        self.key = stated or self._found_key()
        if self.key:
            ids = self._ids(self.key)
            if any(side.is_duplicated().any() for side in ids):
                self._pair(ids, self._shapes, self._values)
                self._pair(ids, self._shapes)
            self._pair(ids)

    def by_shape(self) -> None:
        """For the rows whose geometry has the same bytes."""
        if self._new.description.has_geometry and all(map(len, self.left)):
            self._pair(self._shapes, unique=True)
            if len(_joined([self._shapes], *self.left)[0]):
                self._pair(self._shapes, self._values)
                self._pair(self._shapes)

    def by_values_and_place(self) -> None:
        """Where most keys have lasted, a row with another key and another shape is another row."""
        keys_lasted = self.key and 2 * len(self.pairs[0]) > min(len(self._old), len(self._new))
        if keys_lasted or not all(map(len, self.left)):
            return
        if self._lasting_columns:
            self._pair(self._values, unique=self._new.description.has_geometry)
        if self._new.description.has_geometry:
            self._by_nearness()

    def _pair(self, *keys: Sides, unique: bool = False) -> None:
        """With `unique`, by one key that no other row of either edition has."""
        old, new = self.left
        if unique:
            ((then, now),) = keys
            old, new = old[then.is_unique().to_numpy()[old]], new[now.is_unique().to_numpy()[new]]
        old, new = _joined(keys, old, new)
        self.partners[new] = old

    def _ids(self, name: str) -> Sides:
        own = self._columns[name]
        if pa.types.is_integer(own.old.type) and own.old.type == own.new.type:
            return pl.Series(own.old), pl.Series(own.new)
        return pl.Series(meaning.as_ids(own.old)), pl.Series(meaning.as_ids(own.new))

    @cached_property
    def _shapes(self) -> Sides:
        return pl.Series(self._old.shapes).hash(), pl.Series(self._new.shapes).hash()

    @cached_property
    def _lasting_columns(self) -> list[tuple[Any, Any]]:
        """The hashes of all but the key, row numbers, and those that each export makes anew."""
        found = []
        for name, own in self._columns.items():
            if name != self.key and not _is_row_number(own.new):
                old, new = meaning.of(own.old).hashes, meaning.of(own.new).hashes
                if np.isin(new[_sample(len(new))], old).mean() > 1 - _NEARLY_ALL:
                    found.append((old, new))
        return found

    @cached_property
    def _values(self) -> Sides:
        old, new = (np.zeros(len(side), np.uint64) for side in (self._old, self._new))
        for then, now in self._lasting_columns:
            old, new = hashing.mixed(old + then), hashing.mixed(new + now)
        return pl.Series(old), pl.Series(new)

    def _found_key(self) -> str | None:
        """The unique column that pairs the most rows which also agree in place or in values."""
        supports = {name: self._support(name) for name in self._columns}
        best = max(supports, key=supports.__getitem__, default=None)
        return best if best and supports[best] else None

    def _support(self, name: str) -> float:
        own = self._columns[name]
        if not all(pa.types.is_integer(c.type) or hashing.is_text(c) for c in (own.old, own.new)):
            return 0
        if not _is_unique(pl.Series(own.new[:_SAMPLE])) or not all(
            map(_is_unique, ids := self._ids(name))
        ):
            return 0
        old, new = _joined([ids], *self.left)
        if not len(new) or (_is_row_number(own.new) and self._renumbered(name)):
            return 0
        some = _sample(len(new))
        share = float(self._agree(old[some], new[some], but_for=name).mean())
        return share * len(new) if share > 0.5 else 0

    def _renumbered(self, name: str) -> bool:
        """Whether a row with the same shape, or else the same other values, has another number."""
        for key in (self._shapes, self._values):
            trial = Pairing(self._old, self._new, self._columns)
            trial._pair(key, unique=True)
            if not self._columns[name].same(*trial.pairs).all():
                return True
            if 2 * len(trial.pairs[0]) > len(self._new):
                break
        return False

    def _agree(self, old: Indices, new: Indices, but_for: str) -> Mask:
        """Which pairs have the same shape, or the same values in most columns that vary."""
        votes = np.zeros(len(new), dtype=int)
        for name, own in self._columns.items():
            varies = len(np.unique(meaning.of(own.new.take(new)).hashes)) > 1
            if name != but_for and varies and not _is_row_number(own.new):
                votes += np.where(own.same(old, new), 1, -1)
        found: Mask = votes > 0
        if self._new.description.has_geometry:
            found |= identical(self._old.shapes.take(old), self._new.shapes.take(new))
            at = np.flatnonzero(~found)
            (then, reach), (now, _) = self._places(old[at], new[at])
            found[at] = np.hypot(*(then - now).T) <= reach
        return found

    def _places(self, old: Indices, new: Indices) -> list[tuple[Any, Any]]:
        """For both, each row's centre and how far it may move and still be itself, in about metres."""
        frame = self._new.description.frame
        shapes = self._old.geometries(old, frame), self._new.geometries(new, frame)
        known = (points := centres(shapes[1]))[np.isfinite(points).all(axis=1)]
        scale = scale_at(frame, np.median(known, axis=0)[None]) if len(known) else np.ones(2)

        def reach(some: Any) -> Any:
            sides = np.diff(shapely.bounds(some).reshape(-1, 2, 2), axis=1)[:, 0] * scale
            return np.fmax(np.hypot(*sides.T) / 4, _NEAR_METRES)

        return [(centres(some) * scale, reach(some)) for some in shapes]

    def _by_nearness(self) -> None:
        """Pair rows by places that are each other's nearest, and near."""
        rows = self.left
        (then, reach), (now, _) = self._places(*rows)
        (old_spots, old_at), (new_spots, new_at) = _spots(then), _spots(now)
        if not (len(old_spots) and len(new_spots)):
            return
        metres, nearest = nearby.nearest(old_spots, new_spots)
        mutual = nearby.nearest(new_spots[nearest], old_spots)[1] == np.arange(len(old_spots))
        is_near = (old_at >= 0) & mutual[old_at] & (metres[old_at] <= reach)
        old, new = np.full(len(self._old), -1), np.full(len(self._new), -2)
        old[rows[0][is_near]], new[rows[1][new_at >= 0]] = (
            nearest[old_at[is_near]],
            new_at[new_at >= 0],
        )
        self._pair((pl.Series(old), pl.Series(new)), self._values)  # of several at one place
        self._pair((pl.Series(old), pl.Series(new)))


def _spots(points: Points) -> tuple[Points, Indices]:
    """The distinct places, and for each point its index among them, or -1."""
    placed, at = np.isfinite(points).all(axis=1), np.full(len(points), -1)
    spots, at[placed] = np.unique(points[placed] @ [1, 1j], return_inverse=True)
    return np.column_stack([spots.real, spots.imag]), at


def _joined(keys: Sequence[Sides], old: Indices, new: Indices) -> tuple[Indices, Indices]:
    """The rows that are equal in all `keys`. Of several, the first goes with the first, and so on."""
    names = [str(number) for number in range(len(keys))]
    sides = [
        pl.DataFrame({name: key[n].gather(rows) for name, key in zip(names, keys, strict=True)})
        .with_columns(row=pl.Series(rows))
        .drop_nulls()
        for n, rows in enumerate((old, new))
    ]
    if any(side.n_unique(names) < len(side) for side in sides):
        sides = [side.with_columns(turn=pl.col("row").cum_count().over(names)) for side in sides]
        names.append("turn")
    pairs = sides[0].join(sides[1], on=names, suffix="_new", maintain_order="right")
    return pairs["row"].to_numpy(), pairs["row_new"].to_numpy()


def _sample(rows: int) -> Indices:
    return nearby.thinned(np.arange(rows), _SAMPLE)


def _is_unique(ids: pl.Series) -> bool:
    return ids.drop_nulls().n_unique() >= _NEARLY_ALL * len(ids)


def _is_row_number(column: Any) -> bool:
    numbers = meaning.of(column.take(_sample(len(column)))).numbers
    is_small = ((numbers >= 0) & (numbers <= len(column))).all() and not (numbers % 1).any()
    return bool(is_small and len(np.unique(numbers)) == len(numbers))
