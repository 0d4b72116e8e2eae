"""Simplifies shapes for a map, so that a border which two of them share stays one line.

Simplified one by one, neighbours keep different vertices of their border, and slivers open between
them. Here a vertex that any shape needs is kept by every shape that has it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health.common import sets
from spatial_health.common.parallel import by_rows, on_all_cores
from spatial_health.geo.arrays import Indices, Objects, Points
from spatial_health.geo.ground import parts_of, paths_of

Keys = NDArray[np.uint64]
_ODD = np.uint64(0x9E3779B97F4A7C15)
_VERTICES_IN_A_PIECE = 200_000
_COARSEST = 0.25
"""The largest tolerance, as a share of the mean shape size. More makes shapes unrecognisable."""


@dataclass(frozen=True)
class Needed:
    """The vertices to keep, so that no shape moves by much more than `tolerance`."""

    vertices: Keys
    tolerance: float


def sizes_of(shapes: Objects) -> Any:
    """The longer side of each one's bounding box."""
    bounds = shapely.bounds(shapes)
    return (bounds[:, 2:] - bounds[:, :2]).max(axis=1)


def needed(shapes: Objects, budget: int, finest: float = 0) -> Needed | None:
    """Choose at most `budget` vertices. None if that is too few."""
    if (total := shapely.get_num_coordinates(shapes).sum()) <= budget:
        return Needed(_keys(shapely.get_coordinates(shapes)), 0)
    paths = paths_of(shapes)[0]
    is_point = shapely.get_dimensions(paths) == 0
    paths, budget = paths[~is_point], budget - int(is_point.sum())
    if 2 * len(paths) > budget:
        return None
    xy, path = shapely.get_coordinates(paths, return_index=True)
    keys, vertex = np.unique(_keys(xy), return_inverse=True)
    is_junction = _junctions(vertex, path, len(keys))
    if is_junction[vertex].sum() > budget:
        return None
    lines = shapely.linestrings(xy, indices=path)
    pieces = np.array_split(lines, len(xy) // _VERTICES_IN_A_PIECE + 1)
    coarsest = _COARSEST * np.nanmean(sizes_of(shapes))
    tolerance = finest or shapely.length(lines).sum() / total / 16
    while 0 < tolerance < np.inf:
        # Snap to a power of sqrt(2), so that two editions of a layer are simplified alike.
        tolerance = 2 ** (np.round(2 * np.log2(tolerance)) / 2)
        kept = is_junction.copy()
        for left in on_all_cores(partial(_left_by, tolerance), pieces):
            kept[keys.searchsorted(left)] = True
        if (count := kept[vertex].sum()) <= budget:
            return Needed(keys[kept], float(tolerance))
        if not tolerance < coarsest:
            break
        tolerance = max(1.4 * tolerance, min(count / budget * tolerance, coarsest))
    return None


def _left_by(tolerance: float, lines: Objects) -> Keys:
    """The vertices that Douglas-Peucker keeps. They are sorted, which makes looking them up faster."""
    simpler = shapely.simplify(lines, tolerance, preserve_topology=False)
    return np.sort(_keys(shapely.get_coordinates(simpler)))


def of_edges_in(shapes: Objects, box: tuple[float, float, float, float]) -> Keys:
    """Both ends of each edge that may cross the box."""
    xy = shapely.get_coordinates(shapes)
    edges = np.stack([xy[:-1], xy[1:]], axis=1)
    crosses = ((edges.max(axis=1) >= box[:2]) & (edges.min(axis=1) <= box[2:])).all(axis=1)
    return _keys(edges[crosses].reshape(-1, 2))


def reduced(shapes: Objects, vertices: Keys) -> Objects:
    """Each shape with only the needed vertices. A part that is left with too few becomes a point."""
    parts, owners = parts_of(shapes)
    dimensions = shapely.get_dimensions(parts)
    simpler = shapely.points(shapely.bounds(parts).reshape(-1, 2, 2).mean(axis=1))

    at = np.flatnonzero(dimensions == 1)
    left, xy, line = _thinned(parts[at], vertices, fewest=2)
    simpler[at[left]] = shapely.linestrings(xy, indices=line)

    at = np.flatnonzero(dimensions == 2)
    rings, polygon = shapely.get_rings(parts[at], return_index=True)
    left, xy, ring = _thinned(rings, vertices, fewest=4)
    shells = np.intersect1d(left, np.flatnonzero(np.diff(polygon, prepend=-1)))
    in_shell = np.isin(polygon[left], polygon[shells])
    if in_shell.any():
        rings = shapely.linearrings(xy, indices=ring)[in_shell]
        shapely.polygons(rings, indices=at[polygon[left][in_shell]], out=simpler)
    return np.asarray(shapely.geometrycollections(simpler, indices=owners, out=shapes.copy()))


def _thinned(paths: Objects, vertices: Keys, fewest: int) -> tuple[Indices, Points, Indices]:
    """The paths that keep enough vertices; those vertices; and which of these paths each is on."""
    xy, path = shapely.get_coordinates(paths, return_index=True)
    keys, known = _keys(xy), sets.distinct(vertices)
    kept = by_rows(lambda some: sets.among_sorted(keys[some], known), len(keys))
    kept &= (np.bincount(path[kept], minlength=len(paths)) >= fewest)[path]
    left, among_them = np.unique(path[kept], return_inverse=True)
    return left, xy[kept], among_them


def _junctions(vertex: Indices, path: Indices, count: int) -> NDArray[np.bool_]:
    """Which vertices have three or more neighbours. Shared borders split there."""
    is_edge = (path[1:] == path[:-1]) & (vertex[1:] != vertex[:-1])
    one = vertex[:-1][is_edge]
    other = vertex[1:][is_edge]
    edges = sets.distinct(np.minimum(one, other) * count + np.maximum(one, other))
    return np.asarray(np.bincount(np.concatenate(np.divmod(edges, count)), minlength=count) >= 3)


def _keys(xy: Points) -> Keys:
    x, y = np.ascontiguousarray(xy + 0.0).view(np.uint64).T
    mixed = x * _ODD
    return np.asarray((mixed ^ mixed >> np.uint64(32)) * _ODD + y)
