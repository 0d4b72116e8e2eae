"""GeoJSON and its sequences. ESRI JSON and TopoJSON share its extension, and start here too.

GDAL is not used here. It drops a record, a part or a hole that it cannot parse without an error,
which would pass a bad batch, and it follows a linked CRS over the network.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from typing import Any, TextIO

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import reading as limits
from spatial_health.sources.paging import whole_number
from spatial_health.sources.reading import NotSpatial, Reading
from spatial_health.sources.text import encoding_of, open_text
from spatial_health.sources.vector import esri_json, records, topojson
from spatial_health.sources.vector.geojson_geometry import CODES, to_wkb
from spatial_health.sources.vector.jsonstream import JsonStream, ValueTooLong
from spatial_health.sources.vector.records import BrokenText, Record
from spatial_health.sources.vector.service_errors import JSON_ERRORS

SEQUENCE_SUFFIXES = (".geojsonl", ".geojsons", ".geojsonseq", ".ndjson", ".jsonl")
_CRS_MEMBERS = ("crs", "spatialReference")
_NEEDED_MEMBERS = (*_CRS_MEMBERS, *esri_json.DIMENSIONS)
_Members = dict[str, Any]
_OWN_MEMBERS = {"type", "id", "geometry", "geometries", "coordinates", "bbox", "crs"}


def read(reading: Reading) -> Iterator[Chunk]:
    try:
        yield from records.chunks(reading, Document(reading).records(), esri_json.BUILDER)
    except ValueTooLong:
        raise limits.too_large(reading.name) from None


class Document:
    """Reads features from a collection, a bare array, or a sequence of these or of features."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._default_crs = crs_tools.from_srid(4326)
        self._recognised = False
        self._collections = 0
        self._mentions = cache(partial(_mentions, reading))

    @contextmanager
    def _stream(self) -> Iterator[JsonStream]:
        with _open(self._reading) as file:
            # Each vertex counts as three JSON items: a list and two numbers.
            yield JsonStream(file, limits.MAX_GEOMETRY_BYTES, 3 * limits.MAX_TEXT_VERTICES)

    def records(self) -> Iterator[Record]:
        reading = self._reading
        with self._stream() as stream:
            if not stream.peek() and reading.path.suffix.lower() not in SEQUENCE_SUFFIXES:
                raise CouldNotCheck(f"{reading.name} does not open: it is empty")
            while start := stream.peek():
                if start == "[":
                    for value in stream.elements():
                        yield from self._loose(value)
                else:
                    yield from self._object(stream)

    def _object(self, stream: JsonStream) -> Iterator[Record]:
        members: _Members = {}
        stated, rows, first = None, 0, None
        for features in _read_object(stream, members):
            self._recognised, stated = True, self._stated(members)
            systems = self._systems(stated)
            for feature in features:
                yield (record := self._record(feature, *systems, stated))
                rows = rows + 1
                first = first or record
        if stated is None:
            yield from self._loose(members)
            return
        self._collections += 1
        if stated != _needed_members(members):
            raise ConfigError(
                f"{self._reading.name} names its CRS or its dimensions twice, and not alike"
            )
        self._note_page(members, rows, first)

    def _loose(self, value: Any) -> Iterator[Record]:
        """The records of a fully decoded value that is outside any streamed collection."""
        members = value if isinstance(value, dict) else {}
        kind = str(members.get("type")).upper()
        name = self._reading.name
        if isinstance(features := members.get("features"), list):
            systems = self._systems(members)
            yield from (found := [self._record(feature, *systems, members) for feature in features])
            self._note_page(members, len(found), next(iter(found), None))
        elif kind == "TOPOLOGY":
            yield from topojson.records(self._reading, members, self._systems(members)[0])
        elif "geometry" in members or kind in CODES or kind == "FEATURE":
            yield self._record(value, self._default_crs, NO_CRS, {})
        elif members.keys() & JSON_ERRORS or kind == "FEATURECOLLECTION":
            # This replaces a page of unknown size, so it cannot count as just one bad row.
            raise ConfigError(f"{name} is JSON, but not GeoJSON: it says {str(members)[:120]}")
        elif not self._recognised:
            raise NotSpatial(f"{name} is JSON, but not GeoJSON, ESRI JSON or TopoJSON")
        else:
            yield NOT_A_GEOMETRY, self._default_crs, None, {}
        self._recognised = True

    def _stated(self, members_so_far: _Members) -> _Members:
        """The collection's CRS and dimensions, looking ahead in case they follow the features."""
        stated = _needed_members(members_so_far)
        known = {*stated, *(_CRS_MEMBERS if stated.keys() & _CRS_MEMBERS else ())}
        if not self._mentions(frozenset(_NEEDED_MEMBERS) - known):
            return stated
        ahead = self._members_by_collection[self._collections : self._collections + 1]
        later = ahead[0] if ahead else {}
        return stated | {name: value for name, value in later.items() if name not in known}

    @cached_property
    def _members_by_collection(self) -> list[_Members]:
        found: list[_Members] = []
        with self._stream() as stream, suppress(BrokenText):  # the main read reports it
            while start := stream.peek():
                members: _Members = {}
                arrays = [stream.elements()] if start == "[" else _read_object(stream, members)
                skipped = [deque(array, maxlen=0) for array in arrays]
                if skipped and start != "[":
                    found.append(_needed_members(members))
        return found

    def _systems(self, members: _Members) -> tuple[Crs, Crs]:
        """The CRS of a collection's GeoJSON features, and that of its ESRI ones."""
        esri = esri_json.crs_of(members.get("spatialReference"))
        if "crs" in members:
            return _crs(members["crs"]), esri
        return self._default_crs if esri == NO_CRS else esri, esri

    def _record(self, feature: Any, crs: Crs, esri_crs: Crs, collection: _Members) -> Record:
        if not isinstance(feature, dict):
            return NOT_A_GEOMETRY, crs, None, {}
        if "type" not in feature and esri_json.is_feature(feature):
            return esri_json.record(self._reading, feature, esri_crs, collection)
        if "properties" in feature:
            attributes = feature["properties"]
        else:  # a flat record, as databases export it
            attributes = {k: v for k, v in feature.items() if k not in _OWN_MEMBERS}
        if not isinstance(attributes, dict):
            attributes = {}
        if feature.get("id") is not None:
            attributes = records.with_own_id(feature["id"], attributes)
        if not (key := self._reading.options.id_column):
            identifier = feature.get("id", attributes.get("id"))
        elif (identifier := attributes.get(key, feature.get(key))) is None:
            identifier = records.id_among(self._reading, attributes)
        bare = "geometry" not in feature and str(feature.get("type")).upper() in CODES
        if (geometry := feature if bare else feature.get("geometry")) is None:
            return None, crs, identifier, attributes
        if (wkb := to_wkb(geometry)) and (own := geometry.get("crs") or feature.get("crs")):
            crs = _crs(own)
        return wkb, crs, identifier, attributes

    def _note_page(self, members: _Members, rows: int, first: Record | None) -> None:
        properties, links = members.get("properties"), members.get("links")
        stated = (properties if isinstance(properties, dict) else {}) | members
        has_next = isinstance(links, list) and any(
            isinstance(link, dict) and link.get("rel") == "next" for link in links
        )
        records.note_page(
            self._reading,
            rows,
            first,
            matched=whole_number(members.get("numberMatched"), members.get("totalFeatures")),
            returned=whole_number(members.get("numberReturned")),
            more_follow=has_next or stated.get("exceededTransferLimit") in (True, "true"),
        )
        if any(members.get(name) for name in JSON_ERRORS) and not rows:
            self._reading.damaged(f"is an error reply: it says {str(members)[:120]}")


