"""Compares two editions by their real values and vertices."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from spatial_health.common.names import LOADER_IDS, find_column, same_columns
from spatial_health.editions import shapes
from spatial_health.editions.edition import Edition
from spatial_health.editions.pairing import Pairing
from spatial_health.editions.values import ColumnPair, identical
from spatial_health.geo import geodesy, nearby
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.crs import in_frame
from spatial_health.geo.ground import centres, scale_at
from spatial_health.measures import meaning
from spatial_health.model.report import RowChanges

KINDS = ("added", "removed", "moved", "edited")
_AT_ONCE, _SAMPLE = 100_000, 1000
_MOST_EQUAL = 0.8
"""A new column is an earlier one under another name if this share of its values is the same."""


@dataclass(frozen=True)
class Comparison:
    old: Edition
    new: Edition
    key: str | None
    """The column by which rows were paired, as the later edition calls it."""
    columns: dict[str, str]
    """By its later name, the earlier name of each column that was compared."""
    renamed: dict[str, str]
    """Those of them that only their values showed to be one."""
    removed: list[str]
    added: list[str]
    """The columns that only one edition has."""
    changes: pl.DataFrame
    """One row for each that differs. Every count and list is a query on it.

    | column | what it is |
    |---|---|
    | `old_row`, `new_row` | indices in the editions; null for an added or a removed row |
    | `kind` | one of `KINDS`. A moved row has another shape, and may have other values too |
    | `move` | ground metres between the centres of a moved row's boxes |
    | `columns` | the names of those whose values differ |
    """

    @property
    def counts(self) -> RowChanges:
        kinds = dict.fromkeys(KINDS, 0) | dict(self.changes["kind"].value_counts().iter_rows())
        edits = self.changes["columns"].explode().drop_nulls().value_counts()
        by_column = dict(edits.iter_rows())
        return RowChanges(
            **kinds,
            unchanged=len(self.new) - self.changes["new_row"].count(),
            estimated=False,
            columns={name: by_column[name] for name in self.columns if name in by_column},
        )


def paired(old: Edition, new: Edition, id_column: str | None) -> Pairing:
    """By key and by identical shapes, for which no geometry has to be parsed."""
    pairs = _pairs_of(old, new, _namesakes(old, new, ()))
    pairing = Pairing(old, new, pairs)
    pairing.by_key(find_column(id_column, list(pairs)))
    pairing.by_shape()
    return pairing


def compare(
    old: Edition, new: Edition, *, id_column: str | None = None, ignore: Collection[str] = ()
) -> Comparison:
    pairing = paired(old, new, id_column)
    pairing.by_values_and_place()
    old_rows, new_rows = pairing.pairs
    renamed = _renamed(old, new, old_rows, new_rows, ignore)
    names = _namesakes(old, new, ignore) | renamed
    differs = {
        name: ~own.same(old_rows, new_rows) for name, own in _pairs_of(old, new, names).items()
    }
    moved, metres = _moves(old, new, old_rows, new_rows)
    at = np.flatnonzero(np.logical_or.reduce([moved, *differs.values()]))
    listed = [pl.when(pl.Series(own[at])).then(pl.lit(name)) for name, own in differs.items()]
    changed = pl.DataFrame(
        {"old_row": old_rows[at], "new_row": new_rows[at], "move": metres[at]}, nan_to_null=True
    ).with_columns(
        kind=pl.Series(np.where(moved[at], "moved", "edited"), dtype=pl.String),
        columns=pl.concat_list(*listed, pl.lit(None, pl.String)).list.drop_nulls(),
    )
    removed, added = (
        pl.DataFrame({side: rows}).with_columns(kind=pl.lit(kind))
        for side, kind, rows in zip(
            ("old_row", "new_row"), ("removed", "added"), pairing.left, strict=True
        )
    )
    changes = pl.concat([changed, removed, added], how="diagonal")
    gone = [name for name in _attributes(old, ignore) if name not in names.values()]
    come = [name for name in _attributes(new, ignore) if name not in names]
    return Comparison(old, new, pairing.key, names, renamed, gone, come, changes)


def _attributes(edition: Edition, ignore: Collection[str]) -> list[str]:
    left_out = {find_column(name, edition.attributes) for name in (*ignore, *LOADER_IDS)}
    return [name for name in edition.attributes if name not in left_out]


def _namesakes(old: Edition, new: Edition, ignore: Collection[str]) -> dict[str, str]:
    found = same_columns(_attributes(old, ignore), _attributes(new, ignore))
    return {now: then for then, now in found.items() if now}


def _pairs_of(old: Edition, new: Edition, names: dict[str, str]) -> dict[str, ColumnPair]:
    are_typed = not (old.description.untyped or new.description.untyped)
    return {
        now: ColumnPair(old.columns[then], new.columns[now], are_typed)
        for now, then in names.items()
    }


def _renamed(
    old: Edition, new: Edition, old_rows: Indices, new_rows: Indices, ignore: Collection[str]
) -> dict[str, str]:
    known, found = _namesakes(old, new, ignore), {}
    gone = [name for name in _attributes(old, ignore) if name not in known.values()]
    old_rows, new_rows = nearby.thinned(old_rows, _SAMPLE), nearby.thinned(new_rows, _SAMPLE)
    for now in (name for name in _attributes(new, ignore) if name not in known):
        hashes = meaning.of(new.columns[now].take(new_rows)).hashes
        # Two columns that each have one value would fit by chance.
        if len(np.unique(hashes[filled := hashes > 0])) > 1 and gone:
            shares = {
                then: _pairs_of(old, new, {now: then})[now]
                .same(old_rows[filled], new_rows[filled])
                .mean()
                for then in gone
            }
            if shares[best := max(shares, key=shares.__getitem__)] >= _MOST_EQUAL:
                found[now] = best
                gone.remove(best)
    return found


def _moves(old: Edition, new: Edition, old_rows: Indices, new_rows: Indices) -> tuple[Mask, Floats]:
    """Which pairs have another shape, and how far those have moved. Equal bytes are not parsed."""
    moved, metres = np.zeros(len(new_rows), dtype=bool), np.full(len(new_rows), np.nan)
    frame, then_in, now_in = new.description.frame, old.description.systems, new.description.systems
    one_crs = np.array([in_frame(then, now) for then in then_in for now in now_in], dtype=bool)
    systems = old.systems.to_numpy()[old_rows] * len(now_in) + new.systems.to_numpy()[new_rows]
    for start in range(0, len(new_rows), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        then_wkb, now_wkb = old.shapes.take(old_rows[some]), new.shapes.take(new_rows[some])
        same_bytes = identical(then_wkb, now_wkb)
        at = np.flatnonzero(~(same_bytes & one_crs[systems[some]]))
        rows = start + at
        then, now = old.geometries(old_rows[rows], frame), new.geometries(new_rows[rows], frame)
        nowhere = same_bytes[at] & np.isnan(centres(now)[:, 0])
        moved[rows] = ~(shapes.same(then, now, frame) | nowhere)
        steps = centres(now) - centres(then)
        if frame.definition and (period := geodesy.period_of(frame)):  # the short way round
            steps[:, 0] -= period * np.round(steps[:, 0] / period)
        metres[rows] = np.where(
            moved[rows], np.hypot(*(steps * scale_at(frame, centres(then))).T), np.nan
        )
    return moved, metres
