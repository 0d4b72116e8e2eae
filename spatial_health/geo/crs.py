"""Reading and comparing coordinate reference systems.

pyproj is imported on first use: the checks import this module, and Airflow imports the checks
whenever it parses a DAG.
"""

import json
import math
import re
from collections.abc import Collection
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs

if TYPE_CHECKING:
    import pyproj

METRES_IN_A_FOOT = 0.3048
METRES_IN_A_DEGREE = 111_195
# A file must not make PROJ open a path or a URL of its choosing.
_NAMES_A_FILE = re.compile(r"\b(?:init|\w*grids|file|model)\s*=\s*\S*[/\\]")
_NAME = re.compile(
    r"(?:urn:|https?://www\.opengis\.net/def/crs/)[\w.:/,-]+|\w+::?\w+|\w+\[.*", re.S
)
# Names from registers that PROJ lacks: those of WMS, Ordnance Survey and the German AdV.
_ALIASES = {
    r"CRS:(84|83|27)": r"OGC:CRS\1",
    r"osgb:BNG": "EPSG:27700",
    r"urn:adv:crs:ETRS89_UTM(3[123])\b.*": r"EPSG:258\1",
}
# The placeholders that GeoPackage and GDAL write for "no CRS". They parse as real ones.
_UNDEFINED = ("undefined geographic srs", "undefined cartesian srs", "undefined srs")


@lru_cache(maxsize=256)
def _parse(definition: str, *, whole: bool = False) -> "pyproj.CRS | None":
    """The horizontal part, or the `whole` CRS. None if it is unreadable or unsafe to read."""
    import pyproj

    if _NAMES_A_FILE.search(definition):
        return None
    try:
        crs = pyproj.CRS(definition)
        if whole:
            return crs
        while crs.is_bound or crs.is_compound:
            crs = (crs.source_crs if crs.is_bound else None) or crs.sub_crs_list[0]
        return crs.to_2d()
    except pyproj.exceptions.CRSError:
        return None


def horizontal(crs: Crs) -> "pyproj.CRS":
    """The horizontal part of a known CRS."""
    parsed = _parse(crs.definition or "")
    if parsed is None:
        raise ValueError(f"{crs.label} is not a known CRS")
    return parsed


@lru_cache(maxsize=256)
def from_definition(definition: str | None) -> Crs:
    """Read WKT, PROJJSON or an authority code. Only geographic and projected CRSs are known."""
    if not definition or not definition.strip():
        return NO_CRS
    parsed = _parse(definition)
    if parsed is None:
        return Crs(label=f"an unreadable CRS ({' '.join(definition.split())[:40]})")
    if parsed.name.lower().replace("_", " ").removeprefix("gcs ") in _UNDEFINED:
        return NO_CRS
    if not (parsed.is_geographic or parsed.is_projected):
        return Crs(label=f"{parsed.name} (neither geographic nor projected)")
    known = partial(Crs, with_heights=definition if vertical(definition) else None)
    if parsed.equals("EPSG:4326", ignore_axis_order=True) and "84" in parsed.name:
        return known(label="EPSG:4326", definition="EPSG:4326", srid=4326)
    identifier = parsed.to_json_dict().get("id", {})
    code = f"{identifier.get('authority')}:{identifier.get('code')}"
    if code.startswith(("EPSG:", "ESRI:")) and same_definition(code, definition):
        return known(label=code, definition=code, srid=int(identifier["code"]))
    return known(label=parsed.name, definition=definition)


def from_name(name: str) -> Crs:
    """A code, a URN or WKT from an untrusted file. Anything else may be a link, and is unknown."""
    for alias, code in _ALIASES.items():
        if found := re.fullmatch(alias, name, re.IGNORECASE):
            return from_definition(found.expand(code))
    return (
        from_definition(name) if _NAME.fullmatch(name) else Crs(label="a linked or unreadable CRS")
    )


def from_srid(srid: int) -> Crs:
    """Look a number up as an EPSG code, then as an ESRI one."""
    for code in (f"EPSG:{srid}", f"ESRI:{srid}"):
        if _parse(code):
            return from_definition(code)
    return Crs(label=f"SRID {srid} (not a known code)")


def require_known(crs: Crs, option: str) -> Crs:
    if not crs.definition:
        raise ConfigError(f"{option} names no usable CRS: {crs.label}")
    return crs


def srid_of(crs: Crs) -> int | None:
    """The SRID of a CRS, or else that of an equivalent EPSG CRS."""
    if crs.srid or not crs.definition:
        return crs.srid
    code = horizontal(crs).to_epsg()
    return code if code and same(crs, from_srid(code)) else None


def same(left: Crs, right: Crs) -> bool:
    """Whether both are known, and give x and y the same meaning."""
    if not (left.definition and right.definition):
        return False
    return same_definition(left.definition, right.definition)


