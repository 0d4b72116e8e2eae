"""A grid sample of a raster's pixels, taken while it is read, and band statistics from it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spatial_health.measures.tile_grid import SIDE, Grid
from spatial_health.model.tiles import Band

HUGE = 1e30
"""A value this large, positive or negative, is taken for nodata."""
_ACROSS = 16 * SIDE
_MOST_BANDS = 256
_FINE_BANDS, _COARSE_SIDE = 4, 2
"""Bands after the first `_FINE_BANDS` get a coarser grid, to keep the profile small."""
_MOST_CLASSES = 64


class Sample:
    """Samples the same pixels for any block layout, and for a mirrored raster."""

    def __init__(self, dataset: Any, indexes: Sequence[int]) -> None:
        self._packings = [
            (dataset.scales[i - 1], dataset.offsets[i - 1]) for i in indexes[:_MOST_BANDS]
        ]
        self._whole_numbers = "int" in dataset.dtypes[0] and "complex" not in dataset.dtypes[0]
        # Follow the geotransform, which may store rows south-up or columns from the east.
        self._rows = _spaced(dataset.height)[:: -1 if dataset.transform.e > 0 else 1]
        self._columns = _spaced(dataset.width)[:: -1 if dataset.transform.a < 0 else 1]
        self._stored = np.full((len(self._packings), _ACROSS, _ACROSS), np.nan)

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

    def bands(self, ranges: Sequence[tuple[float, float]]) -> tuple[Band, ...]:
        """The statistics of each band. `ranges` has each band's min and max over all stored values."""
        return tuple(self._band(n, ends) for n, ends in enumerate(ranges[:_MOST_BANDS]))

    def _band(self, number: int, stored_range: tuple[float, float]) -> Band:
        scale, offset = self._packings[number]
        side = SIDE if number < _FINE_BANDS else _COARSE_SIDE
        with np.errstate(all="ignore"):
            real = self._stored[number] * scale + offset
            known = np.abs(real) < HUGE
            cells = (side, _ACROSS // side) * 2
            counts = known.reshape(cells).sum(axis=(1, 3))
            means = np.where(known, real, 0).reshape(cells).sum(axis=(1, 3)) / counts
        grid = Grid(means, counts * side**2 / known.size).packed()
        low, high = sorted(end * scale + offset for end in stored_range)
        band = Band(
            grid=grid,
            scale=scale,
            offset=offset,
            value_range=(low, high) if math.isfinite(high - low) else None,
        )
        if not known.any():
            return band
        ordered = np.sort(real[known])
        values, times = np.unique(ordered, return_counts=True)
        shares = (times / len(ordered)).round(4)
        tail = len(ordered) // 100
        facts: dict[str, Any] = {
            "spread": float(f"{ordered[-1 - tail] - ordered[tail]:.4g}"),
            "commonest": (float(values[times.argmax()]), float(shares.max())),
        }
        if self._whole_numbers and not band.is_packed and len(values) <= _MOST_CLASSES:
            facts["classes"] = dict(zip(map(int, values), shares.tolist(), strict=True))
        return band.model_copy(update=facts)


def _spaced(pixels: int) -> Any:
    """Evenly spaced indices, symmetric about the centre. In a small raster they repeat."""
    half = ((np.arange(_ACROSS // 2) + 0.5) * pixels / _ACROSS).astype(int)
    return np.concatenate([half, pixels - 1 - half[::-1]])
