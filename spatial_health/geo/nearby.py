"""Distances between many points at once."""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from spatial_health.common.wording import distance
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Floats, Indices, Points
from spatial_health.geo.crs import same, transformer, unit_size
from spatial_health.geo.plane import transform
from spatial_health.model.places import Crs

_Array = TypeVar("_Array", Floats, Indices)
_EARTH_RADIUS = 6_371_000
_CELLS_AT_ONCE = 1 << 20


def converted(points: Points, source: Crs, target: Crs) -> Points:
    """NaN for a point that has no place in `target`."""
    if same(source, target):
        return points
    project = transformer(source, target) if source.definition else None
    moved = transform(project, points) if project else np.full_like(points, np.nan)
    return np.where(np.isfinite(moved), moved, np.nan)


def in_space(crs: Crs, points: Points) -> Floats:
    """x, y, z in metres on a sphere, where neither the CRS nor the antimeridian matters."""
    base = geodesy.geodetic(crs)
    lon, lat = np.radians(converted(points, crs, base) * unit_size(base)).T
    axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    return np.asarray(_EARTH_RADIUS * np.column_stack(axes))


def along_ground(chord: float) -> float:
    return 2 * _EARTH_RADIUS * math.asin(min(1.0, chord / (2 * _EARTH_RADIUS)))


def squared_distances(points: Floats, others: Floats) -> Iterator[tuple[slice, Floats]]:
    """A few of `points` at a time against all `others`. They are exact to about 1e-8 of the spread."""
    middle = others.mean(axis=0)
    points, others = points - middle, others - middle
    lengths, step = (others**2).sum(axis=1), max(1, _CELLS_AT_ONCE // len(others))
    for start in range(0, len(points), step):
        part = points[start : start + step]
        yield (
            slice(start, start + step),
            (part**2).sum(axis=1)[:, None] - 2 * part @ others.T + lengths,
        )


def nearest(points: Floats, others: Floats) -> tuple[Floats, Indices]:
    """The distance from each point to the nearest of `others`, and which that is."""
    if not len(others):
        return np.full(len(points), np.inf), np.zeros(len(points), dtype=np.intp)
    which = np.zeros(len(points), dtype=np.intp)
    for part, squares in squared_distances(points, others):
        which[part] = squares.argmin(axis=1)
    return np.linalg.norm(points - others[which], axis=1), which


def spacing(points: Floats, quantile: float) -> float:
    """The distance from a point to its nearest neighbour that this share of the points stays within."""
    points = np.unique(points, axis=0)
    if len(points) < 2:
        return 0.0
    gaps = [
        np.partition(squares, 1, axis=1)[:, 1]
        for _, squares in squared_distances(thinned(points, 500), points)
    ]
    return math.sqrt(max(0.0, float(np.quantile(np.concatenate(gaps), quantile, method="lower"))))


def radius(points: Floats, rows: Floats, share: float) -> float:
    """Of the circle around the middle of the rows that has this share of them."""
    middle = [_weighted_quantile(axis, rows, 0.5) for axis in points.T]
    return _weighted_quantile(np.linalg.norm(points - middle, axis=1), rows, share)


def _weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), share * weights.sum())])


def thinned(values: _Array, most: int) -> _Array:
    return values[:: math.ceil(len(values) / most) or 1]


def describe(points: Floats) -> str:
    """Where some points in space lie: "within 9 km of 73.97° W, 40.78° N"."""
    x, y, z = middle = (
        points.mean(axis=0) / (np.linalg.norm(points.mean(axis=0)) or 1) * _EARTH_RADIUS
    )
    reach = along_ground(float(np.linalg.norm(points - middle, axis=1).max()))
    lon, lat = math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))
    place = geodesy.place_name(round(lon, 6), round(lat, 6), 2 if reach > 3000 else 4)
    return f"within {distance(float(f'{reach:.2g}'))} of {place}" if reach > 1 else f"at {place}"