def _open(reading: Reading) -> TextIO:
    reading.encoding = encoding_of(reading.path, reading.options.encoding)
    return open_text(reading.path, reading.encoding)


def _mentions(reading: Reading, names: frozenset[str]) -> bool:
    """Whether a text search finds one of these members. That saves most files a second parse."""
    text = ""
    with _open(reading) as file:
        while block := file.read(1 << 16):
            text = text[-32:] + block
            # Quickest first: one letter, then the word, and then with quotes, which are everywhere.
            if any(name[-1] in text and name in text and f'"{name}"' in text for name in names):
                return True
    return False


def _read_object(stream: JsonStream, members: _Members) -> Iterator[Iterator[Any]]:
    """Read the next object into `members`, except its features, which are yielded as a stream."""
    for key in stream.keys():  # noqa: SIM118 (not a dict)
        if key == "features" and stream.peek() == "[":
            yield stream.elements()
        else:
            members[key] = stream.value()


def _needed_members(members: _Members) -> _Members:
    return {name: members[name] for name in _NEEDED_MEMBERS if name in members}


def _crs(member: Any) -> Crs:
    if member is None:  # GeoJSON 2008: a null crs means that none can be assumed
        return NO_CRS
    properties = member.get("properties") if isinstance(member, dict) else {"name": member}
    properties = properties if isinstance(properties, dict) else {}
    return crs_tools.from_name(str(properties.get("name") or f"EPSG:{properties.get('code', '')}"))
