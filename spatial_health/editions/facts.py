"""The facts of each row's shape. They are measured once, and kept with the edition.

| fact | what it is |
|---|---|
| `xmin`, `ymin`, `xmax`, `ymax` | its bounding box. NaN if it has no finite coordinates |
| `code` | its WKB type, or 0 |
| `size` | its length or area, in the units of its CRS |
| `vertices`, `parts`, `holes` | like `size`, 0 for curves, collections and malformed rows |
| `direction` | of a line, from its start to its end, from 1 to 255. 0 if it has none |
| `height` | halfway between its least and its greatest Z, or NaN |
| `decimals` | how many it takes to write the corner of its box |
| `invalid` | whether it is missing, empty or invalid |
| `reusable` | whether a later row with the same bytes can take these facts, and is valid |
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
"""A line's direction is one of this many, counted from 1, so that it fits in a byte."""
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
    """The direction of the sum of each line's part chords, so that part order is ignored."""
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
            # Parts that join up into a ring leave only rounding errors.
            is_open = np.hypot(east, north) > 1e-6 * np.bincount(
                owner, np.hypot(*chords.T), len(lines)
            )
            turns = np.round(np.arctan2(north, east)[is_open] / (2 * np.pi) * DIRECTIONS)
        found[lines[is_open]] = 1 + turns % DIRECTIONS
    return found


def _decimals(corners: Floats) -> Any:
    """The decimals needed for each corner, negative for round tens and up. `corners` is (2, n)."""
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
