"""GeoJSON and GeoJSON sequences.

GDAL is not used here. It drops a record, a part or a hole that it cannot parse without an error,
which would pass a bad batch, and it follows a linked CRS over the network.
"""

import os
import re
import struct
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkb import MAX_NESTING, TYPE_CODES, counted, header
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS
from spatial_health.sources import reading as limits
from spatial_health.sources.attributes import record_batch
from spatial_health.sources.reading import NotSpatial, Reading
from spatial_health.sources.vector.jsonstream import BrokenJson, JsonStream, ValueTooLong

SEQUENCE_SUFFIXES = (".geojsonl", ".geojsons", ".geojsonseq", ".ndjson", ".jsonl")
_DEFAULT_CRS = {"properties": {"name": "OGC:CRS84"}}
_CRS_NAME = re.compile(
    r"(?:urn:|https?://www\.opengis\.net/def/crs/)[\w.:/,-]+|\w+::?\w+|\w+\[.*", re.S
)
_Record = tuple[bytes | None, Any, dict[str, Any]]
"""A feature's geometry, id and attributes."""
_CODES = {name: code for name, code in TYPE_CODES.items() if code <= 7}


def read(reading: Reading) -> Iterator[Chunk]:
    try:
        yield from _read(reading)
    except ValueTooLong:
        raise limits.too_large(reading.name) from None


def _read(reading: Reading) -> Iterator[Chunk]:
    document = Document(reading)
    if _ends_with_crs(reading):  # rows need their CRS as they are read, so fetch it first
        with suppress(BrokenJson):
            for _ in document.features():
                pass

    rows: list[_Record] = []
    crs_member: Any = None
    size, broken, wanted = 0, None, reading.options.attributes
    try:
        for feature in document.features():
            geometry, own_crs, identifier = _unpack(feature, reading.options.id_column or "id")
            member = own_crs or document.crs
            if rows and (member != crs_member or size > CHUNK_BYTES or len(rows) >= MAX_CHUNK_ROWS):
                yield _chunk(reading, rows, crs_member)
                rows, size = [], 0
            rows.append((geometry, identifier, _attributes(feature) if wanted else {}))
            crs_member, size = member, size + len(geometry or b"")
    except BrokenJson as error:
        broken = error
    if rows:
        yield _chunk(reading, rows, crs_member)
    if broken and not reading.rows_read:
        raise CouldNotCheck(f"{reading.name} does not open as UTF-8 JSON: {broken}")
    if broken:
        reading.damaged(f"breaks off at {broken}")


def _ends_with_crs(reading: Reading) -> bool:
    with reading.path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 8192))
        tail = file.read()
    return b'"crs"' in tail[tail.rfind(b'"coordinates"') + 1 :]


class Document:
    """The features of a collection, of a bare array, or of a sequence of either or of features."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.crs: Any = _DEFAULT_CRS
        self._is_collection = False

    def features(self) -> Iterator[Any]:
        reading, recognised = self._reading, False
        with reading.path.open(encoding="utf-8-sig", errors="replace") as file:
            stream = JsonStream(file, limits.MAX_GEOMETRY_BYTES)
            if not stream.peek() and reading.path.suffix.lower() not in SEQUENCE_SUFFIXES:
                raise CouldNotCheck(f"{reading.name} does not open: it is empty")
            while start := stream.peek():
                values = stream.elements() if start == "[" else self._object(stream)
                for value in values:
                    if not (recognised or self._is_collection or _is_geojson(value)):
                        raise NotSpatial(f"{reading.name} is JSON, but not GeoJSON")
                    recognised = True
                    yield value

    def _object(self, stream: JsonStream) -> Iterator[Any]:
        members: dict[str, Any] = {}
        streamed = False
        for key in stream.keys():  # noqa: SIM118 (not a dict)
            if key == "features" and stream.peek() == "[":
                crs = members.get("crs", self.crs)
                self.crs, self._is_collection, streamed = crs, True, True
                yield from stream.elements()
            else:
                members[key] = stream.value()
        if not streamed:
            yield members
        elif members.get("crs", self.crs) != self.crs:
            self.crs = members["crs"]
            if self._reading.rows_read:
                raise CouldNotCheck(f"{self._reading.name} names its CRS long after its features")


def _is_geojson(value: Any) -> bool:
    return isinstance(value, dict) and (
        "geometry" in value or str(value.get("type")).upper() in _CODES
    )


def _unpack(feature: Any, id_key: str) -> tuple[bytes | None, Any, Any]:
    """A feature's geometry as WKB, the CRS that it names for itself, and its id."""
    if not isinstance(feature, dict):
        return NOT_A_GEOMETRY, None, None
    properties = feature.get("properties")
    identifier = feature.get(
        id_key, properties.get(id_key) if isinstance(properties, dict) else None
    )
    bare = "coordinates" in feature or "geometries" in feature
    if (geometry := feature if bare else feature.get("geometry")) is None:
        return None, None, identifier
    try:
        return _to_wkb(geometry), geometry.get("crs") or feature.get("crs"), identifier
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
        return NOT_A_GEOMETRY, None, identifier


def _attributes(feature: Any) -> dict[str, Any]:
    if not isinstance(feature, dict):
        return {}
    properties = feature.get("properties")
    own_id = {"id": feature["id"]} if "id" in feature else {}
    return own_id | (properties if isinstance(properties, dict) else {})


class _HasHeights(Exception):
    pass


def _to_wkb(geometry: dict[str, Any]) -> bytes:
    try:
        return _encode(geometry, 0, iso=0)
    except _HasHeights:
        return _encode(geometry, 0, iso=1000)


def _encode(geometry: dict[str, Any], depth: int, iso: int) -> bytes:
    code = _CODES[geometry["type"].upper()]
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
        return _positions([coordinates or [np.nan, np.nan]], iso)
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
    return array("d", list(chain.from_iterable(positions))).tobytes()  # refuses text and null


def _chunk(reading: Reading, rows: list[_Record], crs_member: Any) -> Chunk:
    names = dict.fromkeys(name for *_, values in rows for name in values)
    columns = ((name, [values.get(name) for *_, values in rows]) for name in names)
    return Chunk(
        wkb=np.array([geometry for geometry, *_ in rows], dtype=object),
        row=reading.next_rows(len(rows), lambda i: rows[i][1]),
        crs=reading.options.or_assumed(_crs(crs_member)),
        attributes=record_batch(columns) if reading.options.attributes else None,
    )


def _crs(member: Any) -> Crs:
    if member is None:  # GeoJSON 2008: a null crs means that none can be assumed
        return NO_CRS
    properties = member.get("properties") if isinstance(member, dict) else {"name": member}
    if isinstance(properties, dict):
        name = str(properties.get("name") or f"EPSG:{properties.get('code', '')}")
        if _CRS_NAME.fullmatch(name):
            return crs_tools.from_definition(name)
    return Crs(label="a linked or unreadable CRS")
