"""Finds *blocks*: spatial clusters of rows that changed in the same way. Ordinary edits form none.

A *place* is a distinct row centre, and is *marked* if it changed. The clustering resembles DBSCAN.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spatial_health.common import lazy_polars as pl
from spatial_health.common import sets
from spatial_health.common.caching import cached
from spatial_health.common.samples import sample_of
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.geo.ground import scale_at
from spatial_health.model.places import Crs

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_NEAREST, _CORE_FRACTION = 6, 0.8
"""A marked place is a *core* place if at least 80% of its 6 nearest neighbours changed likewise."""
_LINKED = 20
"""Two core places join one block if either is among this many neighbours of the other."""
_LARGE, _TIMES_MORE, _FEWEST_INSIDE = 50_000, 15, 3
_ALIKE = 0.1
"""Two displacements a and b are alike if |a - b| <= _ALIKE * |a|."""
_SHUFFLES, _SHUFFLED_PLACES, _UNLIKELY = 20, 100_000, 0.001


@dataclass(frozen=True)
class Block:
    rows: Indices
    """Row indices in the earlier edition."""
    places: int


def is_scattered(edition: "Edition", rows: Indices, fewest: float) -> bool:
    """Whether a sample of a large layer shows that these rows form no block.

    A core place has at most one unmarked near neighbour. Sampling the unmarked places can only make
    more places pass that test, so no block is missed.
    """
    if fewest < _NEAREST or len(edition) < 2 * _TIMES_MORE * len(rows) or len(edition) < _LARGE:
        return False
    keys = edition.place_keys
    # Sample at random, since every nth row of a grid may lie on a few lines.
    others = np.random.default_rng(0).integers(len(edition), size=_TIMES_MORE * len(rows))
    others = others[edition.placed[others]]
    both = np.concatenate([rows[edition.placed[rows]], others])
    first = pl.Series(keys[both]).arg_unique().to_numpy()
    is_marked = first < len(both) - len(others)
    points = edition.points(both[first])
    if len(points) <= _NEAREST:
        return False
    points *= _scale(edition.frame, points)
    near = nearby.Tree(points).nearest(points[is_marked], _NEAREST + 1)[1][:, 1:]
    return bool((is_marked[near].mean(axis=1) >= _CORE_FRACTION).sum() < _FEWEST_INSIDE)


def _neighbours(fewest: float) -> int:
    """How many nearest neighbours to test, when a block must have more than `fewest` places."""
    return min(_NEAREST, max(2, int(fewest)))


def _scale(frame: Crs, points: Points) -> Points:
    """Metres per CRS unit at the median of these places."""
    some = sample_of(points, 1000)
    return scale_at(frame, np.median(some, axis=0)[np.newaxis] if len(some) else np.zeros((1, 2)))


def _in_cells(points: Points, keys: Any) -> Any:
    """Prefix each key with its grid cell. A k-d tree builds 3 times as fast in that sort order."""
    keys = keys >> np.uint64(16)
    for byte, axis in zip((7, 6), points.T, strict=True) if len(keys) else ():
        cells = axis - axis.min()
        cells *= 255 / max(cells.max(), 1e-9)
        keys.view(np.uint8)[byte::8] = cells
    return keys


class DistinctPlaces:
    """The distinct places of an edition's rows. Rows at one place count as one observation."""

    def __init__(self, frame: Crs, points: Points, keys: Any) -> None:
        self.of_row: Any = np.full(len(keys), -1, dtype=np.int32)
        placed = ~np.isnan(points[:, 0])
        if not placed.all():
            points, keys = points[placed], keys[placed]
        rows = pl.DataFrame({"key": _in_cells(points, keys)}).with_row_index().sort("key")
        order = rows["index"].to_numpy()
        is_first = rows["key"].ne_missing(rows["key"].shift()).to_numpy()
        first = order[is_first]
        self.of_row[np.flatnonzero(placed)[order]] = np.cumsum(is_first) - 1
        self._scale = _scale(frame, points)
        self._points = points.take(first, axis=0) * self._scale

    def __len__(self) -> int:
        return len(self._points)

    @cached
    def tree(self) -> nearby.Tree:
        return nearby.Tree(self._points)

    def nearest(self, points: Points) -> tuple[Floats, Indices]:
        """Each point's nearest place, as (approximate distances in metres, place indices)."""
        return self.tree.closest(points * self._scale)

    def around(self, places: Indices, count: int) -> tuple[Floats, Indices]:
        """Distances and indices of each place's `count` nearest neighbours. Needs len(self) > 1."""
        metres, which = self.tree.nearest(self._points[places], count + 1)
        return metres[:, 1:], which[:, 1:]

    def with_any(self, rows: Indices) -> Mask:
        """A mask of the places that hold at least one of `rows`."""
        found = np.zeros(len(self) + 1, dtype=bool)
        found[self.of_row[rows]] = True
        return found[:-1]

    def blocks(self, marked: Mask, fewest: float, moves: Floats | None = None) -> list[Block]:
        """Cluster the `marked` places, largest block first. With `moves`, a block must move alike.

        Returns the blocks with more than `fewest` places or, failing that, just the largest one.
        """
        if np.count_nonzero(marked) <= fewest:
            return []
        labels = self._labels(marked, fewest, moves)
        if not (sizes := np.bincount(labels[labels >= 0], minlength=1)).any():
            return []
        of_row = np.append(labels, -1)[self.of_row]
        large = np.argsort(-sizes, kind="stable")[: max(1, int((sizes > fewest).sum()))]
        order = np.flatnonzero(of_row >= 0)
        order = order[np.argsort(of_row[order], kind="stable")]
        edges = np.searchsorted(of_row[order], [large, large + 1]).T
        return [Block(order[a:b], int(sizes[n])) for n, (a, b) in zip(large, edges, strict=True)]

    def only(self, blocks: list[Block], rows: Indices) -> list[Block]:
        """The blocks reduced to these rows, largest first."""
        wanted = np.zeros(len(self.of_row), dtype=bool)
        wanted[rows] = True
        parts = (block.rows[wanted[block.rows]] for block in blocks)
        found = [Block(own, len(sets.distinct(self.of_row[own]))) for own in parts if len(own)]
        return sorted(found, key=lambda block: -block.places)

    def by_chance(self, marked: Mask, fewest: float) -> int:
        """A permutation test: the size of the largest block when `marked` is shuffled."""
        chance = np.random.default_rng(0)
        count = int(np.count_nonzero(marked))
        near = _neighbours(fewest)
        alike = math.ceil(_CORE_FRACTION * near)
        if count * math.comb(near, alike) * (count / len(self)) ** alike < _UNLIKELY:
            return 0  # the left side is an upper bound on the expected number of core places
        shuffles = min(_SHUFFLES, math.ceil(_SHUFFLED_PLACES / max(count, len(self) / 100, 1)))
        labels = (self._labels(chance.permutation(marked), fewest) for _ in range(shuffles))
        return max(int(np.bincount(some[some >= 0], minlength=1).max()) for some in labels)

    def _labels(self, marked: Mask, fewest: float, moves: Floats | None = None) -> Indices:
        """Each place's block label, or -1 if it is in no block."""
        labels = np.full(len(self), -1)
        own = np.flatnonzero(marked)
        if len(own) < 3:
            return labels

        def alike(places: Indices, others: Indices) -> Mask:
            if moves is None:
                return marked[others]
            apart = np.linalg.norm(moves[others] - moves[places, np.newaxis], axis=2)
            return np.asarray(
                marked[others] & (apart <= _ALIKE * np.hypot(*moves[places].T)[:, None])
            )

        near = self.around(own, _neighbours(fewest))[1]
        fellows = alike(own, near)
        if not len(inner := own[fellows.mean(axis=1) >= _CORE_FRACTION]):
            return labels
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import connected_components

        number = np.full(len(self), -1)
        number[inner] = np.arange(len(inner))
        wider = self.around(inner, _LINKED)[1]
        one, rank = np.nonzero(alike(inner, wider) & (number[wider] >= 0))
        links = np.ones(len(one), dtype=bool), (one, number[wider[one, rank]])
        labels[inner] = connected_components(coo_matrix(links, (len(inner),) * 2), directed=False)[
            1
        ]
        # Border places fail the core test, so they take the label of a neighbour in the block.
        for _ in range(2):
            beside = np.where(fellows, labels[near], -1).max(axis=1)
            labels[own] = np.where(labels[own] < 0, beside, labels[own])
        return labels
