"""A local flat projection in metres, for comparing data in any CRS."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatial_health.geo import geodesy, nearby
from spatial_health.geo.arrays import Floats, Points
from spatial_health.geo.crs import horizontal
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile


@dataclass(frozen=True)
class LocalPlane:
    """A flat projection in metres around a box's centre. Accurate there, and rough far away."""

    crs: Crs
    box: geodesy.Box

    @classmethod
    def of(cls, profile: Profile | None) -> "LocalPlane | None":
        frame = profile.frame if profile else None
        extent = geodesy.whole_extent(frame, profile) if frame and profile else None
        plane = cls(frame, geodesy.boxes(frame, extent)[0]) if frame and extent else None
        return plane if plane and np.isfinite(plane.half_size).all() else None

    @cached_property
    def centre(self) -> Points:
        return np.asarray(np.array(self.box[:2]) / 2 + np.array(self.box[2:]) / 2)

    @cached_property
    def scale(self) -> Points:
        """Metres in a unit of x, and of y."""
        step = 1e-3 if horizontal(self.crs).is_geographic else 100.0
        x, y = self.centre
        ends = (x + step, y), (x, y - math.copysign(step, y))
        return np.array([max(geodesy.distance(self.crs, (x, y), end) / step, 1e-9) for end in ends])

    @cached_property
    def half_size(self) -> Points:
        with np.errstate(all="ignore"):
            return np.asarray((np.array(self.box[2:]) - self.centre) * self.scale)

    def place(self, crs: Crs, points: Points) -> Points:
        """Project `points` from `crs` onto this plane. Those that fail become infinite."""
        points = nearby.converted(points, crs, self.crs)
        period = geodesy.period_of(self.crs)
        with np.errstate(all="ignore"):
            if period and self.box[2] > period / 2 * (1 + 1e-6):  # the box crosses the antimeridian
                points = points + np.outer(points[:, 0] < 0, [period, 0])
            placed = (points - self.centre) * self.scale
        return np.where(np.isfinite(placed), placed, np.inf)

    def beyond(self, placed: Points, margin: float = 0) -> Points:
        """How many metres each point lies outside the box, widened by `margin` of its size."""
        x, y = np.abs(placed.T, order="C") - self.half_size[:, np.newaxis] * (1 + 2 * margin)
        return np.asarray(np.maximum(np.maximum(x, y), 0))

    def boxes_beyond(self, crs: Crs, bounds: Floats, margin: float) -> Floats:
        """`beyond` for the furthest corner of each of these bounding boxes."""
        corners = self.beyond(self.place(crs, bounds.reshape(-1, 2)), margin)
        return np.asarray(np.maximum(corners[::2], corners[1::2]))
