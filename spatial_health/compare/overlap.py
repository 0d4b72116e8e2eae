"""How many rows two editions have in common. That tells a snapshot from a feed, and a renamed file
from another part of the dataset."""

from dataclasses import dataclass

import numpy as np

from spatial_health.common import lazy_polars as pl
from spatial_health.common.samples import LARGE_SAMPLE, sample_rows
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import NEARLY_ALL, UNLIKE
from spatial_health.editions.values import is_row_number
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.measures import meaning
from spatial_health.measures.columns import filled


@dataclass(frozen=True)
class Overlap:
    """Shares of the smaller edition's rows."""

    same_places: float
    """The rows that the other edition clearly has too, by a key, by most of their values or by their
    shape, and those that only lie at the same place. A feed may repeat its places."""
    look_alike: float
    """The rows that it clearly has too, and those that are only alike: the cells of a grid, or rows
    with nothing but a number."""
    unedited: float
    """Those of `look_alike` in which no value differs. A feed has these only if it resends rows."""
    revised: float
    """Those of `look_alike` in which much differs, as between two days' trips of one timetable."""

    @classmethod
    def of(cls, changes: Changes) -> "Overlap":
        """Of the pairs that differ, a sample is enough."""
        before, after = changes.before, changes.after
        at = sample_rows(len(changes.old), LARGE_SAMPLE)
        old, new = changes.old[at], changes.new[at]
        stayed = ~changes.moved[at]
        edited = changes.edited[at]
        moved = changes.metres[at] != 0
        has_size = before["size", old] > 0
        # Among several rows at one place, a pair is arbitrary.
        is_alone = moved | (before.alone(old) & after.alone(new))
        by_key, agreeing, differing = _agreement(changes, at)
        kept_shape = has_size & ~changes.reshaped[at] & moved
        at_place = stayed & is_alone & after.has_geometry
        # Another place weighs as much as another key. At one place, a key may be the place's name.
        is_likely = agreeing > differing + moved * np.log(max(len(after), 1))
        same = (by_key & ~at_place) | (is_likely & is_alone) | (stayed & ~edited)
        # All tiles of a survey have one footprint.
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
    """For each of them: whether it agrees in a unique column, and the weights of the columns in which
    it agrees and differs.

    A column's weight is -log(the chance that two rows agree in it), as in record linkage. So a
    column with one value, such as the date of the load, has none.
    """
    after = changes.after
    none = np.zeros(len(changes.old), dtype=bool)
    by_key = none[pairs]
    agreeing, differing = np.zeros((2, len(pairs)))
    for name, column in changes.pairs_of.items() if len(changes.old) else ():
        hashes = meaning.of(column.new(sample_rows(len(after), LARGE_SAMPLE))).hashes
        distinct = len(counts := np.unique(hashes[hashes > 0], return_counts=True)[1])
        # Whole numbers up to a few times the row count recur by chance, as row numbers do.
        if distinct < 2 or is_row_number(after, name, spacing=UNLIKE):
            continue
        weight = -np.log(((counts / counts.sum()) ** 2).sum())
        has_value = filled(column.new(changes.new[pairs]))
        differs = changes.columns.get(name, none)[pairs]
        agreeing += weight * (has_value & ~differs)
        differing += weight * (has_value & differs)
        if distinct >= NEARLY_ALL * len(hashes):
            by_key = by_key | (has_value & ~differs)
    return by_key, agreeing, differing
