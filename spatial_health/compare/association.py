"""How well one column of a batch predicts another. A faulty sort or join destroys this association.

association = 1 - mean distance between similar rows / mean distance between random rows

Rows are similar if their predictor values are equal or adjacent, or if they are nearest neighbours.
For numbers and times, distance is the difference in rank, which gives Chatterjee's correlation. For
other values it is 0 (equal) or 1 (different), which gives Cohen's kappa.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spatial_health.common import lazy_polars as pl
from spatial_health.common.samples import sample_rows
from spatial_health.compare.constants import (
    ALL_BUT_A_FEW,
    FEWEST_VALUES,
    LARGE,
    MAX_Z_SCORE,
    NEARLY_ALL,
)
from spatial_health.compare.forms import Values
from spatial_health.editions.edition import Edition
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices
from spatial_health.geo.ground import scale_at

LOCATION = "the location"
"""The name under which the rows' locations are treated as a column."""
_MOST_COLUMNS = 100
Pairs = tuple[Indices, Indices]


class Association(NamedTuple):
    strength: float
    """1 if the predictor determines the column, and about 0 if they are independent."""
    is_significant: bool
    pairs: int


class _Column:
    def __init__(self, values: Values, neighbours: Pairs | None = None) -> None:
        self.filled = values.filled
        numbers = np.fmax(values.numbers, values.times)
        self.is_ordered = not (neighbours or np.isnan(numbers[self.filled]).any())
        self._keys = pl.Series(numbers).rank().to_numpy() if self.is_ordered else values.hashes
        # Shuffle first, so that the order of the rows plays no part.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.filled))
        order = rows[np.argsort(self._keys[rows], kind="stable")]
        apart = self._distances(rows[:-1], rows[1:])
        self._by_chance = (apart.mean(), apart.std(), len(apart)) if apart.any() else None
        is_equal = self._keys[order[:-1]] == self._keys[order[1:]]
        # Whole numbers may be ids, and rows with adjacent ids are not similar.
        is_measured = self.is_ordered and not (values.numbers[self.filled] % 1 == 0).all()
        repeats = 2 * is_equal.sum() >= len(order)
        self.is_category = bool(repeats and not is_measured)
        is_similar = is_equal | (is_measured and not repeats)
        self.similar = neighbours or (order[:-1][is_similar], order[1:][is_similar])

    def _distances(self, one: Indices, other: Indices) -> Floats:
        both = self.filled[one] & self.filled[other]
        own, theirs = self._keys[one[both]], self._keys[other[both]]
        return np.asarray(np.abs(own - theirs) if self.is_ordered else own != theirs, float)

    def given(self, predictor: "_Column") -> Association | None:
        near = self._distances(*predictor.similar)
        if len(near) < FEWEST_VALUES / 2 or not self._by_chance:
            return None
        mean, deviation, count = self._by_chance
        error = deviation * np.sqrt(1 / len(near) + 1 / count)
        gain = float(mean - near.mean())
        return Association(max(0, gain / mean), gain > MAX_Z_SCORE * error, len(near))


class Columns:
    """A sample of an edition's columns and locations. Each column is read on first use."""

    def __init__(self, edition: Edition, names: Mapping[str, str]) -> None:
        """`names` maps each column's name in the batch to its name in this edition."""
        self._edition = edition
        self._rows = sample_rows(len(edition))
        self._own_names = dict([*names.items()][:_MOST_COLUMNS])
        self._read = dict[str, _Column]()
        has_places = int(edition.placed[self._rows].sum()) >= FEWEST_VALUES
        self.names = dict.fromkeys([*self._own_names, *([LOCATION] if has_places else [])]).keys()

    def __getitem__(self, name: str) -> _Column:
        if name not in self._read:
            is_column = name in self._own_names
            self._read[name] = self._values(name) if is_column else self._locations()
        return self._read[name]

    def _values(self, name: str) -> _Column:
        return _Column(Values(self._edition.values(self._own_names[name], self._rows)))

    def _locations(self) -> _Column:
        edition, rows = self._edition, self._rows
        at = np.flatnonzero(edition.placed[rows])
        points = edition.points(rows[at]) * scale_at(edition.frame, edition.points(rows[at[:1]]))
        first, second = nearby.Tree(points).nearest(points, 2)[1].T
        nearest = at[np.where(first == np.arange(len(at)), second, first)]
        keys = pa.array(edition.place_keys[rows], mask=~edition.placed[rows])
        return _Column(Values(keys), (at, nearest))


def of_column(
    name: str, now: Columns, earlier: Sequence[Columns]
) -> tuple[str, Association, bool] | None:
    """Return (the column's best predictor, their association in `now`, whether it was lost).

    The predictor is chosen on the earlier batches, since damage hides it in the new one.
    """
    if name not in now.names:
        return None
    predictor, usual = _best_predictor(name, earlier or [now], [n for n in now.names if n != name])
    if not (predictor and (own := now[name].given(now[predictor]))):
        return None
    # A weaker association is only drift, unless it has vanished or was nearly exact before. For a
    # continuous column (humidity by hour), vanishing counts only if the association was strong.
    is_gone = not own.is_significant and own.strength < usual / 2
    is_gone &= now[name].is_category or usual > NEARLY_ALL
    return predictor, own, is_gone or (usual > ALL_BUT_A_FEW and own.strength < NEARLY_ALL)


def _best_predictor(
    name: str, batches: Sequence[Columns], among: Collection[str]
) -> tuple[str, float]:
    """The column with the highest minimum association over these batches, and that minimum."""
    found = "", LARGE
    for other in among:
        weakest = 1.0
        for columns in batches:
            own = columns.names >= {name, other} and columns[name].given(columns[other])
            if (
                weakest := min(weakest, own.strength if own and own.is_significant else 0)
            ) <= found[1]:
                break
        else:
            found = other, weakest
    return found


def intraclass_correlation(batches: Sequence[Any]) -> float:
    """How much likelier two rows are to share a value if they are in the same batch, from 0 to 1.

    It is high for a column such as the hour of the day, whose common values differ by batch.
    """
    counts = [np.unique(own, return_counts=True)[1] for own in batches if len(own) > 1]
    if len(counts) < 2:
        return 0
    pooled = np.unique(np.concatenate([own for own in batches if len(own) > 1]), return_counts=True)
    equal, sizes = np.array([((own**2).sum(), own.sum()) for own in counts], dtype=float).T
    within = np.median((equal - sizes) / (sizes**2 - sizes))
    across = ((pooled[1] ** 2).sum() - equal.sum()) / (sizes.sum() ** 2 - (sizes**2).sum())
    return float(max(0, within - across) / (1 - across)) if across < 1 else 0
