"""Compares shapes: two are equal if they have the same edges, within a tolerance.

The order of parts and rings is ignored, and so are a ring's first vertex and its winding. A line's
direction matters.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.common import arrow, hashing, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.common.parallel import in_slices, on_all_cores
from spatial_health.editions.edition import Edition
from spatial_health.editions.stored import SHAPES_IN_A_PIECE
from spatial_health.editions.tolerances import METRES, RELATIVE
from spatial_health.editions.values import identical
from spatial_health.geo import native
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points
from spatial_health.geo.ground import centres, paths_of, scale_at
from spatial_health.model.places import Crs

_NO_HEIGHT = -1e7
_MULTI_CODES = 4, 5, 6
_READ_AT_ONCE, _COMPARED_AT_ONCE = 2_000_000, 200_000
"""Chunk sizes, in vertices."""


def same_rows(before: Edition, after: Edition, old: Indices, new: Indices, same_crs: bool) -> Mask:
    """A mask of the pairs with the same shape. Shapes are parsed only if cheaper tests fail."""

    def in_order(at: Indices) -> Mask:
        own = old[at]
        other = new[at]
        found = np.zeros(len(at), dtype=bool)
        is_plain = before.dimensions[own] == after.dimensions[other]
        is_plain &= before.as_read is before and after.as_read is after
        for edition, rows in ((before, own), (after, other)):
            is_plain &= (edition["vertices", rows] > 0) & (edition["invalid", rows] == 0)
            is_plain &= np.isnan(edition["height", rows])
        for dimension, code in enumerate(_MULTI_CODES):
            plain = np.flatnonzero(is_plain & (after.dimensions[other] == dimension))
            shapes = before.shapes(own[plain]), after.shapes(other[plain])
            for some in in_parts(np.arange(len(plain)), other[plain], _COMPARED_AT_ONCE):
                first, second = (native.from_wkb(arrow.take(wkb, some), code) for wkb in shapes)
                scales = scale_at(after.frame, after.points(other[plain[some]]))
                found[plain[some]] = _same_in_order(first, second, scales)
        rest = np.flatnonzero(~is_plain)
        found[rest] = identical(before.shapes(own[rest]), after.shapes(other[rest]))
        found[rest] &= same_crs | ~after.placed[other[rest]]
        return found

    def by_edges(at: Indices) -> Mask:
        return same(before.geometries(old[at]), after.geometries(new[at]), after.frame)

    def in_parts(at: Indices, rows: Indices, vertices: int) -> list[Indices]:
        parts = np.array_split(at, int(after["vertices", rows[at]].sum()) // vertices + 1)
        return [part for part in parts if len(part)]

    found = np.zeros(len(old), dtype=bool)
    order = np.argsort(old, kind="stable")
    if len(old):  # group by stored piece, so that each piece of old shapes is read once
        by_piece = np.split(order, np.flatnonzero(np.diff(old[order] // SHAPES_IN_A_PIECE)) + 1)
        parts = (part for at in by_piece for part in in_parts(at, new, _READ_AT_ONCE))
        found[order] = np.concatenate([*on_all_cores(in_order, parts)])
    if len(rest := np.flatnonzero(~found)):
        smaller_parts = in_parts(rest, new, _COMPARED_AT_ONCE)
        found[rest] = np.concatenate([*on_all_cores(by_edges, smaller_parts)])
    return found


def _same_in_order(then: Any, now: Any, scales: Points) -> Mask:
    """A mask of the rows that match vertex by vertex. All False if any row's structure differs."""
    starts = np.arange(len(scales))
    while pa.types.is_list(then.type):
        if not then.offsets.equals(now.offsets):
            return np.zeros(len(scales), dtype=bool)
        starts = then.offsets.to_numpy()[starts]
        then = then.values
        now = now.values
    apart = [np.abs(then.field(axis).to_numpy() - now.field(axis).to_numpy()) for axis in (0, 1)]
    if max(own.max() for own in apart) * scales.max() <= METRES:
        return np.ones(len(scales), dtype=bool)
    furthest = np.column_stack([np.maximum.reduceat(own, starts) for own in apart])
    return np.asarray((furthest * scales <= METRES).all(axis=1))


