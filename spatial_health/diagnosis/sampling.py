"""Picks rows of an edition by index, and parses only their shapes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from spatial_health.editions.edition import Edition
from spatial_health.editions.facts import BOX
from spatial_health.geo import simplifying
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points
from spatial_health.model.places import Crs

SAMPLE_VERTICES = 400_000
SAMPLE_FEATURES = 100_000
MOST_OUTLINES = 50_000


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

    @classmethod
    def by_crs(cls, edition: Edition) -> dict[Crs, "Features"]:
        return {crs: cls.declaring(edition, crs) for crs in edition.description.systems}

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, which: Mask | slice) -> "Features":
        return replace(self, rows=self.rows[which])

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

    @cached_property
    def outlines(self) -> tuple[Objects, float] | None:
        """Every shape, since a sample would seem to have gaps, and the tolerance that they were
        simplified by. None for a layer that is too large."""
        if self.edition.rate < 1 or len(self.edition) > MOST_OUTLINES:
            return None
        shapes = np.zeros(0, dtype=object)
        tolerance = 0.0
        pieces = int(self.edition["vertices", self.rows].sum()) // (2 * SAMPLE_VERTICES) + 1
        for rows in np.array_split(self.rows, pieces):  # to bound the memory
            shapes = np.concatenate([shapes, self.edition.geometries(rows, self.crs)])
            if pieces > 1:
                with np.errstate(all="ignore"):  # the length of a huge geometry can overflow
                    needed = simplifying.needed(shapes, SAMPLE_VERTICES, tolerance)
                if not needed:
                    return None
                shapes = simplifying.reduced(shapes, needed.vertices)
                tolerance = needed.tolerance
        return shapes, tolerance
