"""The drawings of one map. Each has a vertex budget, and they are simplified together."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from spatial_health.common import sets
from spatial_health.geo import ground, simplifying
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.model.scene import Box, Drawing


@dataclass(frozen=True)
class Figures:
    """Shapes of one style, in the map's coordinates."""

    style: str
    shapes: Objects
    tolerance: float = 0
    """The simplification tolerance."""
    unfilled: bool = False
    rows: Indices | None = None
    """Each shape's index in `Scene.changed`."""
    step: float | None = None

    def as_dots(self, most: int | None = None) -> "Figures":
        dots = shapely.points(ground.centres(self.shapes[:most]))
        return replace(self, shapes=dots, tolerance=0)

    def drawn(self) -> Drawing:
        parts, owners = ground.parts_of(self.shapes)
        dimensions = shapely.get_dimensions(parts)
        largest = float(np.abs(shapely.get_coordinates(parts)).max(initial=0))
        step = max(self.step or _step_for(parts), 1e-10, largest * 1e-15)
        rings, polygon = shapely.get_rings(parts[dimensions == 2], return_index=True)
        polygon = polygon[~shapely.is_empty(rings)]
        areas = defaultdict(list)
        for owner, ring in zip(polygon.tolist(), _encoded(rings, step), strict=True):
            areas[owner].append(ring)
        dots = shapely.get_coordinates(parts[dimensions == 0])
        dots = np.unique(dots, axis=0) if self.rows is None else dots
        owners = owners[np.argsort(-dimensions, kind="stable")]
        return Drawing(
            style=self.style,
            step=step,
            dots=_encoded(shapely.multipoints([dots]), step)[0] if len(dots) else [],
            lines=_encoded(parts[dimensions == 1], step),
            areas=list(areas.values()),
            rows=[] if self.rows is None else self.rows[owners].tolist(),
            tolerance=float(f"{self.tolerance:.3g}"),
            unfilled=self.unfilled,
        )


def _step_for(parts: Objects) -> float:
    """A power of ten below 1/300 of the median size."""
    sizes = simplifying.sizes_of(parts)
    typical = np.median(sizes[sizes > 0]) / 300 if sizes.any() else 1e-6
    return float(10 ** np.floor(np.log10(typical)))


def _encoded(lines: Objects, step: float) -> list[list[int]]:
    """Quantize and delta-encode each line's vertices."""
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    whole = np.round(xy / step).astype(np.int64)
    steps = np.diff(whole, axis=0, prepend=0)
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    steps[starts] = whole[starts]
    return [run.ravel().tolist() for run in np.split(steps, starts[1:])] if len(xy) else []


@dataclass
class Sheet:
    _figures: list[tuple[Figures, bool]] = field(default_factory=list)
    """(figures, whether they must be simplified)."""
    _vertices: list[simplifying.Keys] = field(default_factory=list)

    def add(self, figures: Figures, budget: int) -> bool:
        """Add the figures and return True, unless they cannot be simplified to `budget` vertices."""
        if (needed := simplifying.needed(figures.shapes, budget)) is None:
            return False
        self._vertices.append(needed.vertices)
        tolerance = figures.tolerance + needed.tolerance
        self._figures.append((replace(figures, tolerance=tolerance), needed.tolerance > 0))
        return True

    def add_or_dot(self, figures: Figures, budget: int) -> None:
        if not self.add(figures, budget):
            self.add_exact(figures.as_dots())

    def add_exact(self, figures: Figures) -> None:
        self._figures.append((figures, False))

    def keep_edges_in(self, shapes: Objects, box: Box) -> None:
        self._vertices.append(simplifying.of_edges_in(shapes, box))

    def drawings(self) -> list[Drawing]:
        vertices = sets.distinct(np.concatenate([np.zeros(0, dtype=np.uint64), *self._vertices]))
        simplified = (
            replace(own, shapes=simplifying.reduced(own.shapes, vertices)) if too_many else own
            for own, too_many in self._figures
        )
        return [own.drawn() for own in simplified if len(own.shapes)]
