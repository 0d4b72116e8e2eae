"""Reads the WKB that GEOS cannot: curves, 3D surfaces, and rings or lines that are malformed.

PostGIS stores all of these, so a file must be judged on them in the same way.
"""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from spatial_health.geo import faults
from spatial_health.geo.arrays import Points

TYPE_NAMES = {
    1: "Point",
    2: "LineString",
    3: "Polygon",
    4: "MultiPoint",
    5: "MultiLineString",
    6: "MultiPolygon",
    7: "GeometryCollection",
    8: "CircularString",
    9: "CompoundCurve",
    10: "CurvePolygon",
    11: "MultiCurve",
    12: "MultiSurface",
    15: "PolyhedralSurface",
    16: "Tin",
    17: "Triangle",
}
TYPE_CODES = {name.upper(): code for code, name in TYPE_NAMES.items()}
MAX_NESTING = 32
_SEGMENTS_PER_QUADRANT = 32  # as in PostGIS
_Z, _M, _HAS_SRID = 0x80000000, 0x40000000, 0x20000000


def header(code: int, srid: int = 0) -> bytes:
    """The start of a little-endian geometry. `code` is 1000 more with Z, and 2000 more with M."""
    return struct.pack("<BII", 1, code | _HAS_SRID, srid) if srid else struct.pack("<BI", 1, code)


def counted(parts: list[bytes]) -> bytes:
    return struct.pack("<I", len(parts)) + b"".join(parts)


@dataclass(frozen=True)
class Shape:
    type_name: str
    srid: int
    stand_in: Any
    """A linear approximation that GEOS can validate."""
    fault: str | None
    """What is wrong with its structure. The stand-in then only gives its extent."""


def read(wkb: bytes) -> Shape | None:
    """None for bytes that are not WKB."""
    reader = _Reader(wkb)
    try:
        root = reader.node(0)
        points = np.concatenate([np.empty((0, 2)), *reader.sequences])
        fault = None
        try:
            if not np.isfinite(points).all():
                raise _Malformed(faults.NON_FINITE)
            stand_in = _linear(root)
        except _Malformed as malformed:
            stand_in, fault = _vertices(points), str(malformed)
    except (ValueError, TypeError, KeyError, struct.error, shapely.errors.GEOSException):
        return None
    return Shape(TYPE_NAMES[root.code], reader.srid, stand_in, fault)


def is_well_formed(wkb: bytes) -> bool:
    try:
        _Reader(wkb).node(0)
    except (ValueError, KeyError, struct.error):
        return False
    return True


def to_iso(wkb: bytes) -> bytes:
    """Convert EWKB to ISO WKB. GDAL would drop a geometry with PostGIS's flags and SRID."""
    if not wkb[4 if wkb[0] else 1]:
        return wkb
    reader = _Reader(wkb)
    reader.node(0)
    pieces, done = [], 0
    for start, end, plain in reader.headers:
        pieces += [wkb[done:start], plain]
        done = end
    return b"".join([*pieces, wkb[done:]])


def type_codes(wkb: bytes) -> set[int]:
    """The ISO codes of a geometry and, in a collection, of its members. Empty if it is not WKB."""
    code = int.from_bytes(wkb[1:5], "little" if wkb[0] else "big")
    if code < 4000 and 0 < code % 1000 < 7:
        return {code}
    reader = _Reader(wkb)
    try:
        reader.node(0)
    except (ValueError, KeyError, struct.error):
        return set()
    return {
        int.from_bytes(plain, "little" if wkb[start - 1] else "big")
        for start, _, plain in reader.headers
    }


def vertices(wkb: bytes) -> Points:
    """The x and y of readable WKB, as it stores them."""
    return np.concatenate([np.empty((0, 2)), *_coordinates(wkb)])


def moved(shapes: Sequence[bytes | None], move: Callable[[Points], Points]) -> list[bytes | None]:
    """Apply `move` to the x and y of well-formed WKB, leaving all other bytes unchanged."""
    copies = [bytearray(shape or b"") for shape in shapes]
    views = [view for copy in copies if copy for view in _coordinates(copy)]
    points, start = move(np.concatenate([np.empty((0, 2)), *views])), 0
    for view in views:
        view[:] = points[start : start + len(view)]
        start += len(view)
    return [bytes(copy) or None for copy in copies]


