"""Linear stand-ins for the WKB that GEOS cannot read: curves, 3D surfaces and malformed rings.

PostGIS stores all of these, so a file must be judged on them in the same way.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from spatial_health.geo import faults, wkb
from spatial_health.geo.arrays import Points
from spatial_health.geo.wkb import Node

_SEGMENTS_PER_QUADRANT = 32  # as in PostGIS
_MEMBERS = {4: [1], 5: [2], 6: [3], 11: [2, 8, 9], 12: [3, 10], 15: [3], 16: [17]}
"""Maps the WKB code of each multi-geometry to those that its members may have."""


class StandIn(NamedTuple):
    geometry: Any
    """An approximation that GEOS can validate."""
    code: int
    srid: int
    fault: str | None
    """What is wrong with its structure. `geometry` then only gives its extent."""


class _Malformed(Exception):
    pass


def stand_in(value: bytes) -> StandIn | None:
    """None for bytes that are not WKB."""
    try:
        parsed = wkb.Parsed(value)
        points = _all_points(parsed.root)
        try:
            if not np.isfinite(points).all():
                raise _Malformed(faults.NON_FINITE)
            geometry = _linear(parsed.root)
            fault = None
        except _Malformed as malformed:
            geometry = _vertices(points)
            fault = str(malformed)
    except (*wkb.ERRORS, TypeError, shapely.errors.GEOSException):
        return None
    return StandIn(geometry, parsed.root.code, max(parsed.srid, 0), fault)


def _vertices(points: Points) -> Any:
    return shapely.multipoints(points) if len(points) else shapely.MultiPoint()


def _all_points(node: Node) -> Points:
    return np.concatenate([node.points, *map(_all_points, node.parts)])


def _linear(node: Node) -> Any:
    if any(part.code not in _MEMBERS.get(node.code, [part.code]) for part in node.parts):
        raise ValueError("a member of the wrong type")
    for triangle in {16: node.parts, 17: [node]}.get(node.code, []):
        if len(triangle.parts) > 1 or len(_all_points(triangle)) > 4:
            raise ValueError("a triangle has one ring, of three corners")
    if node.code in (1, 15, 16):
        # The walls of a 3D surface have no area in plan, so planar validity says nothing of it.
        return _vertices(_all_points(node))
    if node.code in (2, 8, 9):
        path = _path(node)
        if len(path) == 1:
            raise _Malformed(faults.TOO_FEW_POINTS)
        return shapely.LineString(path)
    if node.code in (3, 10, 17):
        rings = [_ring(part) for part in node.parts]
        return shapely.Polygon(rings[0], rings[1:]) if rings else shapely.Polygon()
    parts = [part for part in map(_linear, node.parts) if not part.is_empty]
    if node.code in (6, 12):
        return shapely.multipolygons(parts) if parts else shapely.MultiPolygon()
    return shapely.GeometryCollection(parts)


def _ring(node: Node) -> Any:
    path = _path(node)
    if len(path) and (path[0] != path[-1]).any():
        raise _Malformed(faults.UNCLOSED_RING)
    if 0 < len(path) < 4:
        raise _Malformed(faults.TOO_FEW_POINTS)
    return shapely.LinearRing(path)


def _path(node: Node) -> Points:
    points = node.points
    if node.code == 9:
        pieces = [*filter(len, map(_path, node.parts))]
        if not all(np.allclose(a[-1], b[0], rtol=1e-9, atol=0) for a, b in pairwise(pieces)):
            raise ValueError("the pieces of a compound curve do not join")
        return np.concatenate([points, *pieces])
    if node.code == 2 or (node.code == 8 and not len(points)):
        return points
    if node.code != 8:
        raise ValueError("not a curve")
    if len(points) < 3 or len(points) % 2 == 0:
        raise _Malformed(faults.TOO_FEW_POINTS)
    arcs = [_arc(*points[i : i + 3]) for i in range(0, len(points) - 2, 2)]
    return np.concatenate([*arcs, points[-1:]])


def _arc(start: Points, middle: Points, end: Points) -> Points:
    """Points along the circle through all three, from `start` up to but without `end`."""
    b, c = complex(*(middle - start)), complex(*(end - start))
    turn = (b.conjugate() * c).imag
    if c == 0 and b != 0:
        centre = b / 2
        sweep = math.tau
    elif abs(turn) <= 1e-12 * abs(b) * abs(c):
        return np.array([start, middle])
    else:
        centre = (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * turn)
        sweep = float(np.angle((c - centre) / -centre)) % math.copysign(math.tau, turn)
    steps = max(2, math.ceil(abs(sweep) / (math.pi / 2) * _SEGMENTS_PER_QUADRANT))
    offsets = centre - centre * np.exp(1j * sweep * np.arange(steps) / steps)
    return start + np.column_stack([offsets.real, offsets.imag])
