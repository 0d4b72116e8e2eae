"""Finds undershoots: line ends that stop just short of another row's line."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from spatial_health.geo import ground
from spatial_health.geo.arrays import Floats, Indices, Points
from spatial_health.topology.faults import Fault, Search
from spatial_health.topology.shapes import Shapes

TOUCHING_METERS = 0.01
"""An end this close to a line touches it, since rounding moves a snapped end slightly off."""


@dataclass(frozen=True)
class Ends:
    """Dangles: the ends of the batch's lines that coincide with no other end."""

    points: Points
    owners: Indices
    reach: float
    """The search radius in CRS units."""

    @classmethod
    def of(cls, suspects: Shapes, search: Search) -> "Ends":
        parts, owners = shapely.get_parts(suspects.geometries, return_index=True)
        parts, owners = (array[~shapely.is_empty(parts)] for array in (parts, owners))
        points = shapely.get_coordinates([shapely.get_point(parts, end) for end in (0, -1)])
        _, first, counts = np.unique(points, axis=0, return_index=True, return_counts=True)
        lone = first[counts == 1]
        owners = np.tile(owners, 2)
        lone = lone[suspects.in_batch[owners[lone]]]
        fewest = search.scale_range(suspects.geometries)[0] if len(suspects) else 1
        return cls(points[lone], owners[lone], search.undershoot_meters / fewest)

    @property
    def boxes(self) -> Floats:
        return np.column_stack([self.points - self.reach, self.points + self.reach])

    def undershoots(self, lines: Shapes, search: Search) -> Iterator[Fault]:
        """Yield the undershoots. `lines` must be the suspects, then the other rows near an end."""
        geometries = lines.geometries
        scales = ground.metres_per_unit(search.frame, self.points)
        tree = shapely.STRtree(geometries)
        ends, near = tree.query(
            shapely.points(self.points), predicate="dwithin", distance=self.reach
        )
        ends, near = (side[near != self.owners[ends]] for side in (ends, near))

        def local(rows: Indices) -> object:
            """The geometries clipped around each end, in metres with the end as origin."""
            pieces = shapely.intersection(geometries[rows], shapely.box(*self.boxes[ends].T))
            xy, pair = shapely.get_coordinates(pieces, return_index=True)
            return shapely.set_coordinates(
                pieces, (xy - self.points[ends[pair]]) * scales[ends[pair]]
            )

        own = local(self.owners[ends])
        others = local(near)
        origin = shapely.Point(0, 0)
        metres = shapely.distance(origin, others)
        # A line that crosses another near its end is connected: it overshoots or is very short.
        meets = (
            shapely.distance(origin, shapely.intersection(own, others)) <= search.undershoot_meters
        )
        joined = ends[(metres <= TOUCHING_METERS) | meets]
        short = np.flatnonzero((metres <= search.undershoot_meters) & ~np.isin(ends, joined))
        short = short[np.argsort(metres[short], kind="stable")]
        for i in short[np.unique(ends[short], return_index=True)[1]]:
            link = shapely.shortest_line(shapely.Point(self.points[ends[i]]), geometries[near[i]])
            yield Fault(
                "undershoot", link, float(metres[i]), lines[[self.owners[ends[i]], near[i]]]
            )
