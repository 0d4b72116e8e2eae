"""KML. Every placemark is a row, whichever folder it is in.

GDAL is not used here: it reads `abc` as 0, and drops bare rings and some holes.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import DECIMAL, NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.sources.reading import Reading, find_name
from spatial_health.sources.vector import records, xmlstream
from spatial_health.sources.vector.geojson_geometry import to_wkb
from spatial_health.sources.vector.records import Record, id_among, numbered, with_own

_POSITION = re.compile(rf"{DECIMAL},{DECIMAL}(?:,{DECIMAL})?")
_COLLECTIONS = ("MultiGeometry", "gx:MultiTrack", "MultiTrack")
_LINES = ("LineString", "LinearRing", "gx:Track", "Track")
_GEOMETRIES = ("Point", "Polygon", "Model", *_LINES, *_COLLECTIONS)
_CONTAINERS = ("Document", "Folder")


def read(reading: Reading) -> Iterator[Chunk]:
    yield from records.chunks(reading, _records(reading))


def _wanted(ancestors: Sequence[Element], tag: str) -> bool:
    return tag in ("Placemark", "NetworkLink") or (
        tag == "name" and ancestors[-1].tag in _CONTAINERS
    )


def _records(reading: Reading) -> Iterator[Record]:
    crs = crs_tools.from_srid(4326)
    layer = reading.options.layer
    folders = [reading.path.stem]
    for ancestors, element in xmlstream.elements(reading, _wanted):
        if not ancestors:
            if element.tag not in ("kml", *_CONTAINERS):
                raise ConfigError(f"{reading.name} is not KML: it starts with <{element.tag}>")
        elif element.tag == "name":
            folders.append(name := (element.text or "").strip())
            ancestors[-1].set("name", name)
        elif element.tag == "NetworkLink":
            reading.links += [unquote((link.text or "").strip()) for link in element.iter("href")]
        elif not layer or find_name(layer, [folders[0], *(a.get("name", "") for a in ancestors)]):
            attributes = _attributes(element)
            yield _geometry(reading, element), crs, id_among(reading, attributes), attributes
    if layer and not reading.one_of_several:
        reading.choose_layer(list(dict.fromkeys(folders)))  # raises if there is no such folder


def _attributes(placemark: Element) -> dict[str, str | None]:
    own = {"id": placemark.get("id")} if placemark.get("id") else {}
    for child in placemark:
        if child.tag in ("name", "description", "address"):
            own[child.tag] = xmlstream.content(child)
    values = []
    for data in placemark.iterfind("ExtendedData//*[@name]"):
        value = data.find("value") if data.tag == "Data" else data
        values.append((data.attrib["name"], None if value is None else xmlstream.content(value)))
    return with_own(own, numbered(values))


def _geometry(reading: Reading, placemark: Element) -> bytes | None:
    try:
        parts = _parts(reading, placemark)
    except ValueError:
        return NOT_A_GEOMETRY
    return to_wkb(_collection(parts) if len(parts) > 1 else parts[0]) if parts else None


def _parts(reading: Reading, parent: Element) -> list[dict[str, Any]]:
    return [_as_geojson(reading, child) for child in parent if child.tag in _GEOMETRIES]


def _collection(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """A multi-geometry if all parts are of one simple type, as GDAL has it."""
    if {part["type"] for part in parts} in ({"Point"}, {"LineString"}, {"Polygon"}):
        return {
            "type": f"Multi{parts[0]['type']}",
            "coordinates": [p["coordinates"] for p in parts],
        }
    return {"type": "GeometryCollection", "geometries": parts}


def _as_geojson(reading: Reading, geometry: Element) -> dict[str, Any]:
    if geometry.tag in _COLLECTIONS:
        return _collection(_parts(reading, geometry))
    if geometry.tag in _LINES:
        return {"type": "LineString", "coordinates": _positions(reading, geometry)}
    if geometry.tag != "Polygon":
        (position,) = _positions(reading, geometry) or [[]]
        return {"type": "Point", "coordinates": position}
    shells = geometry.findall("outerBoundaryIs/LinearRing")
    rings = [*shells, *geometry.iterfind("innerBoundaryIs/LinearRing")]
    if len(shells) != min(len(rings), 1) or len(rings) < len(geometry.findall(".//coordinates")):
        raise ValueError("a polygon has one outer ring, and no coordinates outside its rings")
    return {"type": "Polygon", "coordinates": [_positions(reading, ring) for ring in rings]}


def _positions(reading: Reading, geometry: Element) -> list[list[float]]:
    if geometry.tag == "Model":
        text = ",".join(geometry.findtext(f"Location/{n}", "") for n in ("longitude", "latitude"))
    elif geometry.tag.endswith("Track"):
        places = (child.text or "" for child in geometry if child.tag in ("gx:coord", "coord"))
        text = " ".join(",".join(place.split()) for place in places)
    else:
        text = " ".join(child.text or "" for child in geometry.iterfind("coordinates"))
    # Google Earth allows spaces around the commas.
    text = " ".join(xmlstream.words(reading, text, 1)).replace(" ,", ",").replace(", ", ",")
    if not all(map(_POSITION.fullmatch, positions := text.split())):
        raise ValueError("not positions")
    return [[*map(float, position.split(","))] for position in positions]
