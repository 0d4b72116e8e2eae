"""Keeps every shape of a small layer for its map, where a sample would seem to have gaps."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from spatial_health.diagnosis.sampling import SAMPLE_VERTICES
from spatial_health.geo import simplifying
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.geo.rows import Rows

MOST_ROWS = 50_000


@dataclass
class Outlines:
    whole: bool = True
    """False if the layer is too large to keep. `shapes` is then empty."""
    shapes: Objects = field(default_factory=lambda: np.zeros(0, dtype=object))
    tolerance: float = 0
    """The simplification tolerance, in the units of the shapes' CRS."""

    def add(self, rows: Rows, indices: Indices) -> None:
        if not self.whole:
            return
        self.shapes = np.concatenate([self.shapes, rows.geometries_at(indices)])
        if shapely.get_num_coordinates(self.shapes).sum() <= 2 * SAMPLE_VERTICES:
            return
        with np.errstate(all="ignore"):  # the length of a huge geometry can overflow
            needed = simplifying.needed(self.shapes, SAMPLE_VERTICES, self.tolerance)
        if needed:
            self.shapes = simplifying.reduced(self.shapes, needed.vertices)
            self.tolerance = needed.tolerance
        else:
            self.whole, self.shapes = False, self.shapes[:0].copy()
