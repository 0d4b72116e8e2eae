"""Samples a point cloud while it is read, and counts its classes."""

from typing import Any

import numpy as np

from spatial_health.common import hashing
from spatial_health.editions.cells import SIDE
from spatial_health.geo.arrays import Floats, Indices
from spatial_health.model.tiles import DIMENSIONS, NOISE_CLASSES, Band

_CLASSES = 256
_NO_POINT = np.iinfo(np.uint64).max


class Sample:
    """Keeps one point in each cell of a grid over the header's bounds, and leaves out noise.

    It is the point whose x and y have the lowest hash. So a cloud that was only processed again
    gives the same points, in whatever order they are stored.
    """

    def __init__(self, header: Any) -> None:
        self._header = header
        self._lowest = np.full(SIDE**2, _NO_POINT)
        self._cells = np.full((len(DIMENSIONS), SIDE**2), np.nan)
        self._classes = np.zeros(_CLASSES, np.int64)
        self._low, self._high = np.inf, -np.inf

    @np.errstate(all="ignore")
    def add(self, points: Any) -> None:
        classes = np.asarray(points.classification)
        self._classes += np.bincount(classes, minlength=_CLASSES)
        is_noise = np.isin(classes, NOISE_CLASSES, kind="table") | np.asarray(points.withheld, bool)
        if is_noise.all():
            return
        heights = np.asarray(points.z)[~is_noise]
        self._low, self._high = min(self._low, heights.min()), max(self._high, heights.max())

        x, y = np.asarray(points.x), np.asarray(points.y)
        cells = (SIDE - 1 - self._cell(y, 1)) * SIDE + self._cell(x, 0)
        steps = [np.rint(own / self._header.scales[0]).astype(np.int64) for own in (x, y)]
        keys = hashing.mixed(steps[0] + (steps[1] << 32))
        keys[is_noise] = _NO_POINT
        np.minimum.at(self._lowest, cells, keys)
        picked = np.flatnonzero((keys == self._lowest[cells]) & ~is_noise)
        some, stored = points[picked], {"z", *points.point_format.dimension_names}
        for values, name in zip(self._cells, DIMENSIONS, strict=True):
            values[cells[picked]] = getattr(some, name) if name in stored else 0

    def _cell(self, coordinates: Floats, axis: int) -> Indices:
        low, high = self._header.mins[axis], self._header.maxs[axis]
        cells: Indices = ((coordinates - low) * (SIDE / (high - low))).astype(np.intp)
        return cells.clip(0, SIDE - 1)

    def cells(self) -> Floats:
        return self._cells.reshape(-1, SIDE, SIDE)

    def bands(self) -> tuple[Band, ...]:
        shares = self._classes / self._classes.sum()
        heights = Band(
            value_range=(self._low, self._high) if self._low <= self._high else None,
            classes={int(code): float(f"{shares[code]:.4g}") for code in shares.nonzero()[0]},
        )
        return heights, *(Band() for _ in DIMENSIONS[1:])
