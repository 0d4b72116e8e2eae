"""A GeoJSON geometry as WKB. Shapely would close an unclosed ring without a word."""

import struct
from array import array
from itertools import chain
from math import nan
from typing import Any

from spatial_health.geo.wkb import MAX_NESTING, TYPE_CODES, counted, header
from spatial_health.geo.wkt import NOT_A_GEOMETRY

CODES = {name: code for name, code in TYPE_CODES.items() if code <= 7}
MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError)
"""What JSON of the wrong shape makes Python raise."""


class _HasHeights(Exception):
    pass


def to_wkb(geometry: Any) -> bytes:
    """`NOT_A_GEOMETRY` for anything else."""
    try:
        try:
            return _encode(geometry, 0, iso=0)
        except _HasHeights:
            return _encode(geometry, 0, iso=1000)
    except MALFORMED:
        return NOT_A_GEOMETRY


def _encode(geometry: dict[str, Any], depth: int, iso: int) -> bytes:
    code = CODES[geometry["type"].upper()]
    if code < 7:
        return header(code + iso) + _body(geometry["coordinates"], code, iso)
    if depth >= MAX_NESTING:
        raise ValueError("nested too deeply")
    return header(code + iso) + counted(
        [_encode(part, depth + 1, iso) for part in geometry["geometries"]]
    )


def _body(coordinates: list[Any], code: int, iso: int) -> bytes:
    if not isinstance(coordinates, list):
        raise TypeError("coordinates are a list")
    if code == 1:
        return _positions([coordinates or [nan, nan]], iso)
    if code == 2:
        return struct.pack("<I", len(coordinates)) + _positions(coordinates, iso)
    if code == 3:
        return counted([_body(ring, 2, iso) for ring in coordinates])
    return counted([header(code - 3 + iso) + _body(part, code - 3, iso) for part in coordinates])


def _positions(positions: list[Any], iso: int) -> bytes:
    if iso:  # a height is not judged, so one that is absent or null does no harm
        positions = [(p[0], p[1], (p[2] if len(p) > 2 else 0) or 0) for p in positions]
    elif set(map(len, positions)) - {2}:
        raise _HasHeights
    numbers = list(chain.from_iterable(positions))
    if bool in map(type, numbers):
        raise TypeError("true and false are no numbers")
    return array("d", numbers).tobytes()  # refuses text and null
