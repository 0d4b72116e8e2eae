"""The named geometries that the tests share, as WKT or hex WKB."""

import struct


def square(x, y, size=10, srid=25832):
    return f"SRID={srid};POLYGON(({x} {y},{x + size} {y},{x + size} {y + size},{x} {y + size},{x} {y}))"


def parcels(count, x=500_000, y=5_700_000, srid=25832):
    return [square(x + 20 * (i % 10), y + 20 * (i // 10), srid=srid) for i in range(count)]


def points(*positions, srid=4326):
    return [f"SRID={srid};POINT({x} {y})" for x, y in positions]


def _hex(code, *body, layout):
    return struct.pack(f"<BII{layout}", 1, code | 0x20000000, 25832, *body).hex()


def _wkt(text):
    return f"SRID=25832;{text}"


BOWTIE = _wkt(
    "POLYGON((500000 5700000,500010 5700010,500010 5700000,500000 5700010,500000 5700000))"
)
# Its lesser lobe is about 1% of it.
SLIGHT_BOWTIE = _wkt(
    "POLYGON((500000 5700000,500010 5700000,500010 5700010,500011 5700009,500000 5700009,500000 5700000))"
)
LYON = [(4.80, 45.70), (4.90, 45.80), (4.84, 45.76), (4.86, 45.73)]

_SQUARE = "(1000 1000,1010 1000,1010 1010,1000 1010,1000 1000)"
_KNOT = "(1000 1000,1010 1010,1010 1000,1000 1010,1000 1000)"
_WALL = "((1000 1000 0,1000 1000 9,1000 1010 9,1000 1000 0))"
_CIRCLE = "CIRCULARSTRING(1000 1000,1010 1010,1020 1000,1010 990,1000 1000)"

SOUND = {
    "point": _wkt("POINT(1000 1000)"),
    "point_zm": _wkt("POINT ZM (1000 1000 3 4)"),
    "line_m": _wkt("LINESTRING M (1000 1000 1,1001 1001 2)"),
    "self_crossing_line": _wkt(f"LINESTRING{_KNOT}"),
    "clockwise": _wkt("POLYGON((1000 1000,1000 1010,1010 1010,1000 1000))"),
    "holed": _wkt(f"POLYGON({_SQUARE},(1002 1002,1004 1002,1004 1004,1002 1002))"),
    "empty_curve_member": _wkt(f"MULTISURFACE(CURVEPOLYGON EMPTY,({_SQUARE}))"),
    "circle": _wkt(f"CURVEPOLYGON({_CIRCLE})"),
    "two_point_circle": _wkt("CURVEPOLYGON(CIRCULARSTRING(1000 1000,1010 1000,1000 1000))"),
    "clockwise_arc": _wkt("CIRCULARSTRING(1000 1000,1003 1009,1020 1000)"),
    "straight_arc": _wkt("CIRCULARSTRING(1000 1000,1001 1001,1002 1002)"),
    "compound": _wkt(
        "CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(1000 1000,1005 995,1010 1000),(1010 1000,1005 1010,1000 1000)))"
    ),
    "multisurface": _wkt(
        f"MULTISURFACE(CURVEPOLYGON({_CIRCLE}),((900 900,910 900,910 910,900 900)))"
    ),
    "multicurve": _wkt(f"MULTICURVE({_CIRCLE},(900 900,910 910))"),
    "triangle": _wkt("TRIANGLE((1000 1000,1010 1000,1010 1010,1000 1000))"),
    "wall": _wkt(f"POLYHEDRALSURFACE Z ({_WALL})"),
    "tin": _wkt(f"TIN Z ({_WALL})"),
    "curve_in_collection": _wkt(f"GEOMETRYCOLLECTION({_CIRCLE},POINT EMPTY)"),
    "wall_in_collection": _wkt(
        f"GEOMETRYCOLLECTION Z (GEOMETRYCOLLECTION Z (POLYHEDRALSURFACE Z ({_WALL})))"
    ),
    "overlapping_members": _wkt(f"GEOMETRYCOLLECTION(POLYGON({_SQUARE}),POLYGON({_SQUARE}))"),
}

# Each with the reason that both engines must give.
BAD = {
    "missing": (None, "missing"),
    "empty_point": (_wkt("POINT EMPTY"), "empty"),
    "empty_polygon": (_wkt("POLYGON EMPTY"), "empty"),
    "empty_curve": (_wkt("CURVEPOLYGON EMPTY"), "empty"),
    "empty_surface": (_wkt("POLYHEDRALSURFACE EMPTY"), "empty"),
    "empty_members": (_wkt("GEOMETRYCOLLECTION(POINT EMPTY,LINESTRING EMPTY)"), "empty"),
    "nan_point": (_wkt("POINT(NaN NaN)"), "empty"),
    "half_nan_point": (_wkt("POINT(NaN 1000)"), "non-finite coordinate"),
    "nan_in_line": (_wkt("LINESTRING(0 0,NaN 1,9000 9000)"), "non-finite coordinate"),
    "nan_in_arc": (_wkt("CIRCULARSTRING(0 0,NaN 1,9000 9000)"), "non-finite coordinate"),
    "nan_in_surface": (_wkt("TIN(((0 0,NaN 1,9 9,0 0)))"), "non-finite coordinate"),
    "infinite_point": (_hex(1, float("inf"), 1000, layout="2d"), "non-finite coordinate"),
    "minus_infinity": (_hex(1, 1000, float("-inf"), layout="2d"), "non-finite coordinate"),
    "bowtie": (_wkt(f"POLYGON({_KNOT})"), "self-intersection"),
    "hole_outside": (_wkt(f"POLYGON({_SQUARE},(1 1,2 1,2 2,1 1))"), "hole lies outside shell"),
    "unclosed": (
        _hex(3, 1, 4, 1000, 1000, 1010, 1000, 1010, 1010, 1000, 1010, layout="II8d"),
        "unclosed ring",
    ),
    "short_ring": (
        _hex(3, 1, 3, 1000, 1000, 1010, 1000, 1000, 1000, layout="II6d"),
        "too few points",
    ),
    "one_point_ring": (_hex(3, 1, 1, 1000, 1000, layout="II2d"), "too few points"),
    "two_point_arc": (_hex(8, 2, 1000, 1000, 1010, 1000, layout="I4d"), "too few points"),
    "one_point_line": (_hex(2, 1, 1000, 1000, layout="I2d"), "too few points"),
    "overlapping_circles": (
        _wkt(f"MULTISURFACE(CURVEPOLYGON({_CIRCLE}),({_SQUARE}))"),
        "self-intersection",
    ),
    "bowtie_beside_surface": (
        _wkt(f"GEOMETRYCOLLECTION(POLYHEDRALSURFACE(({_SQUARE})),POLYGON({_KNOT}))"),
        "self-intersection",
    ),
}
