"""Reads and edits WKB and EWKB at the byte level, for every geometry type that PostGIS stores."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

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
ERRORS = (ValueError, KeyError, struct.error)
"""What `Parsed` raises for bytes that are not WKB."""
_Z, _M, _HAS_SRID = 0x80000000, 0x40000000, 0x20000000


def header(code: int, srid: int = 0) -> bytes:
    """The start of a little-endian geometry. `code` is 1000 more with Z, and 2000 more with M."""
    return struct.pack("<BII", 1, code | _HAS_SRID, srid) if srid else struct.pack("<BI", 1, code)


def counted(parts: list[bytes]) -> bytes:
    return struct.pack("<I", len(parts)) + b"".join(parts)


def is_well_formed(wkb: bytes) -> bool:
    try:
        Parsed(wkb)
    except ERRORS:
        return False
    return True


def to_iso(wkb: bytes) -> bytes:
    """Convert EWKB to ISO WKB. GDAL would drop a geometry with PostGIS's flags and SRID."""
    if not wkb[4 if wkb[0] else 1]:
        return wkb
    pieces, done = [], 0
    for start, end, code in Parsed(wkb).headers:
        pieces += [wkb[done:start], code.to_bytes(4, "little" if wkb[start - 1] else "big")]
        done = end
    return b"".join([*pieces, wkb[done:]])


def type_codes(wkb: bytes) -> set[int]:
    """The ISO codes of a geometry and, in a collection, of its members. Empty if it is not WKB."""
    code = int.from_bytes(wkb[1:5], "little" if wkb[0] else "big")
    if code < 4000 and 0 < code % 1000 < 7:
        return {code}
    try:
        return {code for _, _, code in Parsed(wkb).headers}
    except ERRORS:
        return set()


def vertices(wkb: bytes) -> Points:
    """The x and y of readable WKB, as it stores them."""
    return np.concatenate([np.empty((0, 2)), *Parsed(wkb).views])


def moved(shapes: Sequence[bytes | None], move: Callable[[Points], Points]) -> list[bytes | None]:
    """Apply `move` to the x and y of well-formed WKB, leaving all other bytes unchanged."""
    copies = [bytearray(shape or b"") for shape in shapes]
    views = [view for copy in copies if copy for view in Parsed(copy).views]
    points = move(np.concatenate([np.empty((0, 2)), *views]))
    start = 0
    for view in views:
        view[:] = points[start : start + len(view)]
        start += len(view)
    return [bytes(copy) or None for copy in copies]


@dataclass(frozen=True)
class Node:
    """A geometry or a ring. It has either points or parts."""

    code: int
    points: Points
    parts: list["Node"]


class Parsed:
    def __init__(self, wkb: bytes | bytearray) -> None:
        self.wkb, self.offset, self.srid = wkb, 0, 0
        self.views: list[Points] = []
        """The x and y of each coordinate sequence, as a view of `wkb`."""
        self.headers: list[tuple[int, int, int]] = []
        """For the geometry and each member: the span of its type and SRID, and its ISO code."""
        self.root = self._node(0)

    def _number(self, layout: str) -> int:
        (value,) = struct.unpack_from(layout, self.wkb, self.offset)
        self.offset += struct.calcsize(layout)
        return int(value)

    def _sequence(self, code: int, order: str, dimensions: int) -> Node:
        count = 1 if code == 1 else self._number(order + "I")
        values = np.frombuffer(self.wkb, order + "f8", count * dimensions, self.offset)
        self.offset += values.nbytes
        self.views.append(values.reshape(count, dimensions)[:, :2])
        points = self.views[-1].astype(np.float64)
        if code == 1 and np.isnan(points).all():  # how WKB writes POINT EMPTY
            points = points[:0]
        return Node(code, points, [])

    def _node(self, depth: int) -> Node:
        order = {0: ">", 1: "<"}[self._number("B")]
        start = self.offset
        flagged = self._number(order + "I")
        iso, code = divmod(flagged & 0x0FFFFFFF, 1000)
        dimensions = {0: 2, 1: 3, 2: 3, 3: 4}[iso] + bool(flagged & _Z) + bool(flagged & _M)
        if code not in TYPE_NAMES or depth > MAX_NESTING:
            raise ValueError("not a geometry, or nested too deeply")
        if flagged & _HAS_SRID:
            srid = self._number(order + "i")
            self.srid = self.srid or srid
        iso_code = code + 1000 * (iso | bool(flagged & _Z) | 2 * bool(flagged & _M))
        self.headers.append((start, self.offset, iso_code))
        if code in (1, 2, 8):
            return self._sequence(code, order, dimensions)
        count = range(self._number(order + "I"))
        if code in (3, 17):
            parts = [self._sequence(2, order, dimensions) for _ in count]
        else:
            parts = [self._node(depth + 1) for _ in count]
        return Node(code, np.empty((0, 2)), parts)
