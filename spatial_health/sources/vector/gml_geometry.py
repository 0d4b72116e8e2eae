"""Finds the geometries of a GML feature, and validates them before GDAL builds them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector import xmlstream
from spatial_health.sources.vector.gdal_builder import GdalBuilder

BUILDER = GdalBuilder(
    suffix=".gml",
    opening='<FeatureCollection xmlns:gml="http://www.opengis.net/gml">',
    closing="</FeatureCollection>",
    open_options={"WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO", "CONSIDER_EPSG_AS_URN": "NO"},
    # Without a schema, GDAL would parse the text twice.
    sidecars={
        ".gfs": "<GMLFeatureClassList><GMLFeatureClass><Name>row</Name><ElementPath>row</ElementPath>"
        "</GMLFeatureClass></GMLFeatureClassList>"
    },
)
BOXES = ("gml:Envelope", "gml:Box")
_OUTER_RINGS = ("gml:exterior", "gml:outerBoundaryIs")
TYPE_BY_CONTENT = {
    **dict.fromkeys(("gml:pos", "gml:coord", "gml:coordinates"), "gml:Point"),
    "gml:posList": "gml:LineString",
    "gml:segments": "gml:Curve",
    **dict.fromkeys(_OUTER_RINGS, "gml:Polygon"),
    "gml:patches": "gml:Surface",
    **dict.fromkeys(("gml:pointMember", "gml:pointMembers"), "gml:MultiPoint"),
    **dict.fromkeys(("gml:curveMember", "gml:curveMembers"), "gml:MultiCurve"),
    **dict.fromkeys(("gml:surfaceMember", "gml:surfaceMembers"), "gml:MultiSurface"),
}
"""Maps a child tag to the GML type that an application-defined geometry type derives from."""
_GEOMETRY = re.compile(
    r"gml:(?:[A-Z]\w*)?(?:Point|LineString|Curve|Polygon|Surface|Solid|Geometry|Tin|Triangle)"
)
_NUMBERS = ("gml:pos", "gml:posList", "gml:coordinates", "gml:X", "gml:Y", "gml:Z")
_NOT_FOR_GDAL = ("srsName", "href", "schemaLocation", "gml:id", "xmlns")
_EPSG = re.compile(r"EPSG(?:\.xml#|:[\d.]*:|:|/[\d.]+/)(\d{1,9})\b", re.IGNORECASE)
_OF_DECIMALS = re.compile(r"[-+.0-9eE\s]*")
_FME = "http://www.safe.com/gml/fme"


class Context(NamedTuple):
    """What a geometry inherits from the elements around it."""

    crs_name: str = ""
    dimension: str = ""
    from_fme: bool = False

    def within(self, *elements: Element | None) -> "Context":
        """Each of `elements` overrides those before it."""
        name, dimension, from_fme = self
        for element in elements:
            if element is not None and element.attrib:
                name = element.get("srsName") or name
                dimension = element.get("srsDimension") or dimension
                from_fme = from_fme or element.get("xmlns:fme") == _FME
        return Context(name, dimension, from_fme)


class Part(NamedTuple):
    element: Element
    context: Context


@lru_cache(maxsize=1024)
def is_standard(tag: str) -> bool:
    return bool(_GEOMETRY.fullmatch(tag))


def _standard_tag(element: Element) -> str | None:
    """The standard GML type of a geometry element, or None if it is not a geometry."""
    if element.tag.startswith("gml:"):
        return element.tag if is_standard(element.tag) else None
    kinds = [TYPE_BY_CONTENT[child.tag] for child in element if child.tag in TYPE_BY_CONTENT]
    return "gml:LineString" if kinds[:2] == ["gml:Point"] * 2 else next(iter(kinds), None)


def _outermost(element: Element, context: Context) -> Iterator[Part]:
    if _standard_tag(element):
        yield Part(element, context)
    elif element.tag != "gml:boundedBy":
        context = context.within(element)
        for child in element:
            yield from _outermost(child, context)


def _dimension(part: Part) -> int:
    tag = str(_standard_tag(part.element))
    return 0 if tag.endswith("Point") else 1 if tag.endswith(("LineString", "Curve")) else 2


def by_property(feature: Element, context: Context) -> dict[str, list[Part]]:
    """The geometries of each property that has any, in the feature's order."""
    found: dict[str, list[Part]] = {}
    for child in feature:
        if (len(child) or is_standard(child.tag)) and (parts := list(_outermost(child, context))):
            if len(parts) > 1:  # keep the highest dimension: the rest are labels or ends
                highest = max(map(_dimension, parts))
                parts = [part for part in parts if _dimension(part) == highest]
            found.setdefault(child.tag, []).extend(parts)
    return found


