"""Samples a raster's pixels while it is read."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spatial_health.common.samples import jitter
from spatial_health.editions.cells import SIDE, spaced
from spatial_health.geo.arrays import Floats
from spatial_health.model.tiles import MOST_CLASSES, Band

HUGE = 1e30
"""A value this large, positive or negative, is taken for nodata."""
_MOST_BANDS = 256


class Sample:
    """Samples the same pixels for any block layout."""

    def __init__(self, dataset: Any, indexes: Sequence[int]) -> None:
        self._packings = [
            (dataset.scales[i - 1], dataset.offsets[i - 1]) for i in indexes[:_MOST_BANDS]
        ]
        self._whole_numbers = "int" in dataset.dtypes[0] and "complex" not in dataset.dtypes[0]
        sides = ((min(SIDE, pixels), pixels) for pixels in dataset.shape)
        rows, columns = (spaced(cells, pixels, jitter(cells)) for cells, pixels in sides)
        # Follow the geotransform, which may store rows south-up or columns from the east.
        self._rows = rows[:: -1 if dataset.transform.e > 0 else 1]
        self._columns = columns[:: -1 if dataset.transform.a < 0 else 1]
        self._stored = np.full((len(self._packings), len(rows), len(columns)), np.nan)

    def add(self, window: Any, values: Any, valid: Any) -> None:
        """`valid` masks the valid values, and is None if all are valid."""
        rows, columns = self._rows - window.row_off, self._columns - window.col_off
        down = np.flatnonzero((rows >= 0) & (rows < window.height))[:, None]
        across = np.flatnonzero((columns >= 0) & (columns < window.width))
        picked = np.s_[:_MOST_BANDS, rows[down], columns[across]]
        own = np.abs(values[picked]) if np.iscomplexobj(values) else values[picked]
        self._stored[:, down, across] = (
            own if valid is None else np.where(valid[picked], own, np.nan)
        )

    @np.errstate(all="ignore")
    def cells(self) -> Floats:
        scales, offsets = np.transpose(self._packings)[..., None, None]
        real = self._stored * scales + offsets
        return np.where(np.abs(real) < HUGE, real, np.nan)

    def bands(self, ranges: Sequence[tuple[float, float]]) -> tuple[Band, ...]:
        """The statistics of each band. `ranges` has each band's min and max over all stored values."""
        return tuple(self._band(n, ends) for n, ends in enumerate(ranges[:_MOST_BANDS]))

    def _band(self, number: int, stored_range: tuple[float, float]) -> Band:
        scale, offset = self._packings[number]
        low, high = sorted(end * scale + offset for end in stored_range)
        stored = self._stored[number]
        codes, counts = np.unique(stored[~np.isnan(stored)], return_counts=True)
        value_range = (low, high) if math.isfinite(high - low) else None
        band = Band(scale=scale, offset=offset, value_range=value_range)
        if band.is_packed or not self._whole_numbers or len(codes) > MOST_CLASSES:
            return band
        shares = (counts / counts.sum()).round(4).tolist()
        return band.model_copy(update={"classes": dict(zip(map(int, codes), shares, strict=True))})
