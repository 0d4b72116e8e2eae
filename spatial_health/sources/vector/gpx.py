"""GPX. Its waypoints, routes and tracks are layers."""

from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector import records, xmlstream
from spatial_health.sources.vector.gdal_builder import GdalBuilder
from spatial_health.sources.vector.records import BrokenText, Record, gathered, id_among

_LAYERS = {"wpt": "waypoints", "rte": "routes", "trk": "tracks"}
_VERTEX_LAYERS = {"route_points": "rtept", "track_points": "trkpt"}
_POINTS = ("wpt", "rtept", "trkpt")


def read(reading: Reading) -> Iterator[Chunk]:
    if not (tag := _VERTEX_LAYERS.get(reading.options.layer or "")):
        tags = reading.first_pass(_tags_by_layer) or {"waypoints": "wpt"}
        if reading.stops_at(tags):
            return
        tag = tags[reading.choose_layer(list(tags))]
    builder = GdalBuilder(
        suffix=".gpx",
        opening='<gpx version="1.1">',
        closing="</gpx>",
        layer=_LAYERS.get(tag, "waypoints"),
    )
    yield from records.chunks(reading, _records(reading, tag), builder)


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
        attributes = gathered(
            [
                (field.tag, xmlstream.content(field))
                for field in fields
                if not (len(field) or field.tag in (*_POINTS, "trkseg", "extensions"))
            ]
        )
        try:
            geometry: bytes | str = _plain(element, "wpt" if tag in _POINTS else tag)
        except ValueError:
            geometry = NOT_A_GEOMETRY
        yield geometry, crs, id_among(reading, attributes), attributes


def _plain(element: Element, tag: str) -> str:
    """The element as GPX, with only its geometry."""
    if tag not in _POINTS:
        parts = (_plain(part, part.tag) for part in element if part.tag in (*_POINTS, "trkseg"))
        return f"<{tag}>{''.join(parts)}</{tag}>"
    lon, lat = (element.get(name, "").strip() for name in ("lon", "lat"))
    if not (xmlstream.NUMBER.fullmatch(lon) and xmlstream.NUMBER.fullmatch(lat)):
        raise ValueError("not a position")
    return f'<{tag} lon="{lon}" lat="{lat}"/>'
