"""Splits geometries at the antimeridian, taking each edge the short way round.

A `period` is the width of the world in CRS units, from `geodesy.period_of`.
"""

from typing import Any

import numpy as np
import shapely
import shapely.affinity

from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Floats, Objects, Points
from spatial_health.geo.ground import polygons_in, repaired, single_parts
from spatial_health.model.places import Crs


def cut(geometries: Objects, crs: Crs) -> Objects:
    """A copy, in which the polygons and lines that cross the antimeridian are split."""
    found = geometries.copy()
    bounds = shapely.bounds(geometries)
    period = geodesy.period_of(crs) or np.inf
    for i in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > period / 2):
        if has_crossing_ring(found[i], period):
            found[i] = cut_polygons(found[i], period)
        elif shapely.get_dimensions(found[i]) == 1:
            found[i] = _cut_lines(found[i], period)
    return found


def has_crossing_ring(geometry: Any, period: float) -> bool:
    rings = shapely.get_rings(polygons_in(geometry))
    return any(_turns(shapely.get_coordinates(ring), period).any() for ring in rings)


def joined_up(geometries: Objects, period: float) -> Objects:
    """A copy, in which x runs on past the antimeridian.

    A geometry that is then still wider than half the world, as one around a pole is, stays as it is.
    """
    found = geometries.copy()
    for i, geometry in enumerate(geometries):
        xy = shapely.get_coordinates(geometry)
        xy[xy[:, 0] < 0, 0] += period
        if len(xy) and 0 < np.ptp(xy[:, 0]) < period / 2:
            xy[:, 0] -= period * (xy[:, 0].min() + xy[:, 0].max() > period)
            found[i] = shapely.set_coordinates(shapely.force_2d(geometry), xy)
    return found


def cut_polygons(geometry: Any, period: float) -> Any:
    def enclosed(ring: Any) -> Any:
        xy = _unwrapped(ring, period)
        if abs(xy[-1, 0] - xy[0, 0]) > period / 2:  # it goes round a pole
            pole = np.copysign(period / 4, xy[:, 1].mean())
            xy = np.concatenate([xy, [[xy[-1, 0], pole], [xy[0, 0], pole]]])
        return shapely.union_all(polygons_in(wrapped(repaired(shapely.polygons(xy)), period)))

    def whole(polygon: Any) -> Any:
        shell, *holes = map(enclosed, shapely.get_rings(polygon))
        return shapely.difference(shell, shapely.union_all(holes)) if holes else shell

    return shapely.union_all([*map(whole, polygons_in(geometry))])


def _cut_lines(geometry: Any, period: float) -> Any:
    pieces = []
    for part in single_parts(geometry):
        xy = _unwrapped(part, period)
        pieces += [*wrapped(shapely.linestrings(xy) if len(xy) > 1 else part, period)]
    return shapely.union_all(pieces)


def with_copies(geometry: Any, period: float) -> list[Any]:
    """The geometry, and copies of it shifted west and east by one period."""
    return [shapely.affinity.translate(geometry, turn * period) for turn in (-1, 0, 1)]


def _turns(path: Points, period: float) -> Floats:
    """For each edge, the periods (-1, 0 or 1) to add so that it takes the short way round."""
    on_antimeridian = np.isclose(np.abs(path[:, 0]), period / 2, rtol=1e-7)
    turns = -np.round(np.diff(path[:, 0]) / period)
    return np.where(on_antimeridian[1:] & on_antimeridian[:-1], 0, turns)


def _unwrapped(path: Any, period: float) -> Points:
    """The vertices, with x running on past the antimeridian."""
    xy: Points = shapely.get_coordinates(path)
    xy[1:, 0] += np.cumsum(_turns(xy, period)) * period
    return xy


def wrapped(geometry: Any, period: float) -> Any:
    """The pieces of an unwrapped geometry, each shifted back into the world."""
    world = shapely.box(-period / 2, -period * 9, period / 2, period * 9)
    return shapely.intersection(with_copies(geometry, period), world)
