"""Finds pairs of polygons that overlap by more than a sliver, including containment."""

from collections.abc import Iterator

import numpy as np
import shapely

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import ground
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.topology.faults import Fault, Search
from spatial_health.topology.shapes import Shapes

MOST_PARTNERS = 50
"""If a row overlaps more rows than this, those rows are a *pile*, and skip testing each other."""
_BLOCK = 8192


def _blocks(rows: Indices) -> Iterator[Indices]:
    """Blocks of doubling size, so that a pile is detected before many of its rows are compared."""
    start, size = 0, 1
    while start < len(rows):
        yield rows[start : start + size]
        start = start + size
        size = min(2 * size, _BLOCK)


def _shuffled(geometries: Objects, rows: Indices) -> Indices:
    """A deterministic shuffle that does not depend on the input order."""
    in_order = rows[np.lexsort(shapely.bounds(geometries[rows]).T)]
    return np.random.default_rng(0).permutation(in_order)


def any_meet(geometries: Objects) -> bool:
    """Whether the interiors of any two geometries intersect."""
    tree = shapely.STRtree(geometries)
    for block in _blocks(np.arange(len(geometries))):
        own, other = tree.query(geometries[block])
        later = block[own] < other
        if shapely.relate_pattern(
            geometries[block[own[later]]], geometries[other[later]], "T********"
        ).any():
            return True
    return False


def find(shapes: Shapes, search: Search) -> Iterator[Fault]:
    """The overlaps that involve at least one row of the batch."""
    if not len(shapes):
        return
    geometries = shapes.geometries
    _, most = search.scale_range(shapes.geometries)

    def shrunk(part: Objects) -> Objects:
        # Shrink by half the sliver width, so that polygons overlapping by a sliver no longer meet.
        cores = shapely.buffer(part, -search.sliver_meters / 2 / most, quad_segs=2)
        cores[shapely.area(part) * most**2 <= search.sliver_square_meters] = None
        return np.asarray(cores)

    parts = np.array_split(geometries, len(geometries) // _BLOCK + 1)
    cores = np.concatenate(list(on_all_cores(shrunk, parts)))
    tree = shapely.STRtree(cores)
    order = _shuffled(geometries, np.flatnonzero(shapes.in_batch))
    turn = np.full(len(shapes), np.inf)  # query order, so that each pair is tested once
    in_pile = np.zeros(len(shapes), dtype=bool)
    done = 0
    for block in _blocks(order):
        rows = block[~in_pile[block]]
        turn[rows] = done + np.arange(len(rows))
        own, other = tree.query(cores[rows], predicate="intersects")
        own, other = (side[turn[other] > turn[rows[own]]] for side in (rows[own], other))
        pieces = shapely.intersection(geometries[own], geometries[other])
        for i in np.flatnonzero(
            shapely.get_type_id(pieces) == shapely.GeometryType.GEOMETRYCOLLECTION
        ):
            pieces[i] = shapely.multipolygons(ground.polygons_in(pieces[i]))
        areas = search.areas_past_tolerance(pieces)
        real = np.flatnonzero(areas)
        partners = np.bincount(own[real], minlength=own.max(initial=0) + 1)
        in_pile[other[real][partners[own[real]] > MOST_PARTNERS]] = True
        for i in real:
            yield Fault("overlap", pieces[i], float(areas[i]), shapes[[own[i], other[i]]])
        search.progress("the polygons, for overlaps", done := done + len(block), len(order))
