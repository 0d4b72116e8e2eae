"""Selects the changed rows that a report lists: gone, new, moved and edited."""

from dataclasses import dataclass

import numpy as np
import shapely

from spatial_health.compare.changes import Changes
from spatial_health.editions.edition import Edition
from spatial_health.editions.offenders import offenders_of
from spatial_health.geo.arrays import Indices, Objects, Points
from spatial_health.geo.crs import in_frame
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.rows import Offender
from spatial_health.model.scene import Change, ChangedRow
from spatial_health.outputs.drawing import Placing, rounded


@dataclass(frozen=True)
class ChangedRows:
    listed: list[ChangedRow]
    frame: Crs
    centres: Points
    origins: Points
    """Each row's earlier centre if it moved, or else NaN."""
    gone: Objects
    """The earlier shapes of the gone rows, which come first in `listed`."""

    @classmethod
    def of(cls, changes: Changes, most: int) -> "ChangedRows":
        """Up to `most` rows, split evenly among the kinds of change. The longest moves are kept."""
        before, after = changes.before, changes.after
        moved = np.flatnonzero(changes.moved)
        moved = moved[np.argsort(-np.nan_to_num(changes.metres[moved], nan=np.inf), kind="stable")]
        edited = np.flatnonzero(changes.edited & ~changes.moved)
        share = _share([*map(len, (changes.removed, changes.added, moved, edited))], most)
        gone, new, edited = (
            _spread(own, share) for own in (changes.removed, changes.added, edited)
        )
        moved = moved[:share]

        def of_pairs(change: Change, pairs: Indices) -> list[ChangedRow]:
            metres = np.nan_to_num(changes.metres[pairs]).round(2).tolist()
            return [
                row.model_copy(update={"metres": far, "columns": _columns(changes, pair)})
                for row, pair, far in zip(
                    _named(change, after, changes.new[pairs]), pairs, metres, strict=True
                )
            ]

        listed = [*_named("gone", before, gone), *_named("new", after, new)]
        listed += [*of_pairs("moved", moved), *of_pairs("edited", edited)]
        present = np.concatenate([new, changes.new[moved], changes.new[edited]])
        centres = np.concatenate([before.points(gone), after.points(present)])
        origins = np.full_like(centres, np.nan)
        left = np.flatnonzero(changes.metres[moved] > 0)
        origins[len(gone) + len(new) + left] = before.points(changes.old[moved[left]])
        return cls(listed, after.frame, centres, origins, before.geometries(gone, after.frame))

    def blamed(self, offence: Offence) -> Offender:
        """Attribute a gap to the removed row that left it, instead of to its neighbours."""
        row = offence.offender
        if row.reason != "gap" or not (offence.spot and in_frame(offence.crs, self.frame)):
            return row
        for number in np.flatnonzero(shapely.intersects_xy(self.gone, *offence.spot))[:1]:
            gone = self.listed[number]
            named = {"id": gone.id, "file": gone.file, "other_id": None}
            row = row.model_copy(update=named | {"reason": "a gap where this row was"})
        return row

    def numbers(self, change: Change) -> Indices:
        return np.flatnonzero([row.change == change for row in self.listed])


def _share(counts: list[int], most: int) -> int:
    """The quota per kind. What a rare kind leaves unused goes to the others."""
    for done, count in enumerate(sorted(counts)):
        if count > (share := most // (len(counts) - done)):
            return share
        most -= count
    return max(counts)


def _spread(rows: Indices, most: int) -> Indices:
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int))


def _named(change: Change, edition: Edition, rows: Indices) -> list[ChangedRow]:
    places = rounded(Placing(0).points(edition.frame, edition.points(rows)))
    named = offenders_of(edition, rows, change, as_earlier=change == "gone")
    return [
        ChangedRow(change=change, id=row.id, file=row.file, lon_lat=place)
        for row, place in zip(named, places, strict=True)
    ]


def _columns(changes: Changes, pair: int) -> tuple[str, ...]:
    return tuple(name for name, differs in changes.columns.items() if differs[pair])
