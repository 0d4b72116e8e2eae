"""Esri JSON features. Their coordinates are laid out as in GeoJSON, under other keys."""

import json
from typing import Any

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.wkt import NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources.paging import whole_number
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector.gdal_builder import GdalBuilder
from spatial_health.sources.vector.geojson_geometry import M, Z, padded, to_wkb
from spatial_health.sources.vector.records import Record, id_among

BUILDER = GdalBuilder(
    suffix=".json",
    driver_prefix="ESRIJSON:",
    opening='{"geometryType": "esriGeometryPolygon", "fields": [], "features": [',
    separator=",",
    closing="]}",
)
DIMENSIONS = ("hasZ", "hasM")
"""The keys, on a reply or a geometry, that declare Z and M values."""
_TYPES = {"points": "MultiPoint", "paths": "MultiLineString", "rings": "Polygon"}
_CURVES = {"curvePaths", "curveRings"}
_MEMBERS = {"x", *_TYPES, *_CURVES}
_WEB_MERCATOR = 102100  # ArcGIS's own code for EPSG:3857


def is_feature(feature: dict[str, Any]) -> bool:
    geometry = feature.get("geometry")
    if isinstance(geometry, dict):
        return "type" not in geometry and not _MEMBERS.isdisjoint(geometry)
    return "attributes" in feature


def crs_of(reference: Any) -> Crs:
    if not isinstance(reference, dict):
        return NO_CRS
    if code := whole_number(reference.get("latestWkid"), reference.get("wkid")):
        return crs_tools.from_srid(3857 if code == _WEB_MERCATOR else code)
    text = reference.get("wkt2") or reference.get("wkt")
    return crs_tools.from_name(str(text)) if text else NO_CRS


def record(reading: Reading, feature: dict[str, Any], crs: Crs, reply: dict[str, Any]) -> Record:
    attributes, geometry = feature.get("attributes"), feature.get("geometry")
    attributes = attributes if isinstance(attributes, dict) else {}
    identifier = id_among(reading, attributes)
    if not isinstance(geometry, dict):
        return None if geometry is None else NOT_A_GEOMETRY, crs, identifier, attributes
    if not _CURVES.isdisjoint(geometry):
        raise ConfigError(f"{reading.name} has true curves: query it with returnTrueCurves=false")
    own = geometry.get("spatialReference")
    return _geometry(geometry, reply), crs_of(own) if own else crs, identifier, attributes


def _point(geometry: dict[str, Any]) -> bytes:
    x, y, z, m = (None if (value := geometry.get(name)) == "NaN" else value for name in "xyzm")
    position = [] if x is None else [x, y, *(value for value in (z, m) if value is not None)]
    beyond_xy = Z * (z is not None) + M * (m is not None)
    return to_wkb({"type": "Point", "coordinates": position}, beyond_xy)


def _beyond_xy(geometry: dict[str, Any], reply: dict[str, Any], parts: Any) -> int:
    """The ISO WKB type offset for Z and M. By default a third value is Z and a fourth M."""
    while isinstance(parts, list) and parts and isinstance(parts[0], list):
        parts = parts[0]
    if isinstance(parts, list) and len(parts) > 3:
        return Z + M
    has_z, has_m = (geometry.get(name, reply.get(name)) in (True, "true") for name in DIMENSIONS)
    return Z * has_z + M if has_m else Z


def _geometry(geometry: dict[str, Any], reply: dict[str, Any]) -> bytes | str:
    if "x" in geometry:
        return _point(geometry)
    member = next(name for name in _TYPES if name in geometry)
    kind, parts = _TYPES[member], geometry[member]
    if member == "paths" and isinstance(parts, list) and len(parts) == 1:
        kind = "LineString"
        parts = parts[0]
    wkb = to_wkb({"type": kind, "coordinates": parts}, _beyond_xy(geometry, reply, parts))
    if not (wkb and member == "rings" and len(parts) > 1):
        return wkb
    # All rings are in one flat list, so let GDAL sort them into shells and holes.
    iso = int.from_bytes(wkb[1:5], "little") // 1000 * 1000
    rings = [padded(ring, iso) for ring in parts] if iso else parts
    return json.dumps({"geometry": {"hasZ": iso in (Z, Z + M), "hasM": iso >= M, "rings": rings}})
