"""Finds the rows that violate a link, by a key join or a spatial join."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from spatial_health.common import arrow
from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import ground
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects
from spatial_health.links.side import Side
from spatial_health.model.links import Link
from spatial_health.model.places import Crs

_BLOCK_ROWS = 16_384
_LEAST_METERS = 1e-6
"""The minimum tolerance, so that rounding cannot move a row across a boundary that it touches."""
_Tolerance = Callable[[Objects], Floats]
"""Returns the tolerance at each shape, in CRS units."""


@dataclass(frozen=True)
class _Block:
    """A block of rows, and their join candidates on the other side."""

    rows: Indices
    others: Indices
    pairs: tuple[Indices, Indices] | None = None
    """Matching indices into `rows` and `others`, for a join by key."""


def offending(own: Side, other: Side, link: Link, tolerance: float) -> tuple[Indices, Indices]:
    """Returns (offending rows, the `other` row that each overlaps or -1). Rows may repeat.

    Rows without a location are left to `validity`. The rest are tested in the other side's CRS.
    """
    if not link.is_spatial:
        ours, theirs = own.encoded_keys(other, link)
        rows = np.flatnonzero(ours > theirs.max(initial=-1))
        return rows, np.full(len(rows), -1)
    found = [np.zeros((2, 0), dtype=np.intp)]
    if own.frame:
        frame = other.frame or own.frame
        if link.other_column:
            blocks = _by_key(own, other, link)
        else:
            wanted = own.placed & ~arrow.valid(own.keys(link.column)) if link.column else own.placed
            blocks = _by_place(own, wanted, other, frame, tolerance)
        found += on_all_cores(partial(_offenders_in, own, other, link, frame, tolerance), blocks)
    rows, others = np.hstack(found)
    return rows, others


def _by_key(own: Side, other: Side, link: Link) -> Iterator[_Block]:
    """Blocks joined by key. Keys without a match are skipped, because `references` reports them."""
    ours, theirs = own.encoded_keys(other, link)
    order = np.argsort(theirs, kind="stable")
    edges = np.cumsum(np.bincount(theirs + 1, minlength=1))
    # Sort by key, so that each referenced geometry is parsed once.
    wanted = np.flatnonzero((ours >= 0) & (ours < len(edges) - 1) & own.placed)
    wanted = wanted[np.argsort(ours[wanted])]
    for rows in _in_blocks(wanted, _BLOCK_ROWS):
        starts = edges[ours[rows]]
        counts = edges[ours[rows] + 1] - starts
        at = np.repeat(np.arange(len(rows)), counts)
        partners = order[np.arange(len(at)) + (starts - (np.cumsum(counts) - counts))[at]]
        others, which = np.unique(partners, return_inverse=True)
        yield _Block(rows, others, (at, which))


def _by_place(
    own: Side, wanted: Mask, other: Side, frame: Crs, tolerance: float
) -> Iterator[_Block]:
    """Spatially compact blocks, by sort-tile-recursive: strips along x, each split along y."""
    if not wanted.any():
        return
    ours, theirs = own.boxes(frame), other.boxes(frame)
    known = wanted & ~np.isnan(ours).any(axis=1)
    yield _Block(np.flatnonzero(wanted & ~known), np.zeros(0, dtype=np.intp))
    if not len(rows := np.flatnonzero(known)):
        return

    def near(some: Indices, among: Floats) -> Mask:
        """A mask of the `among` boxes that meet the padded extent of `some`, or are NaN."""
        west, south, east, north = padded(ours.take(some, axis=0), frame, tolerance).T
        apart = (among[0] > east.max()) | (among[2] < west.min())
        return np.asarray(~(apart | (among[1] > north.max()) | (among[3] < south.min())))

    others = np.flatnonzero(other.placed)
    theirs = theirs.take(others, axis=0).T.copy()
    for strip in _in_blocks(rows[ours[rows, 0].argsort()], math.isqrt(len(rows) * _BLOCK_ROWS)):
        beside = np.flatnonzero(near(strip, theirs))
        boxes = theirs.take(beside, axis=1)
        for block in _in_blocks(strip[ours[strip, 1].argsort()], _BLOCK_ROWS):
            yield _Block(block, others[beside[near(block, boxes)]])


def _in_blocks(rows: Indices, most: int) -> list[Indices]:
    return np.array_split(rows, -(-len(rows) // most)) if len(rows) else []


def padded(boxes: Floats, frame: Crs, tolerance: float) -> Floats:
    # Use the largest padding for all boxes: too wide a box only costs time.
    extremes = [*boxes.argmin(axis=0), *boxes.argmax(axis=0)] if len(boxes) else []
    corners = boxes[extremes].reshape(-1, 2)
    metres = ground.metres_per_unit(frame, corners).min(initial=np.inf)
    return np.asarray(boxes + 2 * (tolerance + _LEAST_METERS) / metres * np.array([-1, -1, 1, 1]))


def _offenders_in(
    own: Side, other: Side, link: Link, frame: Crs, tolerance: float, block: _Block
) -> Indices:
    def slack(some: Objects) -> Floats:
        metres = ground.scale_at(frame, ground.centres(some)).max(axis=1)
        return np.asarray((tolerance + _LEAST_METERS) / metres)

    shapes = own.shapes(block.rows, frame)
    if link.kind == "disjoint":
        at, entered = _entering(shapes, other, block.others, frame, slack)
        return np.array([block.rows[at], entered])
    rows = block.rows[_outside(shapes, other, block, frame, slack)]
    return np.array([rows, np.full(len(rows), -1)])


def _pieces(other: Side, rows: Indices, frame: Crs) -> Iterator[tuple[Indices, Objects]]:
    """Parse geometries in chunks to bound memory: a block may have very many join candidates."""
    for some in _in_blocks(rows, 4 * _BLOCK_ROWS):
        yield some, other.shapes(some, frame)


def _outside(shapes: Objects, other: Side, block: _Block, frame: Crs, slack: _Tolerance) -> Mask:
    """A mask of the uncovered shapes. Tries single areas first, then their buffered union."""
    outside = np.ones(len(shapes), dtype=bool)
    near: list[tuple[Indices, Objects]] = []
    if block.pairs:
        at, which = block.pairs
        areas = other.shapes(block.others, frame)
        outside[at[_covers(areas, which, shapes[at])]] = False
        near.append((at, areas[which]))
    else:
        tree = shapely.STRtree(shapes)
        for _, areas in _pieces(other, block.others, frame):
            which, at = tree.query(areas)
            outside[at[_covers(areas, which, shapes[at])]] = False
            if len(left := np.flatnonzero(outside & ~shapely.is_missing(shapes))):
                around = shapely.bounds(shapes[left]) + np.outer(
                    slack(shapes[left]), [-1, -1, 1, 1]
                )
                which, at = shapely.STRtree(shapely.box(*around.T)).query(areas)
                near.append((left[at], areas[which]))
    for at, areas in [map(np.concatenate, zip(*near, strict=True))] if near else ():
        doubtful = outside[at] & ~shapely.is_missing(areas) & ~shapely.is_missing(shapes[at])
        if doubtful.any():
            outside[_nearly_inside(shapes, at[doubtful], areas[doubtful], slack)] = False
    return outside


def _covers(areas: Objects, which: Indices, shapes: Objects) -> Mask:
    """Whether `areas[which[i]]` covers `shapes[i]`, for each i."""
    # Preparing a geometry pays off only if several rows are tested against it.
    shapely.prepare(areas[np.bincount(which, minlength=len(areas)) > 2])
    areas = areas[which]
    covered = np.zeros(len(shapes), dtype=bool)
    points = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    covered[points] = shapely.intersects_xy(areas[points], shapely.get_coordinates(shapes[points]))
    covered[~points] = shapely.covers(areas[~points], shapes[~points])
    return covered


def _nearly_inside(shapes: Objects, at: Indices, areas: Objects, slack: _Tolerance) -> Indices:
    """The rows in `at` that the union of their `areas` covers, once buffered by the tolerance."""
    margins = slack(shapes[at])
    close = shapely.dwithin(areas, shapes[at], margins)
    points = shapely.get_type_id(shapes[at]) == shapely.GeometryType.POINT
    inside = at[close & points]
    rest = np.flatnonzero(close & ~points)
    rest = rest[np.argsort(at[rest], kind="stable")]
    if not len(rest):
        return np.asarray(inside)
    around = shapely.bounds(shapes[at[rest]]) + np.outer(2 * margins[rest], [-1, -1, 1, 1])
    widened = shapely.buffer(
        shapely.intersection(areas[rest], shapely.box(*around.T)), margins[rest]
    )
    rows, starts = np.unique(at[rest], return_index=True)
    together = [shapely.union_all(some) for some in np.split(widened, starts[1:])]
    return np.concatenate([inside, rows[shapely.covers(together, shapes[rows])]])


def _entering(
    shapes: Objects, other: Side, others: Indices, frame: Crs, slack: _Tolerance
) -> tuple[Indices, Indices]:
    """The pairs whose interiors intersect. An overlap with a polygon must exceed the tolerance."""
    tree = shapely.STRtree(shapes)
    found = [np.zeros((2, 0), dtype=np.intp)]
    for rows, theirs in _pieces(other, others, frame):
        which, at = tree.query(theirs, predicate="intersects")
        deep, decided = np.zeros((2, len(at)), dtype=bool)
        for areas, own, guests in ((theirs, which, shapes[at]), (shapes, at, theirs[which])):
            pairs = np.flatnonzero(~decided & (shapely.get_dimensions(areas[own]) == 2))
            each_once, again = np.unique(own[pairs], return_inverse=True)
            cores = shapely.buffer(areas[each_once], -slack(areas[each_once]))
            shapely.prepare(cores)
            deep[pairs] = shapely.intersects(cores[again], guests[pairs])
            decided[pairs] = ~shapely.is_empty(cores)[again]
        rest = np.flatnonzero(~decided)
        deep[rest] = shapely.relate_pattern(theirs[which[rest]], shapes[at[rest]], "T********")
        found.append(np.array([at[deep], rows[which[deep]]]))
    at, entered = np.hstack(found)
    return at, entered
