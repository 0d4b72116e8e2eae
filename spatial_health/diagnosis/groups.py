"""Counts and bounds every row of one CRS, even where the batch's edition is only a sample."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spatial_health.checks.marking import MarkedRows
from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.model.places import Crs

MOST_BOXES = 2_000_000


@dataclass
class Group:
    """The rows of one declared CRS. Those that a check has marked as misplaced are outside."""

    crs: Crs
    rows: int = 0
    """Unlike `count`, this includes rows with an empty or non-finite geometry."""
    count: int = 0
    outside: int = 0
    corners: Points = field(default_factory=lambda: np.empty((0, 2)))
    inside_corners: Points = field(default_factory=lambda: np.empty((0, 2)))
    """The two corners of a bounding box, or none for no rows."""
    _boxes: list[Floats] = field(default_factory=list)
    _strays: list[Mask] = field(default_factory=list)

    def add(self, marked: MarkedRows, indices: Indices) -> None:
        located = indices[marked.rows.located[indices]]
        sides = [located[marked.misplaced[located] == side] for side in (False, True)]
        inside, outside = (marked.rows.bounds.take(own, axis=0) for own in sides)
        room = max(0, MOST_BOXES - self.outside)
        self._boxes.append(outside[:room].copy())
        self._strays.append(marked.strays[sides[1][:room]])
        self.rows += len(indices)
        self.count += len(located)
        self.outside += len(outside)
        self.inside_corners = _corners(self.inside_corners, inside)
        self.corners = _corners(self.corners, self.inside_corners, outside)

    @cached_property
    def outside_boxes(self) -> Floats:
        """The bounding boxes of the first `MOST_BOXES` rows outside."""
        return np.concatenate(self._boxes)

    @property
    def strays(self) -> Mask:
        """Mask of the `outside_boxes` whose rows a check has named as offenders."""
        return np.concatenate(self._strays)


def _corners(*points: Points) -> Points:
    x, y = np.concatenate([own.reshape(-1, 2) for own in points]).T
    return np.array([(x.min(), y.min()), (x.max(), y.max())] if len(x) else []).reshape(-1, 2)
