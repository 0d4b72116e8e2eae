"""Picks rows of an edition by index, and parses only their shapes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from spatial_health.editions.edition import Edition
from spatial_health.editions.facts import BOX
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points
from spatial_health.model.places import Crs

SAMPLE_VERTICES = 400_000
SAMPLE_FEATURES = 100_000


@dataclass(frozen=True)
class Features:
    """Rows of an edition that have coordinates, with their shapes in `crs`."""

    edition: Edition
    rows: Indices
    crs: Crs

    @classmethod
    def declaring(cls, edition: Edition, crs: Crs) -> "Features":
        declares = np.array([own == crs for own in edition.description.systems])[edition["system"]]
        return cls(edition, np.flatnonzero(declares & np.isfinite(edition["xmin"])), crs)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, mask: Mask) -> "Features":
        return replace(self, rows=self.rows[mask])

    @property
    def boxes(self) -> Floats:
        return np.column_stack([self.edition[side, self.rows] for side in BOX])

    @cached_property
    def picked(self) -> Indices:
        """A random sample within the budgets, in random order."""
        size = min(len(self), SAMPLE_FEATURES)
        rows = np.random.default_rng(0).choice(self.rows, size, replace=False)
        room = np.searchsorted(np.cumsum(self.edition["vertices", rows]), SAMPLE_VERTICES)
        return rows[: max(1, room)]

    def sample(self, most: int | None = None) -> Objects:
        shapes = self.edition.geometries(self.picked[:most], self.crs)
        return shapes.compress(~shapely.is_missing(shapes))

    @cached_property
    def vertices(self) -> Points:
        """The vertices of the sample."""
        return np.asarray(shapely.get_coordinates(self.sample()))
