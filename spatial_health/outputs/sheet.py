"""The drawings of one map. Each has a vertex budget, and they are simplified together."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from spatial_health.common import sets
from spatial_health.geo import ground, simplifying
from spatial_health.geo.arrays import Indices, Objects
from spatial_health.model.scene import Box, Drawing
from spatial_health.outputs.drawing import drawn


@dataclass(frozen=True)
class Figures:
    """Shapes of one style, in the map's coordinates."""

    style: str
    shapes: Objects
    tolerance: float = 0
    """The simplification tolerance."""
    unfilled: bool = False
    rows: Indices | None = None
    step: float | None = None

    def as_dots(self, most: int | None = None) -> "Figures":
        dots = shapely.points(ground.centres(self.shapes[:most]))
        return replace(self, shapes=dots, tolerance=0)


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
        return [
            drawn(
                own.style,
                simplifying.reduced(own.shapes, vertices) if too_many else own.shapes,
                own.step,
                own.rows,
            ).model_copy(
                update={"tolerance": float(f"{own.tolerance:.3g}"), "unfilled": own.unfilled}
            )
            for own, too_many in self._figures
            if len(own.shapes)
        ]
