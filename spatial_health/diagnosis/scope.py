"""Selects the rows that a fix applies to. The selection is exact, never based on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from spatial_health.diagnosis.groups import Group
from spatial_health.geo.arrays import Floats, Mask, Points
from spatial_health.geo.geodesy import Box
from spatial_health.model.places import Crs


@dataclass(frozen=True, kw_only=True)
class Scope:
    label: Crs
    """The CRS that the rows declare."""
    wanted: Crs
    """The CRS that the rows should have after the fix."""
    relabel_as: Crs | None
    """The reference's CRS, if the rows may be relabelled to it instead."""
    mixed: bool
    """Whether other rows of the batch declare a different CRS."""
    rows: int
    whole: bool = True
    """Whether the scope is all the rows that declare `label`."""
    within: Box | None = None
    """A bounding box that selects a partial scope. None if no box selects exactly its rows."""
    not_within: Box | None = None

    @property
    def can_be_picked(self) -> bool:
        return self.whole or self.within is not None

    def part(self, rows: int) -> "Scope":
        """A subset of the rows that no command can select. It keeps the CRS of the rest."""
        return replace(self, whole=False, rows=rows, wanted=self.label, relabel_as=None)

    def narrowed(self, group: Group, wrong: Mask, sound: Points) -> "Scope":
        """Narrow to `group.outside_boxes[wrong]`. `sound` outlines the correct rows."""
        boxes = group.outside_boxes
        part = self.part(round(wrong.sum() * group.outside / len(boxes)))
        if len(boxes) < group.outside:
            return part
        within = _padded_box(boxes[wrong].reshape(-1, 2))
        not_within = _padded_box(sound)
        if not np.isfinite([within, not_within]).all():  # padding a no-data sentinel overflows
            return part
        if not np.array_equal(_lie_in(boxes, within) & ~_lie_in(boxes, not_within), wrong):
            return part
        meet = all(
            within[i] <= not_within[i + 2] and not_within[i] <= within[i + 2] for i in (0, 1)
        )
        return replace(part, within=within, not_within=not_within if meet else None)


def _padded_box(points: Points) -> Box:
    """A bounding box padded for rounding, and for curves, whose boxes vary between programs."""
    pad = 1e-3 * np.ptp(points, axis=0) + 1e-9 * np.abs(points).max() + 1e-6
    xmin, ymin = (points.min(axis=0) - pad).tolist()
    xmax, ymax = (points.max(axis=0) + pad).tolist()
    return round(xmin, 7), round(ymin, 7), round(xmax, 7), round(ymax, 7)


def _lie_in(boxes: Floats, box: Box) -> Mask:
    return np.asarray(((boxes[:, :2] >= box[:2]) & (boxes[:, 2:] <= box[2:])).all(axis=1))