def _coordinates(wkb: bytes | bytearray) -> list[Points]:
    reader = _Reader(wkb)
    reader.node(0)
    return reader.views


class _Malformed(Exception):
    pass


@dataclass(frozen=True)
class _Node:
    code: int
    points: Points
    parts: list["_Node"]


class _Reader:
    def __init__(self, wkb: bytes | bytearray) -> None:
        self.wkb, self.offset, self.srid = wkb, 0, 0
        self.sequences: list[Points] = []
        self.views: list[Points] = []  # views of the same x and y in `wkb`
        self.headers: list[tuple[int, int, bytes]] = []

    def _number(self, layout: str) -> int:
        (value,) = struct.unpack_from(layout, self.wkb, self.offset)
        self.offset += struct.calcsize(layout)
        return int(value)

    def _sequence(self, code: int, order: str, dimensions: int) -> _Node:
        count = 1 if code == 1 else self._number(order + "I")
        values = np.frombuffer(self.wkb, order + "f8", count * dimensions, self.offset)
        self.offset += values.nbytes
        self.views.append(values.reshape(count, dimensions)[:, :2])
        points = self.views[-1].astype(np.float64)
        if code == 1 and np.isnan(points).all():  # how WKB writes POINT EMPTY
            points = points[:0]
        self.sequences.append(points)
        return _Node(code, points, [])

    def node(self, depth: int) -> _Node:
        order = {0: ">", 1: "<"}[self._number("B")]
        start, flagged = self.offset, self._number(order + "I")
        iso, code = divmod(flagged & 0x0FFFFFFF, 1000)
        dimensions = {0: 2, 1: 3, 2: 3, 3: 4}[iso] + bool(flagged & _Z) + bool(flagged & _M)
        if code not in TYPE_NAMES or depth > MAX_NESTING:
            raise ValueError("not a geometry, or nested too deeply")
        if flagged & _HAS_SRID:
            srid = self._number(order + "i")
            self.srid = self.srid or srid
        iso_code = code + 1000 * (iso | bool(flagged & _Z) | 2 * bool(flagged & _M))
        self.headers.append((start, self.offset, struct.pack(order + "I", iso_code)))
        if code in (1, 2, 8):
            return self._sequence(code, order, dimensions)
        count = range(self._number(order + "I"))
        if code in (3, 17):
            parts = [self._sequence(2, order, dimensions) for _ in count]
        else:
            parts = [self.node(depth + 1) for _ in count]
        return _Node(code, np.empty((0, 2)), parts)


def _vertices(points: Points) -> Any:
    return shapely.multipoints(points) if len(points) else shapely.MultiPoint()


def _all_points(node: _Node) -> Points:
    return np.concatenate([node.points, *map(_all_points, node.parts)])


def _linear(node: _Node) -> Any:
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


def _ring(node: _Node) -> Any:
    path = _path(node)
    if len(path) and (path[0] != path[-1]).any():
        raise _Malformed(faults.UNCLOSED_RING)
    if 0 < len(path) < 4:
        raise _Malformed(faults.TOO_FEW_POINTS)
    return shapely.LinearRing(path)


def _path(node: _Node) -> Points:
    points = node.points
    if node.code == 9:
        return np.concatenate([points, *map(_path, node.parts)])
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
        centre, sweep = b / 2, math.tau
    elif abs(turn) <= 1e-12 * abs(b) * abs(c):
        return np.array([start, middle])
    else:
        centre = (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * turn)
        sweep = float(np.angle((c - centre) / -centre)) % math.copysign(math.tau, turn)
    steps = max(2, math.ceil(abs(sweep) / (math.pi / 2) * _SEGMENTS_PER_QUADRANT))
    offsets = centre - centre * np.exp(1j * sweep * np.arange(steps) / steps)
    return start + np.column_stack([offsets.real, offsets.imag])
