"""Where a batch's features lie: a bounded sample of them, and a plane to lay them out on."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health import geodesy
from spatial_health.crs import horizontal, same, transformer
from spatial_health.profile import Crs, Profile

Points = NDArray[np.float64]
Mask = NDArray[np.bool_]

SAMPLE_VERTICES = 400_000
SAMPLE_FEATURES = 100_000


@dataclass
class Cloud:
    """Some features: a random sample of them, and the convex hull of them all."""

    count: int = 0
    shapes: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, dtype=object))
    hull: Points = field(default_factory=lambda: np.empty((0, 2)))
    _keys: Points = field(default_factory=lambda: np.empty(0))
    _cut: float = 1.0

    def add(self, geometries: NDArray[np.object_]) -> None:
        if not len(geometries):
            return
        corners = np.concatenate([self.hull, shapely.get_coordinates(geometries)])
        with np.errstate(all="ignore"):
            hull = shapely.convex_hull(shapely.linestrings(np.concatenate([corners, corners[:1]])))
        self.hull = shapely.get_coordinates(hull)
        # Each feature draws a key, and the lowest keys stay for as long as there is room.
        keys = np.random.default_rng(self.count).random(len(geometries))
        self.count += len(geometries)
        shapes = np.concatenate([self.shapes, geometries[keys < self._cut]])
        keys = np.concatenate([self._keys, keys[keys < self._cut]])
        order = np.argsort(keys, kind="stable")
        room = np.searchsorted(
            np.cumsum(shapely.get_num_coordinates(shapes[order])), SAMPLE_VERTICES
        )
        kept = order[: max(1, min(int(room), SAMPLE_FEATURES))]
        self.shapes, self._keys = shapes[kept], keys[kept]
        if len(kept) < len(order):
            self._cut = float(self._keys[-1])

    @property
    def vertices(self) -> Points:
        return np.asarray(shapely.get_coordinates(self.shapes))


@dataclass
class Group:
    """The features of one declared CRS, by whether they lie where they are expected."""

    crs: Crs
    inside: Cloud = field(default_factory=Cloud)
    outside: Cloud = field(default_factory=Cloud)

    @property
    def count(self) -> int:
        return self.inside.count + self.outside.count


@dataclass(frozen=True)
class Ground:
    """A flat view around a box, in metres from its centre. Exact there, and rough far away."""

    crs: Crs
    box: geodesy.Box

    @classmethod
    def of(cls, profile: Profile | None) -> "Ground | None":
        frame = profile.frame if profile else None
        extent = geodesy.whole_extent(frame, profile) if frame and profile else None
        ground = cls(frame, geodesy.boxes(frame, extent)[0]) if frame and extent else None
        return ground if ground and np.isfinite(ground.half_size).all() else None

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
        """`points`, read as `crs`, in this view. Those that have no place in it are infinite."""
        if not same(crs, self.crs):
            if not (crs.definition and (project := transformer(crs, self.crs))):
                return np.full_like(points, np.inf)
            points = transform(project, points)
        period = geodesy.period_of(self.crs)
        with np.errstate(all="ignore"):
            if period and self.box[2] > period / 2 * (1 + 1e-6):  # the box crosses the antimeridian
                points = points + np.outer(points[:, 0] < 0, [period, 0])
            placed = (points - self.centre) * self.scale
        return np.where(np.isfinite(placed), placed, np.inf)

    def beyond(self, placed: Points, margin: float = 0) -> Points:
        """How many metres each point lies outside the box, widened by `margin` of its size."""
        return np.asarray(
            np.maximum(np.abs(placed) - self.half_size * (1 + 2 * margin), 0).max(axis=1)
        )


def transform(project: Any, points: Points, direction: str = "FORWARD") -> Points:
    # pyproj takes a one-element array for a scalar, so two more points ride along.
    padded = np.concatenate([points, np.zeros((2, 2))])
    return np.column_stack(project.transform(*padded.T, direction=direction))[:-2]
