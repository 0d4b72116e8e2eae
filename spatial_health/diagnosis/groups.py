"""Counts and bounds every row of one CRS, even where the batch's edition is only a sample."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.geo.rows import Rows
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

    def add(self, rows: Rows, indices: Indices, misplaced: Mask) -> None:
        located = indices[rows.located[indices]]
        inside, outside = (
            rows.bounds.take(located[misplaced[located] == side], axis=0) for side in (False, True)
        )
        self._boxes.append(outside[: max(0, MOST_BOXES - self.outside)].copy())
        self.rows += len(indices)
        self.count += len(located)
        self.outside += len(outside)
        self.inside_corners = _corners(self.inside_corners, inside)
        self.corners = _corners(self.corners, self.inside_corners, outside)

    @cached_property
    def outside_boxes(self) -> Floats:
        """The bounding boxes of the first `MOST_BOXES` rows outside."""
        return np.concatenate(self._boxes)


def _corners(*points: Points) -> Points:
    x, y = np.concatenate([own.reshape(-1, 2) for own in points]).T
    return np.array([(x.min(), y.min()), (x.max(), y.max())] if len(x) else []).reshape(-1, 2)
