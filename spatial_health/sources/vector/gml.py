"""GML, as a WFS sends it or as a file. Each type of feature is a layer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from spatial_health.common.names import ID_COLUMNS, unused_name
from spatial_health.common.wording import plural
from spatial_health.geo.chunk import Chunk
from spatial_health.sources.paging import whole_number
from spatial_health.sources.reading import Reading, require_column
from spatial_health.sources.vector import gml_geometry, records, xmlstream
from spatial_health.sources.vector.gml_geometry import BOXES, Context
from spatial_health.sources.vector.gml_layout import Layout, survey
from spatial_health.sources.vector.records import Record, id_among, numbered, with_own

# These are markup rather than data. A WFS may make up new ids for nested objects in each reply.
_MARKUP = re.compile(r"(gml:id|fid|nil|schemaLocation|xmlns(:.*?)?)=|type=simple$")


def read(reading: Reading) -> Iterator[Chunk]:
    layout = reading.first_pass(survey)
    layers = layout.layers
    spatial = [name for name, properties in layers.items() if properties] or list(layers)
    if reading.stops_at(spatial):
        return
    layer = reading.choose_layer(spatial) if layers else ""
    reading.unread = () if reading.options.layer else layers.keys() - spatial
    columns = layout.main_properties(layer)
    if layers and (wanted := reading.options.geometry_column):
        columns = [require_column(wanted, list(layers[layer]), reading.name)]
    xml_attributes: set[str] = set()
    rows = _records(reading, layout, layer, columns, xml_attributes)
    for chunk in records.chunks(reading, rows, gml_geometry.BUILDER):
        yield replace(chunk, formerly_unread=frozenset(xml_attributes))


def _records(
    reading: Reading, layout: Layout, layer: str, columns: list[str], xml_attributes: set[str]
) -> Iterator[Record]:
    """Adds the names of the columns that come from XML attributes to `xml_attributes`."""

    def wanted(ancestors: Sequence[Element], tag: str) -> bool:
        return tag in (*BOXES, "truncatedResponse") or layout.is_feature(ancestors, tag)

    stated: dict[str, str] = {}
    implied = Context()
    box = None
    members, first = len(layout.linked), None
    targets = [link.partition("#") for link in layout.linked]
    reading.links += [unquote(file) for file, _, _ in targets if file]
    unresolved = {name for file, _, name in targets if not file}
    for ancestors, element in xmlstream.elements(reading, wanted):
        if not ancestors:
            stated = element.attrib
            # CityGML is in three dimensions, whether or not it says so.
            implied = Context(dimension="3" if element.tag == "CityModel" else "")
        elif layout.is_feature(ancestors, element.tag):
            members += 1
            unresolved.discard(element.get("gml:id") or element.get("fid"))
            if element.tag == layer:
                context = implied.within(*ancestors, box)
                yield (record := _record(reading, element, columns, context, xml_attributes))
                first = first or record
        elif element.tag in BOXES:
            box = element
        else:
            reading.damaged("says that the server cut its reply short")
    if unresolved:
        reading.damaged(f"has members that link to {plural(len(unresolved), 'missing feature')}")
    matched = whole_number(stated.get("numberMatched"))
    returned = whole_number(stated.get("numberReturned"), stated.get("numberOfFeatures"))
    records.note_page(
        reading, members, first, matched=matched, returned=returned, more_follow="next" in stated
    )


def _record(
    reading: Reading,
    feature: Element,
    columns: list[str],
    context: Context,
    xml_attributes: set[str],
) -> Record:
    # A geometry without a CRS inherits it from its feature's envelope, or else its collection's.
    box = next((inner for inner in feature.iter() if inner.tag in BOXES), None)
    context = context.within(feature, box)
    geometries = gml_geometry.by_property(feature, context)
    ids = {n.replace(":", "_"): feature.get(n) for n in ("gml:id", *ID_COLUMNS) if feature.get(n)}
    spatial = (*geometries, *columns, "gml:boundedBy")
    children = numbered([(c.tag.removeprefix("gml:"), c) for c in feature if c.tag not in spatial])
    properties = {}
    for name, child in children.items():
        properties[name] = value = xmlstream.content(child) or child.get("href")
        for key, text in _xml_attributes(child).items() if len(child) or child.keys() else ():
            if (key, text) != ("href", value):
                column = unused_name(f"{name}_{key}", [*children, *properties])  # as GDAL names it
                properties[column] = text
                xml_attributes.add(column)
    attributes = with_own(ids, properties)
    parts = [part for name in columns for part in geometries.get(name, ())]
    geometry, crs = gml_geometry.for_gdal(reading, parts, context)
    return geometry, crs, id_among(reading, attributes) or attributes.get("gml_id"), attributes


def _xml_attributes(element: Element) -> dict[str, str]:
    """The attributes in a property by name, joined as its text is. As in GDAL, a nil one has none."""
    found: dict[str, list[str]] = {}
    for inner in element.iter():
        for key, value in inner.items() if inner.get("nil") not in ("true", "1") else ():
            if not _MARKUP.match(f"{key}={value}"):
                found.setdefault(key.removeprefix("gml:"), []).append(value)
    return {key: " ".join(values) for key, values in found.items()}
