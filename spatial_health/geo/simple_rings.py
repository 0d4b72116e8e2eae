"""Proves many rings at once to be simple: closed, and neither crossing nor touching themselves.

Each test leaves a margin for rounding. A ring that is too close to call is not proved.
"""

from functools import cache
from typing import Any

import numpy as np

from spatial_health.geo.arrays import Floats, Indices, Mask

# The rounding error of a cross product is under 1e-15 of the squared size.
_SAFE_TURN = 1e-12
# With fewer rings or more candidate pairs, GEOS is faster than testing edges pairwise.
_FEWEST_RINGS, _MOST_PAIRS_AN_EDGE = 20, 4


def prove(xy: Floats, counts: Indices, box: Floats) -> tuple[Mask, Floats]:
    """Which rings are simple, and their areas.

    `xy` is indexed [axis, vertex, ring], and is overwritten. A ring has `counts` vertices, and is
    padded with its last. `box` has the bounding boxes, indexed [min or max, axis, ring].
    """
    closed = (xy[:, 0] == xy[:, -1]).all(axis=0)
    centre = (box[0] + box[1]) / 2
    margin = _SAFE_TURN * (box[1] - box[0]).max(axis=0) ** 2
    xy -= centre[:, np.newaxis]
    x, y = xy
    turns = x[:-1] * y[1:]
    turns -= y[:-1] * x[1:]
    areas = turns.sum(axis=0) / 2
    is_edge = np.arange(len(turns))[:, np.newaxis] < counts - 1
    possible = closed & (margin > 1e-200) & (np.abs(areas) > len(turns) * margin)

    # A ring that winds once around its centre, never turning back, is star-shaped and so simple.
    turns *= np.sign(areas)
    below = y < 0
    once = (below[:-1] > below[1:]).sum(axis=0, dtype=np.uint32) == 1
    simple = possible & once & ((turns > margin) == is_edge).all(axis=0)
    rest = np.flatnonzero(possible & ~simple)
    if len(rest) >= _FEWEST_RINGS:
        own: list[Any] = [
            values.take(rest, axis=-1) for values in (xy, is_edge, box - centre, margin)
        ]
        simple[rest] = _no_edges_intersect(*own)
    return simple, np.abs(areas)


def _no_edges_intersect(xy: Floats, is_edge: Mask, box: Floats, margin: Floats) -> Mask:
    """Whether no two non-adjacent edges of a ring intersect.

    That covers an edge which doubles back on the one before, as its end then lies on another edge.
    """
    edges, rings = is_edge.shape
    near = _near_edges(xy, is_edge, box)
    if np.count_nonzero(near) > _MOST_PAIRS_AN_EDGE * is_edge.size:
        return np.zeros(rings, dtype=bool)
    pair, ring = np.divmod(np.flatnonzero(near), rings)
    first, second = (own[pair] * rings + ring for own in _pairs(edges))
    x, y = xy.reshape(2, -1)
    for _ in range(2):  # two edges are apart if one lies wholly on one side of the other
        x0, y0 = x[first], y[first]
        dx, dy = x[first + rings] - x0, y[first + rings] - y0
        a, b = (dx * (y[end] - y0) - dy * (x[end] - x0) for end in (second, second + rings))
        meets = np.flatnonzero(np.maximum(np.minimum(a, b), -np.maximum(a, b)) <= margin[ring])
        first, second, ring = second[meets], first[meets], ring[meets]
    return np.asarray(np.bincount(ring, minlength=rings) == 0)


def _near_edges(xy: Floats, is_edge: Mask, box: Floats) -> Mask:
    """For each of `_pairs` and each ring, whether the boxes of the edges meet on a coarse grid."""
    edges = len(is_edge)
    cells = xy - box[0][:, np.newaxis]
    cells *= 254 / (box[1] - box[0])[:, np.newaxis]
    cells = cells.astype(np.int32).astype(np.uint8)
    low = np.minimum(cells[:, :-1], cells[:, 1:]) | ~is_edge * np.uint8(255)
    high = np.maximum(cells[:, :-1], cells[:, 1:])
    reaches = low[0, :, np.newaxis] <= high[0]
    reaches &= low[1, :, np.newaxis] <= high[1]
    one, other = _pairs(edges)
    near = reaches[one, other] & reaches[other, one]
    near[: edges - 3] &= is_edge[3:]  # the last edge is a neighbour of the first
    near[edges - 3] = False
    return np.asarray(near)


@cache
def _pairs(edges: int) -> tuple[Indices, ...]:
    """Index pairs of non-consecutive edges, starting with those of the first edge."""
    return np.triu_indices(edges, 2)
