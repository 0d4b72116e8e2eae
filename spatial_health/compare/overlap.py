"""How many rows two editions have in common. That tells a snapshot from a feed, and a renamed file
from another part of the dataset."""

from dataclasses import dataclass

import numpy as np

from spatial_health.common import lazy_polars as pl
from spatial_health.common.samples import LARGE_SAMPLE, sample_rows
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import DISTINCT_FACTOR, NEARLY_ALL
from spatial_health.editions.values import is_row_number
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.measures import meaning
from spatial_health.measures.columns import filled


@dataclass(frozen=True)
class Overlap:
    """Each field is a share of the smaller edition's row count."""

    same_places: float
    """Clear matches (by a key, by most values or by shape), plus rows that only share a location.
    The latter prove little, since a feed may repeat its locations."""
    look_alike: float
    """Clear matches, plus rows that merely look alike, such as the cells of a grid or rows that
    have only a serial number."""
    unedited: float
    """The `look_alike` rows in which no value differs. A feed has these only if it resends rows."""
    revised: float
    """The `look_alike` rows in which many values differ, as between two days of one timetable."""

    @classmethod
    def of(cls, changes: Changes) -> "Overlap":
        """Count the identical pairs exactly, and estimate the rest from a sample."""
        before, after = changes.before, changes.after
        at = sample_rows(len(changes.old), LARGE_SAMPLE)
        old, new = changes.old[at], changes.new[at]
        stayed = ~changes.moved[at]
        edited = changes.edited[at]
        moved = changes.metres[at] != 0
        has_size = before["size", old] > 0
        # Where several rows share a location, their pairing is arbitrary.
        is_alone = moved | (before.alone(old) & after.alone(new))
        by_key, agreeing, differing = _agreement(changes, at)
        kept_shape = has_size & ~changes.reshaped[at] & moved
        at_place = stayed & is_alone & after.has_geometry
        # A move weighs as much as a different key. Without a move, a key may just name the place.
        is_likely = agreeing > differing + moved * np.log(max(len(after), 1))
        same = (by_key & ~at_place) | (is_likely & is_alone) | (stayed & ~edited)
        # A survey's tiles all have the same shape, so shape cannot identify a tile.
        if (kept_shape & ~same).any() and not after.description.of_tiles:
            forms = pl.Series(before.form_keys(np.arange(len(before))))
            same |= kept_shape & forms.is_unique().to_numpy()[old]
        if changes.shift:
            same |= np.isin(at, changes.shift.pairs) & ~has_size
        numbered = (changes.by_key[at] & bool(changes.ids)) | (bool(changes.pairs_of) & ~edited)
        alike = same | kept_shape | ((numbered | (stayed & has_size)) & (differing == 0))
        rows = max(min(len(before), len(after)), 1)
        weight = len(changes.old) / max(len(at), 1)
        identical = (changes.paired - len(changes.old)) / rows
        return cls(
            same_places=identical + float((same | at_place).sum()) * weight / rows,
            look_alike=identical + float(alike.sum()) * weight / rows,
            unedited=identical + float((alike & (differing == 0)).sum()) * weight / rows,
            revised=float((alike & (2 * differing > agreeing)).sum()) * weight / rows,
        )


def _agreement(changes: Changes, pairs: Indices) -> tuple[Mask, Floats, Floats]:
    """For each pair: (whether it agrees in a near-unique column, total weight of the agreeing
    columns, total weight of the differing columns).

    weight = -log(P(two random rows agree in the column)), as in record linkage. So a constant
    column, such as the load date, has weight 0.
    """
    after = changes.after
    none = np.zeros(len(changes.old), dtype=bool)
    by_key = none[pairs]
    agreeing, differing = np.zeros((2, len(pairs)))
    for name, column in changes.pairs_of.items() if len(changes.old) else ():
        hashes = meaning.of(column.new(sample_rows(len(after), LARGE_SAMPLE))).hashes
        distinct = len(counts := np.unique(hashes[hashes > 0], return_counts=True)[1])
        # Small integers such as row numbers recur by chance, so their agreement is no evidence.
        if distinct < 2 or is_row_number(after, name, spacing=DISTINCT_FACTOR):
            continue
        weight = -np.log(((counts / counts.sum()) ** 2).sum())
        has_value = filled(column.new(changes.new[pairs]))
        differs = changes.columns.get(name, none)[pairs]
        agreeing += weight * (has_value & ~differs)
        differing += weight * (has_value & differs)
        if distinct >= NEARLY_ALL * len(hashes):
            by_key = by_key | (has_value & ~differs)
    return by_key, agreeing, differing
