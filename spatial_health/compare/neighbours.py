"""Finds blocks of neighbours that changed in the same way. Ordinary edits are scattered, and form none."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spatial_health.common import grouping
from spatial_health.compare.edition import Edition
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.geo.ground import scale_at

_NEAREST = 6
"""A place is inside a block if four fifths of this many neighbours changed as it did."""
_LINKED = 20
"""Two such places are of one block if one is among this many neighbours of the other."""
_ALIKE = 0.1
_SHUFFLES, _SHUFFLED_PLACES = 20, 100_000


@dataclass(frozen=True)
class Block:
    rows: Indices
    """Of the earlier edition."""
    places: int


class Places:
    """The distinct places of an edition's rows. Rows that share one are one piece of evidence."""

    def __init__(self, edition: Edition) -> None:
        self.edition, rows = edition, np.flatnonzero(edition.placed)
        first, which = grouping.groups(edition.place_keys[rows])
        self.of_row = np.full(len(edition), -1)
        self.of_row[rows], self.first_rows = which, rows[first]
        some = edition.points[nearby.thinned(rows, 1000)] if len(rows) else np.zeros((1, 2))
        self._scale = scale_at(edition.frame, np.median(some, axis=0)[np.newaxis])

    def __len__(self) -> int:
        return len(self.first_rows)

    @cached_property
    def _tree(self) -> Any:
        return nearby.tree_of(self.edition.points.take(self.first_rows, axis=0) * self._scale)

    def nearest(self, points: Points) -> tuple[Floats, Indices]:
        """The place nearest to each point, and about how many metres away it is."""
        return self._tree.query(points * self._scale)  # type: ignore[no-any-return]

    def around(self, places: Indices, count: int) -> tuple[Floats, Indices]:
        """The nearest other places. There must be one."""
        ranks = [*range(2, min(count + 1, len(self)) + 1)]
        return self._tree.query(self._tree.data[places], k=ranks)  # type: ignore[no-any-return]

    def with_any(self, rows: Indices) -> Mask:
        own = self.of_row[rows]
        return np.bincount(own[own >= 0], minlength=len(self)) > 0

    def blocks(self, marked: Mask, fewest: float, moves: Floats | None = None) -> list[Block]:
        """Of the `marked` places, largest first. With `moves`, they must also have moved alike.

        `fewest` is how small a block may be of interest, which in a small layer is very small.
        """
        if marked.sum() <= fewest:
            return []
        labels = self._labels(marked, fewest, moves)
        sizes = np.bincount(labels[labels >= 0], minlength=1)
        of_row = np.append(labels, -1)[self.of_row]
        large = np.argsort(-sizes, kind="stable")[: max(1, int((sizes > fewest).sum()))]
        order = np.argsort(of_row, kind="stable") if sizes.any() else np.zeros(0, dtype=np.intp)
        edges = np.searchsorted(of_row[order], [large, large + 1]).T
        return [Block(order[a:b], int(sizes[n])) for n, (a, b) in zip(large, edges, strict=True)]

    def only(self, blocks: list[Block], rows: Indices) -> list[Block]:
        """The blocks reduced to these rows, largest first."""
        wanted = np.bincount(rows, minlength=len(self.edition)) > 0
        parts = (block.rows[wanted[block.rows]] for block in blocks)
        found = [Block(own, len(np.unique(self.of_row[own]))) for own in parts if len(own)]
        return sorted(found, key=lambda block: -block.places)

    def by_chance(self, marked: Mask, fewest: float) -> int:
        """The size of the largest block that forms if as many places are marked at random."""
        chance, count = np.random.default_rng(0), int(marked.sum())
        shuffles = min(_SHUFFLES, math.ceil(_SHUFFLED_PLACES / max(count, len(self) / 100, 1)))
        labels = (self._labels(chance.permutation(marked), fewest) for _ in range(shuffles))
        return max(int(np.bincount(some[some >= 0], minlength=1).max()) for some in labels)

    def _labels(self, marked: Mask, fewest: float, moves: Floats | None = None) -> Indices:
        """The number of each place's block, or -1."""
        labels, own = np.full(len(self), -1), np.flatnonzero(marked)
        if len(own) < 3:
            return labels

        def alike(places: Indices, others: Indices) -> Mask:
            if moves is None:
                return marked[others]
            apart = np.linalg.norm(moves[others] - moves[places, np.newaxis], axis=2)
            return np.asarray(
                marked[others] & (apart <= _ALIKE * np.hypot(*moves[places].T)[:, None])
            )

        near = self.around(own, min(_NEAREST, max(2, int(fewest))))[1]
        fellows = alike(own, near)
        if not len(inner := own[fellows.mean(axis=1) >= 0.8]):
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
        # Those at its rim have neighbours outside it, and join by the ones inside.
        for _ in range(2):
            beside = np.where(fellows, labels[near], -1).max(axis=1)
            labels[own] = np.where(labels[own] < 0, beside, labels[own])
        return labels