def for_gdal(
    reading: Reading, parts: Sequence[Part], context: Context
) -> tuple[str | bytes | None, Crs]:
    """A GML record for GDAL with `parts` as its single geometry, and their CRS."""
    from_fme = context.from_fme
    names = set()
    for element, around in parts:
        own = {inner.get("srsName", "") for inner in element.iter()} - {""}
        names |= own or {around.crs_name} - {""}
        if around.dimension:
            element.attrib.setdefault("srsDimension", around.dimension)
    crs, safe_name = _crs(min(names, default=context.crs_name), from_fme)
    if not crs.definition:
        crs = reading.options.assumed_crs or crs
    if not parts:
        return None, crs
    geometry = parts[0].element
    if len(parts) > 1:
        geometry = Element("gml:MultiGeometry")
        for part in parts:
            SubElement(geometry, "gml:geometryMember").append(part.element)
    if len({_crs(name, from_fme) for name in names}) > 1 or not _screen(reading, geometry):
        return NOT_A_GEOMETRY, crs
    if safe_name:
        geometry.set("srsName", safe_name)
    text = xmlstream.as_text(geometry)
    return f"<gml:featureMember><row><g>{text}</g></row></gml:featureMember>", crs


def _screen(reading: Reading, geometry: Element) -> bool:
    """Whether the geometry is complete and numeric. Also strips it to plain GML in place."""
    for element in geometry.iter():
        if not len(element) and ("href" in element.attrib or element.tag.endswith("Member")):
            return False  # a part that is missing, or stored elsewhere
        if len(element) > 1 and sum(child.tag in _OUTER_RINGS for child in element) > 1:
            return False  # GDAL would ignore the second outer ring
        if not element.tag.startswith("gml:") and (tag := _standard_tag(element)):
            element.tag = tag
            element[:] = [child for child in element if child.tag.startswith("gml:")]
        if element.attrib:
            element.attrib = {k: v for k, v in element.items() if not k.startswith(_NOT_FOR_GDAL)}
        if element.tag in _NUMBERS:
            text = element.text or ""
            if element.tag == "gml:coordinates":
                for separator in (element.get("cs", ","), element.get("ts", " ")):
                    text = text.replace(separator or " ", " ")
                text = text.replace(element.get("decimal") or ".", ".")
            numbers = xmlstream.words(reading, text, 2)
            if (element.tag == "gml:pos" and len(numbers) > 4) or not _are_decimals(text, numbers):
                return False
    return True


def _are_decimals(text: str, words: list[str]) -> bool:
    """Whether all words are decimals. `float` is fast, but it also accepts `nan` and `1_0`."""
    try:
        sum(map(float, words))
    except ValueError:
        return False
    return bool(_OF_DECIMALS.fullmatch(text))


@lru_cache(maxsize=64)
def _crs(name: str, from_fme: bool) -> tuple[Crs, str]:
    """The CRS, and a sanitized name that gives GDAL the same axis order."""
    is_urn = name.lower().startswith("urn:")
    if not (code := _EPSG.search(name)):
        crs = crs_tools.from_name(name) if name else NO_CRS
        return crs, name if is_urn and crs.definition else ""
    # By convention, only the long forms have the axes in EPSG's order, latitude first. FME writes
    # that order under the short form too.
    official_order = is_urn or "/def/crs" in name or (from_fme and name.startswith("EPSG:"))
    prefix = "urn:ogc:def:crs:EPSG::" if official_order else "EPSG:"
    return crs_tools.from_srid(int(code[1])), prefix + code[1]
