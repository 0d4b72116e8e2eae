"""Geometries in ground metres or in another CRS, and valid stand-ins for invalid ones."""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.geo import geodesy, nearby
from spatial_health.geo.arrays import Indices, Objects, Points
from spatial_health.geo.crs import horizontal, in_frame, nominal_metres
from spatial_health.model.places import MAX_COORDINATE, Crs

_FEW_VERTICES, _MOST_CROSSINGS_A_VERTEX = 30, 5


def degrees(crs: Crs, points: Points) -> Points:
    """Longitude and latitude on the CRS's own datum. NaN for a point that is not on Earth."""
    if not crs.definition:
        return np.full_like(points, np.nan)
    return nearby.converted(points, crs, geodesy.geodetic(crs)).copy()


def metres_per_unit(crs: Crs, points: Points) -> Points:
    """The x and y scale at each point. Without a CRS, one unit counts as one metre."""
    if not (crs.definition and len(points) and (ellipsoid := horizontal(crs).get_geod())):
        return np.ones_like(points)
    step = 1e-4 if horizontal(crs).is_geographic else 10.0
    towards_origin = np.where(points > 0, -step, step)
    start = np.pad(degrees(crs, points), ((0, 1), (0, 0)))  # pyproj treats one point as a scalar
    ends = (
        np.pad(degrees(crs, points + towards_origin * axis), ((0, 1), (0, 0))) for axis in np.eye(2)
    )
    scale = np.column_stack([ellipsoid.inv(*start.T, *end.T)[2][:-1] / step for end in ends])
    nominal = nominal_metres(crs)
    return np.where(scale >= 0, np.maximum(scale, nominal * 1e-6), nominal)


def scale_at(crs: Crs, points: Points) -> Points:
    """Metres per unit of x and y, computed once per grid cell of about 25 km."""
    if not crs.definition:
        return np.ones_like(points)
    size = 0.25 if horizontal(crs).is_geographic else 25_000.0
    cells = np.nan_to_num(np.floor(points / size), copy=False)
    keys = pa.array(cells[:, 0] * 2.0**26 + cells[:, 1]).dictionary_encode()
    which = keys.indices.to_numpy()
    rows = np.empty(len(keys.dictionary), np.intp)
    rows[which] = np.arange(len(keys))
    return np.asarray(metres_per_unit(crs, (cells[rows] + 0.5) * size).take(which, axis=0))


def centres(geometries: Objects) -> Points:
    bounds = shapely.bounds(geometries)
    return np.asarray(bounds[:, :2] / 2 + bounds[:, 2:] / 2)


def in_metres(crs: Crs, geometries: Objects) -> Objects:
    """Each shape, in ground metres from its own centre."""
    middle = centres(geometries)
    xy, owner = shapely.get_coordinates(geometries, return_index=True)
    scaled = (xy - middle[owner]) * metres_per_unit(crs, middle)[owner]
    return np.asarray(shapely.set_coordinates(geometries.copy(), scaled))


def reprojected(geometries: Objects, source: Crs, target: Crs) -> Objects:
    """The geometries in `target`. None for one that cannot be transformed, or is out of range."""

    def moved(points: Points) -> Points:
        return np.nan_to_num(nearby.converted(points, source, target), nan=2 * MAX_COORDINATE)

    if not in_frame(source, target):
        geometries = shapely.transform(geometries, moved)
    on_earth = (np.abs(shapely.bounds(geometries)) < MAX_COORDINATE).all(axis=1)
    return np.where(on_earth, geometries, np.array(None))


def parts_of(shapes: Objects) -> tuple[Objects, Indices]:
    """Every point, line and polygon that is not empty, and the index of the shape that it is in."""
    parts = shapes
    owners = np.arange(len(shapes))
    while (shapely.get_type_id(parts) > 3).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    there = shapely.get_num_coordinates(parts) > 0
    return parts[there], owners[there]


def paths_of(shapes: Objects) -> tuple[Objects, Indices]:
    """Like `parts_of`, with rings in place of polygons."""
    parts, owners = parts_of(shapes)
    is_polygon = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    rings, within = shapely.get_rings(parts[is_polygon], return_index=True)
    owners = np.concatenate([owners[~is_polygon], owners[is_polygon][within]])
    order = np.argsort(owners, kind="stable")
    return np.concatenate([parts[~is_polygon], rings])[order], owners[order]


def single_parts(geometries: Any) -> Objects:
    return parts_of(np.atleast_1d(geometries))[0]


def polygons_in(geometries: Any) -> Objects:
    parts = single_parts(geometries)
    return np.asarray(parts[shapely.get_type_id(parts) == 3])


def repaired(geometries: Any) -> Any:
    """Valid stand-ins. A polygon whose vertices are scrambled becomes its convex hull, since it
    would otherwise break into millions of pieces."""
    shapes = np.array(geometries, dtype=object, ndmin=1)
    for at in np.flatnonzero(shapely.get_num_coordinates(shapes) > _FEW_VERTICES):
        if _is_scrambled(shapes[at]):
            shapes[at] = shapes[at].convex_hull
    found = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    return found if np.ndim(geometries) else found[0]


def _is_scrambled(geometry: Any) -> bool:
    """A ring of random vertices has about (length / bounding box diagonal)² self-intersections."""
    rings = shapely.get_rings(polygons_in(geometry))
    west, south, east, north = shapely.bounds(rings).T
    with np.errstate(all="ignore"):
        crossings = (shapely.length(rings) / np.hypot(east - west, north - south)) ** 2
    is_long = crossings > _MOST_CROSSINGS_A_VERTEX * shapely.get_num_coordinates(rings)
    return not shapely.is_simple(rings[is_long]).all()