def in_frame(crs: Crs, frame: Crs) -> bool:
    """Like `same`, but two identical unknown CRSs also match."""
    return crs == frame or same(crs, frame)


@lru_cache(maxsize=1024)
def same_definition(left: str, right: str) -> bool:
    one, other = _parse(left), _parse(right)
    if one is None or other is None or one.is_geographic != other.is_geographic:
        return False
    if one.equals(other, ignore_axis_order=True):
        return True
    # PROJ ignores axis order only for geographic CRSs. ESRI WKT has no axis order at all.
    one, other = _without_axis_order(one), _without_axis_order(other)
    return bool(one and other and one.equals(other, ignore_axis_order=True))


def _without_axis_order(crs: "pyproj.CRS") -> "pyproj.CRS | None":
    from pyproj.exceptions import CRSError

    try:
        return _parse(crs.to_wkt("WKT1_ESRI") or "")
    except CRSError:
        return None


class Vertical(NamedTuple):
    name: str
    """The datum's name, which varies less between sources than the CRS's."""
    unit: str
    metres: float
    """The size of its unit."""


@lru_cache(maxsize=64)
def vertical(definition: str) -> Vertical | None:
    """The vertical datum and unit, if the definition has them."""
    if (crs := _parse(definition, whole=True)) is None:
        return None
    for part in crs.sub_crs_list or [crs]:
        part = (part.source_crs if part.is_bound else None) or part
        for axis in (axis for axis in part.axis_info if axis.direction == "up"):
            return Vertical((part.datum or part).name, axis.unit_name, axis.unit_conversion_factor)
    return None


def as_written(crs: Crs, sources: Collection[str | None]) -> str | None:
    """The definition to write for `crs`. `sources` are the rows' `Crs.with_heights`."""
    import pyproj

    declared = list(sources) if any(sources) else [crs.with_heights]
    if not (crs.definition and (whole := min(filter(None, declared), default=None))):
        return crs.definition
    if len({own and vertical(own) for own in declared}) > 1:
        return horizontal(crs).to_wkt()  # no one vertical CRS is true of all the rows
    if same_definition(whole, crs.definition):
        return whole
    # Reprojecting leaves Z as it is, which is wrong only for heights above the ellipsoid.
    if not (heights := pyproj.CRS(whole).sub_crs_list[1:]):
        return horizontal(crs).to_wkt()
    parts = [horizontal(crs), *heights]
    return pyproj.crs.CompoundCRS(" + ".join(part.name for part in parts), parts).to_wkt()


def described(definition: str | None, *, edges: str | None, epoch: float | None) -> dict[str, Any]:
    """A column's GeoParquet metadata: `crs`, `edges` and `epoch`."""
    import pyproj

    stated = {"edges": None if edges == "planar" else edges, "epoch": epoch}
    crs = pyproj.CRS(definition).to_json_dict() if definition else None
    return {"crs": crs} | {name: value for name, value in stated.items() if value}


def nominal_metres(crs: Crs) -> float:
    """Metres per coordinate unit, ignoring how the scale varies with location."""
    return unit_size(crs) * (METRES_IN_A_DEGREE if horizontal(crs).is_geographic else 1)


def unit_size(crs: Crs) -> float:
    """One coordinate unit in degrees, or in metres if the CRS is projected."""
    parsed = horizontal(crs)
    factor = parsed.axis_info[0].unit_conversion_factor
    return round(math.degrees(factor), 12) if parsed.is_geographic else factor


@lru_cache(maxsize=64)
def transformer(source: Crs, target: Crs) -> "pyproj.Transformer | None":
    """A transformer between known CRSs, in x, y order. None if PROJ has none."""
    import pyproj

    try:
        return pyproj.Transformer.from_crs(_bound(source), _bound(target), always_xy=True)
    except pyproj.exceptions.ProjError:
        return None


def unprojected(crs: Crs) -> Crs:
    """The geographic CRS that a known CRS is based on, with its TOWGS84 if it has one."""
    whole = _bound(crs).to_json_dict()
    own = whole.get("source_crs", whole)
    if base := own.get("base_crs"):
        # Keep the area of use, by which PROJ chooses among datum shifts.
        base = {"type": "GeographicCRS", **base} | {
            k: own[k] for k in ("bbox", "usages") if k in own
        }
        whole = base if own is whole else whole | {"source_crs": base}
    return Crs(label=crs.label, definition=json.dumps(whole))


def _bound(crs: Crs) -> "pyproj.CRS":
    """The horizontal part, with its TOWGS84 if it has one. PROJ knows no other for a custom datum."""
    part = _parse(crs.definition or "", whole=True)
    part = part.sub_crs_list[0] if part and part.sub_crs_list else part
    if part and part.is_bound and part.coordinate_operation and part.coordinate_operation.towgs84:
        return part
    return horizontal(crs)
