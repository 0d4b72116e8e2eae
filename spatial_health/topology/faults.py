"""A topology fault, and the tolerances below which it is ignored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import shapely

from spatial_health.geo import ground
from spatial_health.geo.arrays import Floats, Objects
from spatial_health.model.places import Crs
from spatial_health.topology.shapes import Shapes

Kind = Literal["overlap", "gap", "undershoot"]


@dataclass(frozen=True)
class Fault:
    kind: Kind
    geometry: Any
    """The overlap, the gap, or the segment from a line end to the line that it misses."""
    size: float
    """The area in m², or the length in m."""
    rows: Shapes
    """The rows involved: an overlapping pair, a gap's neighbours, or a line and the line missed."""


@dataclass(frozen=True, kw_only=True)
class Search:
    frame: Crs
    sliver_meters: float
    sliver_square_meters: float
    undershoot_meters: float
    progress: Callable[[str, int, int | None], None]

    def scale_range(self, geometries: Objects) -> tuple[float, float]:
        """The minimum and maximum metres per CRS unit over these geometries, with a 2% margin."""
        corners = shapely.bounds(geometries).reshape(-1, 2)
        extremes = [
            *corners.argmin(axis=0),
            *corners.argmax(axis=0),
            *np.abs(corners).argmin(axis=0),
        ]
        scale = ground.metres_per_unit(
            self.frame, np.concatenate([corners[extremes], corners[:: len(corners) // 500 + 1]])
        )
        return float(scale.min()) * 0.98, float(scale.max()) * 1.02

    def areas_past_tolerance(self, pieces: Objects) -> Floats:
        """Each piece's area in m², or 0 for a sliver: one under the area or width tolerance."""
        flat = ground.in_metres(self.frame, pieces)
        areas = shapely.area(flat)
        large = areas > self.sliver_square_meters
        large[large] = ~shapely.is_empty(
            shapely.buffer(flat[large], -self.sliver_meters / 2, quad_segs=2)
        )
        return np.where(large, areas, 0)
