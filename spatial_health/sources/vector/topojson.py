"""TopoJSON, whose geometries are put together from shared arcs.

GDAL is not used here: it drops null geometries and nested collections, reads text as 0, and
closes a ring that has lost an arc.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from spatial_health.geo.wkb import MAX_NESTING
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs
from spatial_health.sources import reading as limits
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector.geojson_geometry import MALFORMED, to_wkb
from spatial_health.sources.vector.records import Record, id_among, with_own_id

# The nesting depth of each type's lists of arc indices.
_DEPTHS = {"LineString": 0, "MultiLineString": 1, "Polygon": 1, "MultiPolygon": 2}
# An arc is normally shared by two polygons in a few layers. Far more is an expansion bomb.
_MAX_USES_OF_A_VERTEX = 100


def records(reading: Reading, topology: dict[str, Any], crs: Crs) -> Iterator[Record]:
    objects = topology.get("objects")
    if not (isinstance(objects, dict) and isinstance(topology.get("arcs", []), list)):
        raise ConfigError(f"{reading.name} is TopoJSON without its objects or its arcs")
    # Each collection is a layer. Single-geometry objects together form one more.
    layers: dict[str, list[Any]] = {}
    for name, value in objects.items():
        members = value.get("geometries") if isinstance(value, dict) else None
        if isinstance(members, list):
            layers.setdefault(name, []).extend(members)
        else:
            layers.setdefault("TopoJSON", []).append(value)
    if reading.stops_at(layers):
        return
    arcs = _Arcs(reading, topology)
    for row in layers[reading.choose_layer(list(layers))] if layers else ():
        if not isinstance(row, dict):
            yield NOT_A_GEOMETRY, crs, None, {}
            continue
        properties = row.get("properties")
        attributes = properties if isinstance(properties, dict) else {}
        attributes = with_own_id(row["id"], attributes) if "id" in row else attributes
        yield arcs.to_wkb(row), crs, id_among(reading, attributes), attributes


class _Arcs:
    def __init__(self, reading: Reading, topology: dict[str, Any]) -> None:
        self._name = reading.name
        self._arcs = topology.get("arcs", [])
        self._transform = topology.get("transform")
        stored = sum(len(arc) for arc in self._arcs if isinstance(arc, list))
        self._left_for_file = max(_MAX_USES_OF_A_VERTEX * stored, 1_000_000)
        self._left_for_row = 0

    def to_wkb(self, row: dict[str, Any]) -> bytes | None:
        if row.get("type") is None:
            return None
        self._left_for_row = limits.MAX_TEXT_VERTICES
        try:
            return to_wkb(self._geometry(row, 0))
        except MALFORMED:
            return NOT_A_GEOMETRY

    def _geometry(self, row: dict[str, Any], depth: int) -> dict[str, Any]:
        kind = row["type"]
        if kind == "GeometryCollection" and depth < MAX_NESTING:
            parts = [self._geometry(part, depth + 1) for part in row["geometries"]]
            return {"type": kind, "geometries": parts}
        if kind == "Point":
            return {"type": kind, "coordinates": self._placed([row["coordinates"]])[0]}
        if kind == "MultiPoint":
            return {"type": kind, "coordinates": self._placed(row["coordinates"])}
        return {"type": kind, "coordinates": self._lines(row["arcs"], _DEPTHS[kind])}

    def _lines(self, numbers: list[Any], depth: int) -> list[Any]:
        if depth:
            return [self._lines(part, depth - 1) for part in numbers]
        line: list[Any] = []
        for number in numbers:
            arc = self._arc(number) if number >= 0 else self._arc(~number)[::-1]
            line += arc[1:] if line[-1:] == arc[:1] else arc
        return line

    def _arc(self, number: int) -> list[Any]:
        positions = self._arcs[number]
        self._left_for_row -= len(positions)
        self._left_for_file -= len(positions)
        if self._left_for_row < 0:
            raise limits.too_large(self._name)
        if self._left_for_file < 0:
            raise ConfigError(
                f"{self._name} uses its arcs over {_MAX_USES_OF_A_VERTEX} times, past the limit"
            )
        return self._placed(positions, as_steps=True)

    def _placed(self, positions: list[Any], as_steps: bool = False) -> list[Any]:
        """Dequantize positions. Arcs (`as_steps`) are also delta-encoded."""
        if not self._transform:
            return positions
        axes = []
        for axis in (0, 1):
            values = [position[axis] for position in positions]
            if not {*map(type, values)} <= {int, float}:
                raise TypeError("a position has numbers")
            scale, shift = self._transform["scale"][axis], self._transform["translate"][axis]
            axes.append([v * scale + shift for v in (accumulate(values) if as_steps else values)])
        return [list(position) for position in zip(*axes, strict=True)]
