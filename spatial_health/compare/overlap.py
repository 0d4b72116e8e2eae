"""How many rows two editions have in common. That tells a snapshot from a feed, and a renamed file
from another part of the dataset."""

from dataclasses import dataclass

import numpy as np

from spatial_health.common import grouping
from spatial_health.compare.changes import Changes
from spatial_health.compare.edition import Edition
from spatial_health.geo.arrays import Mask

_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Overlap:
    """Shares of the smaller edition's rows."""

    same_rows: float
    """The other edition clearly has them too: by a key, by most of their values or by their shape."""
    same_places: float
    """Those, and the ones that only lie at the same place. A feed may repeat its places."""
    same_ids: float
    """Those paired by `id_column`, though it may be a row number that starts anew in each batch."""

    @classmethod
    def of(cls, changes: Changes) -> "Overlap":
        before, after = changes.before, changes.after
        unmoved = changes.metres == 0
        # Among several rows at one place, a pair is arbitrary.
        is_alone = ~unmoved | (before.alone(changes.old) & after.alone(changes.new))
        by_key, mostly = _agreement(changes)
        same = by_key | (mostly & is_alone) | (~changes.moved & ~changes.edited)
        same |= (before["size"][changes.old] > 0) & ~changes.reshaped & ~unmoved
        at_place = ~changes.moved & is_alone & after.profile.has_geometry
        identical, rows = changes.paired - len(changes.old), max(min(len(before), len(after)), 1)
        masks = same, same | at_place, changes.by_id
        return cls(*(float((identical + mask.sum()) / rows) for mask in masks))


def _agreement(changes: Changes) -> tuple[Mask, Mask]:
    """The pairs that agree in a unique column, and those that agree in most columns.

    A column with one value, such as the date of the load, describes the batch and not the row.
    """
    after, none = changes.after, np.zeros(len(changes.old), dtype=bool)
    by_key, votes = none, np.zeros(len(changes.old), dtype=int)
    for name in changes.shared_columns.values():
        hashes = after.hashes(name)
        distinct = len(grouping.distinct(hashes[hashes > 0]))
        if distinct < 2 or _is_row_number(after, name):
            continue
        filled, differs = hashes[changes.new] > 0, changes.columns.get(name, none)
        votes += filled * np.where(differs, -1, 1)
        if distinct >= _NEARLY_ALL * len(after):
            by_key = by_key | (filled & ~differs)
    return by_key, votes > 0


def _is_row_number(edition: Edition, column: str) -> bool:
    from spatial_health.measures.meaning import NUMBER

    numbers = edition.values(column, slice(1000)).of_kind(NUMBER)
    return bool(((numbers % 1 == 0) & (numbers >= 0) & (numbers <= edition.profile.rows)).all())
