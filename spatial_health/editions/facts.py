"""Computes facts: properties of each row's shape that are stored with the edition.

| fact | meaning |
|---|---|
| `xmin`, `ymin`, `xmax`, `ymax` | the bounding box. NaN if the shape has no finite coordinates |
| `code` | the WKB type code, or 0 |
| `size` | the length or area, in CRS units |
| `vertices`, `parts`, `holes` | counts. Like `size`, 0 for curves, collections and malformed rows |
| `direction` | the angle from a line's start to its end, as 1 to 255. 0 for rings and non-lines |
| `height` | (min Z + max Z) / 2, or NaN |
| `decimals` | the number of decimal places needed to write `xmin` and `ymin` |
| `invalid` | whether the shape is missing, empty or invalid |
| `reusable` | whether the shape is valid and a later row with the same WKB may reuse these facts |
"""

from typing import Any

import numpy as np
import shapely

from spatial_health.geo.arrays import Floats, Indices, Objects
from spatial_health.geo.rows import Rows

BOX = "xmin", "ymin", "xmax", "ymax"
TYPES = dict.fromkeys((*BOX, "size"), "f8") | {
    "code": "u1",
    "vertices": "u4",
    "parts": "u4",
    "holes": "u4",
    "direction": "u1",
    "height": "f4",
    "decimals": "i1",
    "invalid": "u1",
    "reusable": "u1",
}
DIRECTIONS = 255
"""The number of angle bins, so that a direction fits in a byte. 0 means no direction."""
FINE_DECIMALS = 5
"""The cap on `decimals`: this value means that many or more."""


def of_rows(rows: Rows, at: Indices) -> dict[str, Any]:
    bounds = rows.bounds.take(at, axis=0)
    codes = rows.codes[at]
    vertices = rows.vertices[at]
    bounds[~rows.located[at]] = np.nan
    is_plain = vertices > 0
    is_line = is_plain & (codes % 3 == 2)
    # A shape proved valid from its bytes alone is 2D, single-part and without holes.
    built = np.where(is_plain, rows.built[at], np.array(None))
    built[is_line] = rows.geometries_at(at[is_line])
    # A row that crosses x = 0 is not cached, since the extent needs its vertices.
    is_reusable = is_plain & ~((bounds[:, 0] < 0) & (bounds[:, 2] >= 0))
    is_reusable &= ~(is_invalid := np.isin(at, list(rows.faults)))
    for crs, own in rows.by_crs.items():
        if crs != rows.chunk.crs:
            is_reusable &= ~np.isin(at, own)
    found = dict(zip(BOX, bounds.T, strict=True)) | {
        "code": codes,
        "size": rows.sizes[at],
        "vertices": vertices,
        "parts": np.maximum(shapely.get_num_geometries(built), is_plain),
        "holes": _holes(built),
        "direction": _directions(built, is_line),
        "height": _heights(built),
        "decimals": _decimals(bounds[:, :2].T.copy()),
        "invalid": is_invalid,
        "reusable": is_reusable,
    }
    with np.errstate(all="ignore"):
        return {name: found[name].astype(kind) for name, kind in TYPES.items()}


def that_depend_on_the_crs(shapes: Objects, dimensions: Any) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        sizes = np.choose(dimensions, [0, shapely.length(shapes), shapely.area(shapes)])
        return dict(zip(BOX, shapely.bounds(shapes).T, strict=True)) | {
            "size": np.nan_to_num(sizes),
            "direction": _directions(shapes, dimensions == 1),
        }


def _holes(shapes: Objects) -> Any:
    found = shapely.get_num_interior_rings(shapes).astype(np.intp)
    multi = np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON)
    parts, owner = shapely.get_parts(shapes[multi], return_index=True)
    np.add.at(found, multi[owner], shapely.get_num_interior_rings(parts))
    return found


def _heights(shapes: Objects) -> Floats:
    found = np.full(len(shapes), np.nan)
    if len(solid := np.flatnonzero(shapely.has_z(shapes))):
        z = shapely.get_coordinates(shapes[solid], include_z=True)[:, 2]
        starts = np.cumsum(counts := shapely.get_num_coordinates(shapes[solid])) - counts
        found[solid] = np.fmin.reduceat(z, starts) / 2 + np.fmax.reduceat(z, starts) / 2
    return found


def _directions(shapes: Objects, is_line: Any) -> Any:
    """The angle bin of each line's sum of (end - start) over its parts. Part order is ignored."""
    found = np.zeros(len(shapes), np.uint8)
    lines = np.flatnonzero(is_line)
    if len(lines):
        parts, owner = shapely.get_parts(shapes[lines], return_index=True)
        xy = shapely.get_coordinates(parts)
        counts = shapely.get_num_coordinates(parts)
        ends = np.cumsum(counts)[counts > 0]
        owner = owner[counts > 0]
        counts = counts[counts > 0]
        with np.errstate(all="ignore"):
            chords = xy[ends - 1] - xy[ends - counts]
            east, north = (np.bincount(owner, axis, len(lines)) for axis in chords.T)
            # If the parts form a closed ring, the sum is only rounding error and has no direction.
            is_open = np.hypot(east, north) > 1e-6 * np.bincount(
                owner, np.hypot(*chords.T), len(lines)
            )
            turns = np.round(np.arctan2(north, east)[is_open] / (2 * np.pi) * DIRECTIONS)
        found[lines[is_open]] = 1 + turns % DIRECTIONS
    return found


def _decimals(corners: Floats) -> Any:
    """The decimal places of each (x, y): 2 for 1.25, -2 for 300. `corners` has shape (2, n)."""
    found = np.full(corners.shape[1], FINE_DECIMALS)
    at = np.arange(corners.shape[1])
    for decimals in range(FINE_DECIMALS - 1, -4, -1):
        with np.errstate(all="ignore"):
            off = np.abs(np.round(corners, decimals) - corners) - 1e-14 * np.abs(corners)
        on_grid = np.flatnonzero(np.maximum(*off) < 1e-10)
        at = at[on_grid]
        corners = corners.take(on_grid, axis=1)
        found[at] = decimals
    return found
