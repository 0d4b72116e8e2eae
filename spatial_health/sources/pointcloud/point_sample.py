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
        self._lowest = np.full(SIDE**2, _NO_POINT, np.uint64)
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
        scales, offsets = self._header.scales, self._header.offsets
        z = np.asarray(points.Z)[~is_noise]
        ends = np.array([z.min(), z.max()]) * scales[2] + offsets[2]
        self._low, self._high = min(self._low, ends.min()), max(self._high, ends.max())

        # Use the stored integers, to avoid scaling every coordinate.
        x, y = np.array(points.X), np.array(points.Y)
        cells = (SIDE - 1 - self._cell(y, 1)) * SIDE + self._cell(x, 0)
        x0, y0 = np.rint(offsets[:2] / scales[:2]).astype(np.int64).astype(np.int32)
        keys = hashing.mixed(np.column_stack([x + x0, y + y0]).view(np.uint64).ravel())
        keys[is_noise] = _NO_POINT
        np.minimum.at(self._lowest, cells, keys)
        picked = np.flatnonzero((keys == self._lowest.take(cells)) & ~is_noise)
        some, stored = points[picked], {"z", *points.point_format.dimension_names}
        for values, name in zip(self._cells, DIMENSIONS, strict=True):
            values[cells[picked]] = getattr(some, name) if name in stored else 0

    def _cell(self, stored: Any, axis: int) -> Indices:
        header = self._header
        ends = np.array([header.mins[axis], header.maxs[axis]])
        low, high = (ends - header.offsets[axis]) / header.scales[axis]
        cells = (stored - low) * (SIDE / (high - low))
        return np.asarray(cells.astype(np.intp).clip(0, SIDE - 1))

    def cells(self) -> Floats:
        return self._cells.reshape(-1, SIDE, SIDE)

    def bands(self) -> tuple[Band, ...]:
        shares = self._classes / self._classes.sum()
        heights = Band(
            value_range=(self._low, self._high) if self._low <= self._high else None,
            classes={int(code): float(f"{shares[code]:.4g}") for code in shares.nonzero()[0]},
        )
        return heights, *(Band() for _ in DIMENSIONS[1:])
