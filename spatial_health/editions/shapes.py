"""When two shapes are the same: they have the same edges, to a tolerance.

So the order of parts and rings does not count, nor a ring's first vertex or its winding. A line's
direction does.
"""

from typing import Any

import numpy as np
import shapely

from spatial_health.editions.tolerances import METRES
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points
from spatial_health.geo.ground import centres, scale_at
from spatial_health.model.places import Crs

_NO_HEIGHT = -1e7


def same(old: Objects, new: Objects, frame: Crs) -> Mask:
    """Both are in `frame`. None equals nothing."""
    origins = centres(old)
    scales = scale_at(frame, origins)
    # Most shapes that differ have another box.
    off = np.abs(shapely.bounds(old) - shapely.bounds(new)) * np.tile(scales, 2)
    found = (off <= METRES).all(axis=1)
    found &= shapely.get_num_coordinates(old) == shapely.get_num_coordinates(new)
    found &= shapely.get_dimensions(old) == shapely.get_dimensions(new)
    at = np.flatnonzero(found)
    (then, then_rows), (now, now_rows) = (
        _edges(some[at], origins[at], scales[at]) for some in (old, new)
    )
    counts = (np.bincount(rows, minlength=len(at)) for rows in (then_rows, now_rows))
    found[at] = alike = np.equal(*counts)
    then, now, rows = then[alike[then_rows]], now[alike[now_rows]], then_rows[alike[then_rows]]
    # Usually the edges are still in their order, and need no search.
    reordered = np.isin(rows, rows[~(np.abs(then - now) <= METRES).all(axis=1)])
    then, now, rows = then[reordered], now[reordered], rows[reordered]
    either_way = shapely.get_dimensions(old[at])[rows] == 2
    for some, others in ((then, now), (now, then)) if len(rows) else ():
        found[at[rows[~_among(some, others, rows, either_way)]]] = False
    return np.asarray(found)


def _edges(shapes: Objects, origins: Points, scales: Points) -> tuple[Floats, Indices]:
    """Each as x, y and z of both ends, in metres from its row's origin; and the row of each."""
    paths, rows = _paths(shapes)
    points, path = shapely.get_coordinates(paths, include_z=True, return_index=True)
    row = rows[path]
    points[:, :2] = (points[:, :2] - origins[row]) * scales[row]
    points = np.nan_to_num(points, nan=_NO_HEIGHT)
    goes_on = np.diff(path, append=-1) == 0
    is_point = ~goes_on & (np.diff(path, prepend=-1) != 0)
    starts = np.flatnonzero(goes_on | is_point)
    return np.hstack([points[starts], points[starts + goes_on[starts]]]), row[starts]


def _paths(shapes: Objects) -> tuple[Objects, Indices]:
    """The points, lines and rings of all shapes, in the order of their rows."""
    rows = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, owner = shapely.get_parts(shapes, return_index=True)
        rows = rows[owner]
    is_polygon = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    rings, owner = shapely.get_rings(shapes[is_polygon], return_index=True)
    rows = np.concatenate([rows[~is_polygon], rows[is_polygon][owner]])
    order = np.argsort(rows, kind="stable")
    return np.concatenate([shapes[~is_polygon], rings])[order], rows[order]


def _among(edges: Floats, others: Floats, rows: Indices, either_way: Mask) -> Any:
    """Which edges have one like them among the `others` of their row."""
    turned = np.column_stack([np.roll(others, 3, axis=1), rows])[either_way]
    tree = nearby.tree_of(np.vstack([np.column_stack([others, rows]), turned]))
    wanted = np.column_stack([edges, rows])
    return tree.query(wanted, p=np.inf, distance_upper_bound=2 * METRES)[0] <= METRES
