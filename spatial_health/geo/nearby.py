"""Vectorised distances and nearest-neighbour search."""

import math
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree

from spatial_health.common.samples import LARGE_SAMPLE, SMALL_SAMPLE, sample_of
from spatial_health.common.wording import distance
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.geo.crs import same, transformer
from spatial_health.model.places import Crs

_EARTH_RADIUS = 6_371_000
Neighbours = tuple[Floats, Indices]
"""Distances and indices."""


def converted(points: Points, source: Crs, target: Crs) -> Points:
    """Reproject points. Those that cannot be transformed become NaN."""
    if same(source, target):
        return points
    project = transformer(source, target) if source.definition and target.definition else None
    moved = transform(project, points) if project else np.full_like(points, np.nan)
    return np.where(np.isfinite(moved), moved, np.nan)


def transform(project: Any, points: Points, direction: str = "FORWARD") -> Points:
    # pyproj treats a one-element array as a scalar, so pad it with two points.
    padded = np.concatenate([points, np.zeros((2, 2))])
    return np.column_stack(project.transform(*padded.T, direction=direction))[:-2]


def geocentric(crs: Crs, points: Points) -> Floats:
    """x, y, z in metres on a sphere, where neither the CRS nor the antimeridian matters."""
    return _EARTH_RADIUS * unit_vectors(converted(points, crs, geodesy.geodetic(crs)))


def unit_vectors(degrees: Points) -> Floats:
    lon, lat = np.radians(degrees).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def along_ground(chords: Floats) -> Floats:
    return np.asarray(2 * _EARTH_RADIUS * np.arcsin(np.minimum(1, chords / (2 * _EARTH_RADIUS))))


_SLACK = 1e-3
"""A neighbour may be this share further away than the nearest. That speeds up remote points."""
_MOST_COPIES = 32
"""A tree keeps this many copies of a common point. It cannot split them, so a query scans all."""


class Tree:
    """A k-d tree of finite points. It is not SciPy's, which takes 0.2 s to import."""

    def __init__(self, points: Floats) -> None:
        self._kept = _without_surplus_copies(points)
        points = points if self._kept is None else points[self._kept]
        self._size = len(points)
        self._tree = KDTree(np.ascontiguousarray(points, float)) if len(points) else None

    def nearest(self, points: Floats, count: int, within: float | None = None) -> Neighbours:
        """Each point's `count` nearest neighbours, or all if the tree has fewer: one row each.

        A neighbour that does not exist, or is not `within` that distance, is infinitely far.
        """
        shape = len(points), max(1, min(count, self._size))
        if not (self._tree and len(points)):
            return np.full(shape, np.inf), np.zeros(shape, np.intp)
        own = np.ascontiguousarray(points, float)
        distances, which = self._tree.query(own, shape[1], _SLACK, distance_upper_bound=within)
        distances[which >= self._size], which[which >= self._size] = np.inf, 0
        which = which.astype(np.intp) if self._kept is None else self._kept[which]
        return distances.reshape(shape), which.reshape(shape)

    def closest(self, points: Floats, within: float | None = None) -> Neighbours:
        """The one nearest neighbour of each point."""
        distances, which = self.nearest(points, 1, within)
        return distances[:, 0], which[:, 0]


def _without_surplus_copies(points: Floats) -> Indices | None:
    """The indices of the points to keep, or None for all, if a sample has no common point."""

    def surplus(some: Floats, most: int) -> Indices:
        order = np.lexsort(some.T)
        is_copy: Mask = (some[order[most:]] == some[order[:-most]]).all(axis=1)
        return order[most:][is_copy]

    if len(points) < SMALL_SAMPLE or not len(surplus(sample_of(points), 2)):
        return None
    return np.delete(np.arange(len(points)), surplus(points, _MOST_COPIES))


def nearest(points: Floats, others: Floats) -> Neighbours:
    """The distance from each point to the nearest of `others`, and which that is."""
    return Tree(others if len(points) else others[:0]).closest(points)


def radius(points: Floats) -> float:
    """The 80th percentile of the points' distances from their median."""
    some = sample_of(points, LARGE_SAMPLE)
    distances = np.linalg.norm(some - np.median(some, axis=0), axis=1)
    return float(np.quantile(distances, 0.8, method="lower"))


def describe(points: Floats) -> str:
    """Where some points in space lie: "within 9 km of 73.97° W, 40.78° N"."""
    middle = points.mean(axis=0) / (np.linalg.norm(points.mean(axis=0)) or 1) * _EARTH_RADIUS
    return describe_circle(middle, np.linalg.norm(points - middle, axis=1).max())


def describe_circle(middle: Floats, radius: float) -> str:
    x, y, z = middle
    reach = float(along_ground(np.asarray(radius)))
    lon = math.degrees(math.atan2(y, x))
    lat = math.degrees(math.atan2(z, math.hypot(x, y)))
    place = geodesy.place_name(round(lon, 6), round(lat, 6), 2 if reach > 3000 else 4)
    return f"within {distance(float(f'{reach:.2g}'))} of {place}" if reach > 1 else f"at {place}"
