"""GPX. Its waypoints, routes and tracks are layers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import DECIMAL, NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector import records, xmlstream
from spatial_health.sources.vector.geojson_geometry import to_wkb
from spatial_health.sources.vector.records import BrokenText, Record, id_among, numbered

_LAYERS = {"wpt": "waypoints", "rte": "routes", "trk": "tracks"}
_VERTEX_LAYERS = {"route_points": "rtept", "track_points": "trkpt"}
_POINTS = ("wpt", "rtept", "trkpt")


def read(reading: Reading) -> Iterator[Chunk]:
    if not (tag := _VERTEX_LAYERS.get(reading.options.layer or "")):
        tags = reading.first_pass(_tags_by_layer) or {"waypoints": "wpt"}
        if reading.stops_at(tags):
            return
        tag = tags[reading.choose_layer(list(tags))]
    yield from records.chunks(reading, _records(reading, tag))


def _elements(reading: Reading, *tags: str) -> Iterator[Element]:
    for ancestors, element in xmlstream.elements(reading, lambda _, tag: tag in tags):
        if ancestors:
            yield element
        elif element.tag != "gpx":
            raise ConfigError(f"{reading.name} is not GPX: it starts with <{element.tag}>")


def _tags_by_layer(reading: Reading) -> dict[str, str]:
    """The XML tag of each non-empty layer."""
    tags = {}
    with suppress(BrokenText):  # the main read reports it
        for element in _elements(reading, *_LAYERS):
            tags[_LAYERS[element.tag]] = element.tag
    return tags


def _records(reading: Reading, tag: str) -> Iterator[Record]:
    crs = crs_tools.from_srid(4326)
    for element in _elements(reading, tag):
        fields = [*element, *element.iterfind("extensions/*")]
        attributes = numbered(
            [
                (field.tag, xmlstream.content(field))
                for field in fields
                if not (len(field) or field.tag in (*_POINTS, "trkseg", "extensions"))
            ]
        )
        yield _geometry(element), crs, id_among(reading, attributes), attributes


def _geometry(element: Element) -> bytes:
    if not all(_has_position(point) for point in element.iter() if point.tag in _POINTS):
        return NOT_A_GEOMETRY
    if element.tag == "rte":
        return to_wkb({"type": "LineString", "coordinates": _positions(element, "rtept")})
    if element.tag == "trk":
        lines = [_positions(segment, "trkpt") for segment in element.iterfind("trkseg")]
        return to_wkb({"type": "MultiLineString", "coordinates": lines})
    return to_wkb({"type": "Point", "coordinates": _positions(element, ".")[0]})


def _has_position(point: Element) -> bool:
    return all(re.fullmatch(DECIMAL, point.get(name, "").strip()) for name in ("lon", "lat"))


def _positions(parent: Element, path: str) -> list[list[float]]:
    return [[float(own.attrib["lon"]), float(own.attrib["lat"])] for own in parent.iterfind(path)]
