"""KML. Every placemark is a row, whichever folder it is in."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import DECIMAL, NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.sources.reading import Reading, find_name
from spatial_health.sources.vector import records, xmlstream
from spatial_health.sources.vector.gdal_builder import GdalBuilder
from spatial_health.sources.vector.records import Record, gathered, id_among

_BUILDER = GdalBuilder(
    suffix=".kml",
    opening='<kml xmlns="http://www.opengis.net/kml/2.2"><Document>',
    closing="</Document></kml>",
)
_POSITION = re.compile(rf"{DECIMAL},{DECIMAL}(?:,{DECIMAL})?")
_COLLECTIONS = ("MultiGeometry", "gx:MultiTrack", "MultiTrack")
_LINES = ("LineString", "LinearRing", "gx:Track", "Track")
_GEOMETRIES = ("Point", "Polygon", "Model", *_LINES, *_COLLECTIONS)
_CONTAINERS = ("Document", "Folder")


def read(reading: Reading) -> Iterator[Chunk]:
    yield from records.chunks(reading, _records(reading), _BUILDER)


def _wanted(ancestors: Sequence[Element], tag: str) -> bool:
    return tag in ("Placemark", "NetworkLink") or (
        tag == "name" and ancestors[-1].tag in _CONTAINERS
    )


def _records(reading: Reading) -> Iterator[Record]:
    crs, layer, folders = crs_tools.from_srid(4326), reading.options.layer, [reading.path.stem]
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
    values = [("id", placemark.get("id"))] if placemark.get("id") else []
    for child in placemark:
        if child.tag in ("name", "description", "address"):
            values.append((child.tag, xmlstream.content(child)))
    for data in placemark.iterfind("ExtendedData//*[@name]"):
        value = data.find("value") if data.tag == "Data" else data
        values.append((data.attrib["name"], None if value is None else xmlstream.content(value)))
    return gathered(values)


def _geometry(reading: Reading, placemark: Element) -> bytes | str | None:
    try:
        parts = _parts(reading, placemark)
    except ValueError:
        return NOT_A_GEOMETRY
    if len(parts) > 1:
        parts = ["<MultiGeometry>", *parts, "</MultiGeometry>"]
    return f"<Placemark>{''.join(parts)}</Placemark>" if parts else None


def _parts(reading: Reading, parent: Element) -> list[str]:
    return [_plain(reading, child) for child in parent if child.tag in _GEOMETRIES]


def _plain(reading: Reading, geometry: Element) -> str:
    """Rewrite as Point, LineString, Polygon or MultiGeometry. GDAL drops bare rings and some holes."""
    if geometry.tag in _COLLECTIONS:
        return f"<MultiGeometry>{''.join(_parts(reading, geometry))}</MultiGeometry>"
    if geometry.tag != "Polygon":
        tag = "LineString" if geometry.tag in _LINES else "Point"
        return f"<{tag}>{_coordinates(reading, geometry)}</{tag}>"
    rings = [
        f"<{side}><LinearRing>{_coordinates(reading, ring)}</LinearRing></{side}>"
        for side in ("outerBoundaryIs", "innerBoundaryIs")
        for ring in geometry.iterfind(f"{side}/LinearRing")
    ]
    shells = len(geometry.findall("outerBoundaryIs/LinearRing"))
    if shells != min(len(rings), 1) or len(rings) < len(geometry.findall(".//coordinates")):
        raise ValueError("a polygon has one outer ring, and no coordinates outside its rings")
    return f"<Polygon>{''.join(rings)}</Polygon>"


def _coordinates(reading: Reading, geometry: Element) -> str:
    if geometry.tag == "Model":
        text = ",".join(geometry.findtext(f"Location/{n}", "") for n in ("longitude", "latitude"))
    elif geometry.tag.endswith("Track"):
        places = (child.text or "" for child in geometry if child.tag in ("gx:coord", "coord"))
        text = " ".join(",".join(place.split()) for place in places)
    else:
        text = " ".join(child.text or "" for child in geometry.iterfind("coordinates"))
    # Google Earth allows spaces around the commas.
    text = " ".join(xmlstream.words(reading, text, 1)).replace(" ,", ",").replace(", ", ",")
    positions = text.split()
    too_many = geometry.tag == "Point" and len(positions) > 1
    if too_many or not all(map(_POSITION.fullmatch, positions)):
        raise ValueError("not positions")
    return f"<coordinates>{text}</coordinates>"
