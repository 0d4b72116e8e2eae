"""A bounded sample of a batch's features, for the diagnosis and the map."""

from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health.geo.arrays import Points
from spatial_health.model.places import Crs

SAMPLE_VERTICES = 400_000
SAMPLE_FEATURES = 100_000


@dataclass
class FeatureSample:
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
    inside: FeatureSample = field(default_factory=FeatureSample)
    outside: FeatureSample = field(default_factory=FeatureSample)

    @property
    def count(self) -> int:
        return self.inside.count + self.outside.count
