"""Repairs one geometry. Shared by tables and files."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from spatial_health.geo import faults, wkb
from spatial_health.geo.rows import Rows

_MULTI = {
    "MultiPoint": shapely.multipoints,
    "MultiLineString": shapely.multilinestrings,
    "MultiPolygon": shapely.multipolygons,
}


@dataclass(frozen=True)
class Left:
    """A row that was left unrepaired, and why."""

    why: str


_COLLAPSES = Left("the repair would leave it empty")


def repaired(
    rows: Rows, index: int, max_area_change: float, *, keep_type: bool = False
) -> bytes | Left:
    """The row's geometry made valid, as ISO WKB."""
    if not rows.located[index]:
        return Left("it has no usable coordinates")
    if (original := _parse(rows, index)) is None:
        too_short = rows.faults.get(index, ("",))[0] == faults.TOO_FEW_POINTS
        return _COLLAPSES if too_short else Left("curves and surfaces are not repaired")
    span = np.ptp(rows.bounds[index].reshape(2, 2), axis=0).max()
    if rows.chunk.spherical and span > faults.PLANAR_SPAN_DEGREES:
        return Left("it is too large to repair on the plane")
    try:
        valid = _make_valid(original)
    except shapely.errors.GEOSException as error:
        return Left(f"GEOS cannot repair it: {error}")

    if valid.is_empty:
        return _COLLAPSES
    if original.has_m and not valid.has_m:
        return Left("it would lose its M values")
    if _loses_heights(original, valid):
        return Left("it would lose heights, such as those of a vertical part")
    if keep_type and valid.geom_type != original.geom_type:
        return Left(f"it would become a {valid.geom_type.upper()}, which the column does not take")
    change = abs(valid.area - original.area) / (max(valid.area, abs(original.area)) or 1)
    if min(change, 1) > max_area_change:
        return Left(f"its area would change by {change:.1%}, past --max-area-change")
    return bytes(shapely.to_wkb(valid, flavor="iso"))


def unchanged(rows: Rows, index: int) -> bytes | None:
    """The row's geometry as ISO WKB, if GDAL can write it."""
    value = rows.iso_wkb(index)
    if value is None and _parse(rows, index) is not None:  # a collection with a malformed line
        return wkb.to_iso(rows.chunk.wkb[index])
    return value


def _parse(rows: Rows, index: int) -> Any:
    """Parse the geometry, closing its rings. None if GEOS does not support it."""
    if not 0 < rows.codes[index] <= wkb.TYPE_CODES["GEOMETRYCOLLECTION"]:
        return None
    try:
        return shapely.from_wkb(wkb.to_iso(rows.chunk.wkb[index]), on_invalid="fix")
    except (NotImplementedError, shapely.errors.GEOSException):
        return None


def _make_valid(original: Any) -> Any:
    if original.is_valid:  # closing its rings was enough
        return original
    # The default method would turn the overlap of two parts into a hole.
    valid = shapely.make_valid(original, method="structure", keep_collapsed=False)
    as_multi = _MULTI.get(original.geom_type)
    return as_multi(shapely.get_parts(valid)) if as_multi and not valid.is_empty else valid


def _loses_heights(original: Any, valid: Any) -> bool:
    """Whether the repair drops Z values. GEOS works in 2D, where walls collapse and floors merge."""
    if not original.has_z:
        return False
    before, after = (shapely.get_coordinates(g, include_z=True) for g in (original, valid))
    if np.isnan(after).any() and not np.isnan(before).any():
        return True
    before, after = np.nan_to_num(before), np.nan_to_num(after)
    return bool(np.ptp(before[:, 2]) and set(map(tuple, before)) - set(map(tuple, after)))
