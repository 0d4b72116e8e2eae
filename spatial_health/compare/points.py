"""The places of a profile's rows, as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Points
from spatial_health.geo.crs import nominal_metres
from spatial_health.measures.grid import GRID, cell_size
from spatial_health.measures.samples import BY_PLACE
from spatial_health.measures.shared_facts import crs_number
from spatial_health.model.places import LARGEST_CENTRE, Crs
from spatial_health.model.profile import Profile


def located(profile: Profile, entries: Any, frame: Crs) -> tuple[Any, Points]:
    """The entries of a sample that have a place in `frame`, and those places."""
    points = np.full((len(entries), 2), np.nan)
    for group in profile.groups:
        own = entries["crs"] == crs_number(group.crs)
        if own.any():
            xy = np.column_stack([entries["x"][own], entries["y"][own]])
            points[own] = nearby.converted(xy, group.crs, frame)
    keep = (np.abs(points) < LARGEST_CENTRE).all(axis=1)
    return entries[keep], points[keep]


@dataclass(frozen=True)
class Occupied:
    """Where all rows lie: exactly if the sample has them all, and else by their cells."""

    points: Points
    space: Floats
    rows: Floats
    slack: float
    """How many metres a row may lie from its point."""

    @classmethod
    def of(cls, profile: Profile, frame: Crs) -> "Occupied":
        sample, grid, slack = profile[BY_PLACE], profile[GRID], 0.0
        if sample.rate == 1:
            entries = sample.entries
        else:
            cells = grid.cells
            entries = np.zeros(
                len(cells), [("crs", "u4"), ("x", "f8"), ("y", "f8"), ("rows", "i8")]
            )
            entries["crs"], entries["rows"] = cells["crs"], cells["rows"]
            for crs in (group.crs for group in profile.groups if group.crs.definition):
                own, size = cells["crs"] == crs_number(crs), cell_size(crs, grid.level)
                entries["x"][own] = (cells["column"][own] + 0.5) * size
                entries["y"][own] = (cells["row"][own] + 0.5) * size
                slack = max(slack, 0.71 * size * nominal_metres(crs))
        entries, points = located(profile, entries, frame)
        space = nearby.in_space(frame, points)
        keep = np.isfinite(space).all(axis=1)
        return cls(points[keep], space[keep], entries["rows"][keep].astype(float), slack)
