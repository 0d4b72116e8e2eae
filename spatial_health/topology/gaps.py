"""Finds gaps: holes that are enclosed by the polygons and covered by none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import antimeridian, geodesy, ground
from spatial_health.geo.arrays import Objects
from spatial_health.topology.faults import Fault, Search
from spatial_health.topology.shapes import Shapes

_BLOCK = 4096


@dataclass(frozen=True)
class Holes:
    """The holes in the union of the suspects. Each is a gap, or is filled by non-suspect rows."""

    cores: Objects
    """The holes shrunk by `margin`, so that thin cracks do not connect them to anything else."""
    points: Objects
    margin: float

    @classmethod
    def among(cls, suspects: Shapes, search: Search) -> "Holes":
        if not len(suspects):
            return cls(np.zeros(0, dtype=object), np.zeros(0, dtype=object), 0)
        margin = search.sliver_meters / 2 / search.scale_range(suspects.geometries)[1]

        def merged(part: Objects) -> Any:
            return shapely.union_all(shapely.buffer(part, margin, quad_segs=1) if margin else part)

        parts = []
        blocks = [*_compact_blocks(suspects.geometries)]
        for part in on_all_cores(merged, blocks):
            parts.append(part)
            done = len(suspects) * len(parts) // len(blocks)
            search.progress("the polygons, for gaps", done, len(suspects))
        covered = shapely.union_all(parts)
        holes = _holes_in(covered)
        points = shapely.point_on_surface(holes)
        period = geodesy.period_of(search.frame)
        if period and period <= covered.bounds[2] - covered.bounds[0] < 2 * period:
            # Two copies side by side also enclose the holes that the antimeridian cuts.
            more = _holes_in(shapely.union_all(antimeridian.with_copies(covered, period)[1:]))
            xy = shapely.get_coordinates(shapely.point_on_surface(more))
            xy[xy[:, 0] > period / 2, 0] -= period
            known = shapely.STRtree(holes).query(shapely.points(xy), predicate="intersects")[0]
            holes = np.append(holes, np.delete(more, known))
            points = np.append(points, np.delete(shapely.points(xy), known))
        return cls(holes, points, margin)

    def gaps(self, suspects: Shapes, others: Shapes, search: Search) -> Iterator[Fault]:
        """Yield the uncovered holes. `others` must have all rows that may cover any of `points`."""
        covered = shapely.STRtree(self.points).query(others.geometries, predicate="intersects")[1]
        cores = np.delete(self.cores, covered)
        gaps = ground.repaired(shapely.buffer(cores, self.margin, join_style="mitre"))
        tree = shapely.STRtree(suspects.geometries)
        areas = search.areas_past_tolerance(gaps)
        period = geodesy.period_of(search.frame)
        for i in np.flatnonzero(areas):
            reach = 2 * self.margin + 1e-6 * np.sqrt(gaps[i].area)
            is_cut = period and gaps[i].bounds[2] > period / 2
            sides = antimeridian.with_copies(gaps[i], period or 0) if is_cut else [gaps[i]]
            around = suspects[tree.query(sides, predicate="dwithin", distance=reach)[1]]
            yield Fault("gap", gaps[i], float(areas[i]), around)


def _holes_in(covered: Any) -> Objects:
    west, south, east, north = covered.bounds
    rim = max(east - west, north - south)
    around = shapely.box(west - rim, south - rim, east + rim, north + rim)
    holes = ground.polygons_in(shapely.difference(around, covered))
    return np.asarray(holes[shapely.bounds(holes)[:, 0] > west - rim])


def _compact_blocks(geometries: Objects) -> Iterator[Objects]:
    """Split into compact blocks at the median of the longer axis, as a k-d tree does."""
    if len(geometries) <= _BLOCK:
        yield geometries
        return
    centres = ground.centres(geometries)
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
    for half in np.array_split(order, 2):
        yield from _compact_blocks(geometries[half])
