"""Accumulates a coarse height grid and the class shares of a point cloud while it is read."""

from typing import Any

import numpy as np

from spatial_health.measures.tile_grid import SIDE, Grid
from spatial_health.model.tiles import NOISE_CLASSES, Band

_CLASSES = 256
_FULL_CELL = 10
"""A cell with this many points counts as fully covered, since point density varies."""


class Heights:
    """The grid spans the header's bounds. Wrong bounds are reported as a separate fault."""

    def __init__(self, header: Any) -> None:
        self._header = header
        self._counts, self._sums = np.zeros((2, SIDE**2))
        self._classes = np.zeros(_CLASSES, np.int64)
        self._low, self._high, self._zeros = np.inf, -np.inf, 0

    def add(self, points: Any) -> None:
        classes = np.asarray(points.classification)
        self._classes += np.bincount(classes, minlength=_CLASSES)
        kept = ~(np.isin(classes, NOISE_CLASSES, kind="table") | np.asarray(points.withheld, bool))
        if not kept.any():
            return
        with np.errstate(all="ignore"):
            cells = (SIDE - 1 - self._cell(points.y, 1)) * SIDE + self._cell(points.x, 0)
            cells = cells[kept]
            heights = np.asarray(points.z)[kept]
            self._counts += np.bincount(cells, minlength=SIDE**2)
            self._sums += np.bincount(cells, heights, SIDE**2)
        self._low = min(self._low, heights.min())
        self._high = max(self._high, heights.max())
        self._zeros += int((np.abs(heights) < abs(self._header.scales[2]) / 2).sum())

    def _cell(self, coordinates: Any, axis: int) -> Any:
        low, high = self._header.mins[axis], self._header.maxs[axis]
        cells = (np.asarray(coordinates) - low) * (SIDE / (high - low))
        return cells.astype(np.intp).clip(0, SIDE - 1)

    def band(self) -> Band:
        counts = self._counts.reshape(SIDE, SIDE)
        kept = self._counts.sum()
        with np.errstate(all="ignore"):
            means = self._sums.reshape(SIDE, SIDE) / counts
            # No grid for a sparse cloud, where cells are empty by chance.
            dense = kept >= 2 * _FULL_CELL * SIDE**2
            grid = Grid(means, np.minimum(counts / _FULL_CELL, 1)).packed() if dense else None
        shares = self._classes / self._classes.sum()
        return Band(
            grid=grid,
            value_range=(self._low, self._high) if kept else None,
            commonest=(0, round(self._zeros / kept, 4)) if kept else None,
            classes={int(code): float(f"{shares[code]:.4g}") for code in shares.nonzero()[0]},
        )