def differ_in_form(before: Edition, after: Edition, old: Indices, new: Indices) -> Mask:
    """A mask of the pairs whose stored facts show a change of shape, ignoring location."""
    found = before.dimensions[old] != after.dimensions[new]
    for fact in ("vertices", "parts"):
        found |= before[fact, old] != after[fact, new]
    found |= ~np.isclose(before["height", old], after["height", new], RELATIVE, METRES, True)
    then, now = before.metres_per_unit(old), after.metres_per_unit(new)
    reaches = before.reaches(old, then)
    sizes = before.sizes(old, then)
    # Allow for the outline moving by the tolerance, plus 1% for local changes of scale.
    outline = METRES * 4 * np.where(before.dimensions[old] == 2, reaches, 1)
    found |= np.abs(after.reaches(new, now) - reaches) > METRES + 0.01 * reaches
    return np.asarray(found | (np.abs(after.sizes(new, now) - sizes) > outline + 0.01 * sizes))


def exact_keys(edition: Edition, rows: Indices) -> hashing.Hashes:
    """Keys that are equal only for those of `rows` that have the same vertices.

    Facts alone cannot tell the two halves of a square apart. Shapes are parsed only where the facts
    agree and the bytes do not.
    """
    keys = edition.geometry_keys(rows)
    doubtful = np.flatnonzero(sets.repeated(keys) & (edition["vertices", rows] > 1))
    if not len(doubtful):
        return keys
    forms = pl.DataFrame({"facts": keys[doubtful], "bytes": edition["shape_key", rows[doubtful]]})
    spellings = forms.select(pl.col("bytes").n_unique().over("facts")).to_series().to_numpy()
    doubtful = doubtful[spellings > 1]
    for some in (doubtful[part] for part in in_slices(len(doubtful)) if len(doubtful)):
        corners = shapely.extract_unique_points(edition.geometries(rows[some]))
        xy, owner = shapely.get_coordinates(corners, return_index=True)
        x, y = (xy + 0.0).T.copy()
        np.add.at(keys, some[owner], hashing.mixed(hashing.mixed(x) + y.view(np.uint64)))
    return keys


def same(old: Objects, new: Objects, frame: Crs) -> Mask:
    """A mask of the pairs that are equal within the tolerance. A None geometry equals nothing."""
    origins = centres(old)
    scales = scale_at(frame, origins)
    # Compare bounding boxes first, which rules out most changed shapes.
    off = np.abs(shapely.bounds(old) - shapely.bounds(new)) * np.tile(scales, 2)
    found = (off <= METRES).all(axis=1)
    found &= shapely.get_num_coordinates(old) == shapely.get_num_coordinates(new)
    found &= shapely.get_dimensions(old) == shapely.get_dimensions(new)
    at = np.flatnonzero(found)
    (then, then_rows), (now, now_rows) = (
        _edges(some[at], origins[at], scales[at]) for some in (old, new)
    )
    counts = (np.bincount(rows, minlength=len(at)) for rows in (then_rows, now_rows))
    found[at] = alike = np.equal(*counts)
    then, now, rows = then[alike[then_rows]], now[alike[now_rows]], then_rows[alike[then_rows]]
    # Edges are usually in the same order, so search only the rows where they do not line up.
    reordered = np.isin(rows, rows[~(np.abs(then - now) <= METRES).all(axis=1)])
    then, now, rows = then[reordered], now[reordered], rows[reordered]
    either_way = shapely.get_dimensions(old[at])[rows] == 2
    for some, others in ((then, now), (now, then)) if len(rows) else ():
        found[at[rows[~_among(some, others, rows, either_way)]]] = False
    return np.asarray(found)


def _edges(shapes: Objects, origins: Points, scales: Points) -> tuple[Floats, Indices]:
    """Each edge as (x1, y1, z1, x2, y2, z2), in metres from its row's origin, and its row index."""
    paths, rows = paths_of(shapes)
    points, path = shapely.get_coordinates(paths, include_z=True, return_index=True)
    row = rows[path]
    points[:, :2] = (points[:, :2] - origins[row]) * scales[row]
    points = np.nan_to_num(points, nan=_NO_HEIGHT)
    goes_on = np.diff(path, append=-1) == 0
    is_point = ~goes_on & (np.diff(path, prepend=-1) != 0)
    starts = np.flatnonzero(goes_on | is_point)
    return np.hstack([points[starts], points[starts + goes_on[starts]]]), row[starts]


def _among(edges: Floats, others: Floats, rows: Indices, either_way: Mask) -> Any:
    """A mask of the edges that match, within the tolerance, one of `others` in the same row."""
    from scipy.spatial import KDTree  # `nearby.Tree` lacks the maximum norm

    turned = np.column_stack([np.roll(others, 3, axis=1), rows])[either_way]
    known = np.vstack([np.column_stack([others, rows]), turned])
    tree = KDTree(known, balanced_tree=False, compact_nodes=False)
    wanted = np.column_stack([edges, rows])
    return tree.query(wanted, p=np.inf, distance_upper_bound=2 * METRES)[0] <= METRES
