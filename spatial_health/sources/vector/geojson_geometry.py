"""Encodes a GeoJSON geometry as WKB. Shapely would silently close an unclosed ring."""

import struct
from itertools import chain
from math import nan
from typing import Any

from spatial_health.geo.wkb import MAX_NESTING, TYPE_CODES, counted, header
from spatial_health.geo.wkt import NOT_A_GEOMETRY

CODES = {name: code for name, code in TYPE_CODES.items() if code <= 7}
MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError, struct.error)
"""The exceptions that JSON with the wrong structure can raise."""
Z, M = 1000, 2000
"""The offsets that Z and M add to an ISO WKB type code."""
_SIX_ZEROS = bytes(6)
"""A prefilter for booleans: packed, 0.0 and 1.0 have six zero bytes, and most coordinates do not."""


class _NotFlat(Exception):
    pass


def to_wkb(geometry: Any, beyond_xy: int = Z) -> bytes:
    """The WKB, or `NOT_A_GEOMETRY` if malformed. `beyond_xy` says if extra values are Z or M."""
    try:
        try:
            return _encode(geometry, 0, iso=0)
        except _NotFlat:
            return _encode(geometry, 0, iso=beyond_xy)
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


def padded(positions: list[Any], iso: int) -> list[Any]:
    """Pad positions to the dimensions of `iso`. A missing Z becomes 0, and a missing M NaN."""

    def m(rest: list[Any]) -> Any:
        return nan if rest in ([], [None], ["NaN"]) else rest[0]

    if iso == M:
        return [(p[0], p[1], m(p[2:3])) for p in positions]
    with_z = [(p[0], p[1], (p[2] if len(p) > 2 else 0) or 0) for p in positions]
    if iso == Z:
        return with_z
    return [(*xyz, m(p[3:4])) for xyz, p in zip(with_z, positions, strict=True)]


def _positions(positions: list[Any], iso: int) -> bytes:
    if iso:
        positions = padded(positions, iso)
    elif set(map(len, positions)) - {2}:
        raise _NotFlat
    numbers = [*chain.from_iterable(positions)]
    found = struct.pack(f"<{len(numbers)}d", *numbers)  # refuses text and null
    if _SIX_ZEROS in found and bool in map(type, numbers):
        raise TypeError("true and false are not numbers")
    return found
