"""GML, as a WFS sends it or as a file. Each type of feature is a layer. No schema is read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from xml.etree.ElementTree import Element

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources.paging import Page, whole_number
from spatial_health.sources.reading import NotSpatial, Reading, require_column
from spatial_health.sources.vector import records, xmlstream
from spatial_health.sources.vector.gdal_builder import GdalBuilder
from spatial_health.sources.vector.records import BrokenText, Record, id_among

_BUILDER = GdalBuilder(
    suffix=".gml",
    opening='<FeatureCollection xmlns:gml="http://www.opengis.net/gml">',
    closing="</FeatureCollection>",
    open_options={"WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO", "CONSIDER_EPSG_AS_URN": "NO"},
)
_GEOMETRY = re.compile(
    r"gml:(?:[A-Z]\w*)?(?:Point|LineString|Curve|Polygon|Surface|Solid|Geometry|Tin|Triangle)"
)
_BOXES = ("gml:Envelope", "gml:Box")
_NUMBERS = ("gml:pos", "gml:posList", "gml:coordinates", "gml:X", "gml:Y", "gml:Z")
_ERROR_REPLIES = ("ExceptionReport", "ServiceExceptionReport", "Error")
_GERMAN_UTM = re.compile(r"urn:adv:crs:ETRS89_UTM(3[123])\b")  # a register that PROJ lacks
_EPSG = re.compile(r"EPSG(?:\.xml#|:[\d.]*:|:|/[\d.]+/)(\d{1,9})\b", re.IGNORECASE)


def read(reading: Reading) -> Iterator[Chunk]:
    layers = _geometry_properties(reading)
    spatial = [name for name, properties in layers.items() if properties] or list(layers)
    layer = reading.choose_layer(spatial) if layers else ""
    column = next(iter(layers.get(layer, ())), None)
    if layers and reading.options.geometry_column:
        column = require_column(reading.options.geometry_column, list(layers[layer]), reading.name)
    yield from records.chunks(reading, _records(reading, layer, column), _BUILDER)


def _is_member(element: Element) -> bool:
    return element.tag.lower().endswith(("member", "members"))


def _wanted(ancestors: Sequence[Element], tag: str) -> bool:
    if _is_member(ancestors[-1]):
        return not tag.endswith("FeatureCollection")
    return tag in (*_BOXES, "truncatedResponse") or bool(_GEOMETRY.fullmatch(tag))


def _geometry_properties(reading: Reading) -> dict[str, dict[str, None]]:
    """By type of feature, the properties that have a geometry, in the order in which they appear."""
    layers: dict[str, dict[str, None]] = {}
    root, loose_geometry = "", False
    with suppress(BrokenText):  # the main read reports it
        for ancestors, element in xmlstream.elements(reading, _wanted):
            if not ancestors:
                root = element.tag
            elif _is_member(ancestors[-1]):
                layers.setdefault(element.tag, {}).update(dict.fromkeys(_geometries(element)))
            elif _GEOMETRY.fullmatch(element.tag):
                loose_geometry = True
    is_collection = root.endswith("FeatureCollection") or any(layers.values())
    # Metadata is XML too, and may outline its dataset in GML.
    is_document = reading.path.suffix.lower() == ".xml" and not is_collection
    if is_document and root not in (*_ERROR_REPLIES, "kml", "gpx", "osm"):
        raise NotSpatial(f"{reading.name} is not GML: it has no features")
    if root and not is_collection:
        raise ConfigError(f"{reading.name} is not a GML collection: it starts with <{root}>")
    if loose_geometry:
        raise ConfigError(f"{reading.name} has geometry outside its feature members: convert it")
    return layers


def _geometries(feature: Element) -> dict[str, list[Element]]:
    found: dict[str, list[Element]] = {}
    for child in feature:
        geometry = next((part for part in child.iter() if _GEOMETRY.fullmatch(part.tag)), None)
        if geometry is not None:
            found.setdefault(child.tag, []).append(geometry)
    return found


def _records(reading: Reading, layer: str, column: str | None) -> Iterator[Record]:
    stated: dict[str, str] = {}
    defaults: dict[str, str] = {}
    members, first = 0, None
    for ancestors, element in xmlstream.elements(reading, _wanted):
        if not ancestors:
            stated = element.attrib
        elif _is_member(ancestors[-1]):
            members += 1
            if element.tag == layer:
                yield (record := _record(reading, element, column, defaults))
                first = first or record
        elif element.tag in _BOXES:
            defaults = element.attrib
        elif element.tag == "truncatedResponse":
            reading.damaged("says that the server cut its reply short")
    page = Page(
        file=reading.name,
        rows=members,
        matched=whole_number(stated.get("numberMatched")),
        more_follow="next" in stated,
        first_row=records.identity(first) if first else None,
    )
    returned = whole_number(stated.get("numberReturned"), stated.get("numberOfFeatures"))
    reading.add_page(page, returned=returned)


def _record(
    reading: Reading, feature: Element, column: str | None, defaults: dict[str, str]
) -> Record:
    geometries = _geometries(feature)
    attributes: dict[str, str | None] = {
        name.replace(":", "_"): feature.get(name) for name in ("gml:id", "fid") if feature.get(name)
    }
    for child in feature:
        if child.tag not in (*geometries, column, "gml:boundedBy"):
            attributes[child.tag.removeprefix("gml:")] = xmlstream.content(child) or child.get(
                "href"
            )
    identifier = id_among(reading, attributes) or attributes.get("gml_id")
    if not (parts := geometries.get(column or "")):
        return None, _crs(defaults.get("srsName", ""))[0], identifier, attributes

    # A geometry without a CRS has that of its feature's box, or else of its collection's.
    boxes = [box.attrib for box in feature.iter() if box.tag in _BOXES]
    inherited = defaults | (boxes[0] if boxes else {})
    names = {inner.get("srsName", "") for part in parts for inner in part.iter()} - {""}
    crs, safe_name = _crs(min(names, default=inherited.get("srsName", "")))
    geometry = parts[0]
    if len(parts) > 1:
        geometry = Element("gml:MultiGeometry")
        for part in parts:
            geometry.append(member := Element("gml:geometryMember"))
            member.append(part)
    if len({_crs(name) for name in names}) > 1 or not _screen(reading, geometry):
        return NOT_A_GEOMETRY, crs, identifier, attributes
    if safe_name:
        geometry.set("srsName", safe_name)
    if "srsDimension" in inherited:
        geometry.attrib.setdefault("srsDimension", inherited["srsDimension"])
    text = f"<gml:featureMember><row><g>{xmlstream.as_text(geometry)}</g></row></gml:featureMember>"
    return text, crs, identifier, attributes


def _screen(reading: Reading, geometry: Element) -> bool:
    """Whether all of it is there, as numbers. Removes what GDAL need not see."""
    for element in geometry.iter():
        if "href" in element.attrib and not len(element):
            return False  # a part that is kept elsewhere
        for name in ("srsName", "href", "schemaLocation", "gml:id"):
            element.attrib.pop(name, None)
        if element.tag in _NUMBERS:
            text = element.text or ""
            if element.tag == "gml:coordinates":
                for separator in (element.get("cs", ","), element.get("ts", " ")):
                    text = text.replace(separator or " ", " ")
                text = text.replace(element.get("decimal") or ".", ".")
            numbers = xmlstream.words(reading, text, 2)
            too_many = element.tag == "gml:pos" and len(numbers) > 4
            if too_many or not all(map(xmlstream.NUMBER.fullmatch, numbers)):
                return False
    return True


@lru_cache(maxsize=64)
def _crs(name: str) -> tuple[Crs, str]:
    """The CRS, and a name for it from which GDAL takes the same axis order, and nothing else."""
    if zone := _GERMAN_UTM.match(name):
        return crs_tools.from_srid(25800 + int(zone[1])), ""
    if not (code := _EPSG.search(name)):
        return crs_tools.from_name(name) if name else NO_CRS, ""
    # By convention, only the long forms have the axes in EPSG's order, latitude first.
    official_order = name.lower().startswith("urn:") or "/def/crs" in name
    prefix = "urn:ogc:def:crs:EPSG::" if official_order else "EPSG:"
    return crs_tools.from_srid(int(code[1])), prefix + code[1]
