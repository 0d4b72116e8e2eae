"""A first pass over a GML file that finds which elements are features. No schema is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from spatial_health.model.errors import ConfigError
from spatial_health.sources import formats
from spatial_health.sources.reading import NotSpatial, Reading
from spatial_health.sources.vector import gml_geometry, xmlstream
from spatial_health.sources.vector.gml_geometry import BOXES, TYPE_BY_CONTENT, Context, is_standard
from spatial_health.sources.vector.records import BrokenText
from spatial_health.sources.vector.service_errors import as_one_line, error_in

# Elements whose GML is not data: a dataset's extent in metadata, or a query's or style's area.
_ABOUT_DATA = re.compile(r"(?i:metadata)|^EX_|^Filter$")
_OTHER_FORMATS = ("kml", "gpx", "osm")
_Path = tuple[str, ...]


@dataclass
class Layout:
    unwrapped: set[_Path] = field(default_factory=set)
    """The tag paths, from the root, of features that are not wrapped in a member element."""
    layers: dict[str, dict[str, bool]] = field(default_factory=dict)
    """Maps feature type -> geometry property -> whether it is always the feature's first one."""
    linked: list[str] = field(default_factory=list)
    """The `xlink:href` of each member that refers to its feature, and does not contain it."""

    def is_feature(self, ancestors: Sequence[Element], tag: str) -> bool:
        if _is_member(ancestors[-1]):
            return not tag.endswith("FeatureCollection")
        return bool(self.unwrapped) and (*_tags(ancestors), tag) in self.unwrapped

    def main_properties(self, layer: str) -> list[str]:
        """The main geometry properties. Each feature has at most one, as they are alternatives."""
        properties = self.layers.get(layer, {})
        return [name for name, first in properties.items() if first] or list(properties)[:1]


def survey(reading: Reading) -> Layout:
    """Find the file's layout. Raises if it is not GML, or if some geometry would go unread."""
    if error := error_in(reading.path):
        raise ConfigError(f"{reading.name} is an error reply: {as_one_line(error.reason)}")
    found = _Survey(reading, Layout())
    is_xml = reading.path.suffix.lower() == ".xml"
    if is_xml and not found.is_collection and found.root not in _OTHER_FORMATS:
        may_have_features = found.feature_paths or found.own_geometries or found.is_broken_gml
        if not may_have_features or formats.document_words(reading.path):
            raise NotSpatial(f"{reading.name} is not GML: it has no features")
    if found.feature_paths:
        found = _Survey(reading, Layout(found.feature_paths))
    # A collection may have one geometry of its own, such as the area that was asked for.
    if found.ambiguous or found.own_geometries > (1 if found.is_collection else 0):
        raise ConfigError(f"{reading.name} has geometry that is in no single feature: convert it")
    if found.root and not (found.is_collection or found.is_broken_gml):
        raise ConfigError(f"{reading.name} is not a GML collection: it starts with <{found.root}>")
    return found.layout


def _tags(elements: Sequence[Element]) -> _Path:
    return tuple(element.tag for element in elements)


def _is_member(element: Element) -> bool:
    return element.tag.lower().endswith(("member", "members"))


def _has_id(element: Element) -> bool:
    return "gml:id" in element.attrib or "fid" in element.attrib


class _Survey:
    """Fills in the layers of `layout`, and notes the geometry that is outside its features."""

    def __init__(self, reading: Reading, layout: Layout) -> None:
        self.layout, self.root = layout, ""
        self.feature_paths: set[_Path] = set()
        self.own_geometries = 0
        self.ambiguous = self.is_broken_gml = False
        self._last_geometry: Element | None = None
        self._structures: set[int] = set()
        declares_gml = False
        elements = xmlstream.elements(reading, self._wanted, with_text=False, with_links=True)
        try:
            for ancestors, element in elements:
                if not ancestors:
                    self.root = element.tag
                    declares_gml = any(map(xmlstream.is_gml_namespace, element.attrib.values()))
                elif layout.is_feature(ancestors, element.tag):
                    self._note_feature(ancestors, element)
                elif is_standard(element.tag):
                    self._note_geometry([*ancestors, element])
                elif element.tag in TYPE_BY_CONTENT:
                    self._note_geometry(ancestors)
                elif _is_member(element):
                    layout.linked.append(element.attrib["href"])
        except BrokenText:  # the main read reports it
            self.is_broken_gml = declares_gml and not _ABOUT_DATA.search(self.root)

    @property
    def is_collection(self) -> bool:
        return self.root.endswith("FeatureCollection") or any(self.layout.layers.values())

    def _wanted(self, ancestors: Sequence[Element], tag: str) -> bool:
        geometric = is_standard(tag) or tag in TYPE_BY_CONTENT or tag in BOXES
        return geometric or self.layout.is_feature(ancestors, tag)

    def _note_feature(self, ancestors: Sequence[Element], feature: Element) -> None:
        # Skip a feature whose element structure has been seen before.
        structure = hash((*_tags(ancestors), *[(own.tag, len(own)) for own in feature.iter()]))
        if structure in self._structures:
            return
        self._structures.add(structure)
        properties = self.layout.layers.setdefault(feature.tag, {})
        geometries = gml_geometry.by_property(feature, Context())
        for place, name in enumerate(geometries):
            properties[name] = properties.get(name, True) and place == 0
        # An unwrapped element with several geometries of one name may be a list of features.
        if any(len(parts) > 1 for parts in geometries.values()):
            self.ambiguous |= (*_tags(ancestors), feature.tag) in self.layout.unwrapped

    def _note_geometry(self, down_to_it: Sequence[Element]) -> None:
        *around, geometry = down_to_it
        if geometry is self._last_geometry or any(map(_ABOUT_DATA.search, _tags(around))):
            return
        self._last_geometry = geometry
        # The feature is the nearest ancestor with an id. Otherwise it is the grandparent, since GML
        # nests feature > property > geometry.
        with_id = (depth for depth in range(len(around) - 1, 0, -1) if _has_id(around[depth]))
        if (depth := next(with_id, len(around) - 2)) > 0:
            self.feature_paths.add(_tags(around[: depth + 1]))
        else:
            self.own_geometries += 1
