"""Pairs each tile with the earlier tile at the same place, and their bands by band number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from spatial_health.common.dates import without_dates
from spatial_health.compare.constants import BULK, FEW, MINOR
from spatial_health.compare.mosaic import Mosaic, same_place
from spatial_health.geo.crs import in_frame
from spatial_health.measures.tile_grid import SIDE, Grid
from spatial_health.model.tiles import Band, Tile

_ALIGNED = 0.4
"""Two grids are compared cell by cell if their edges are within this share of a cell."""


class Pair(NamedTuple):
    now: Tile
    then: Tile

    @property
    def bands(self) -> list[tuple[Band, Band]]:
        return list(zip(self.now.bands, self.then.bands, strict=False))

    @property
    def aligned(self) -> bool:
        one, other = (np.reshape(tile.bounds or (), (2, 2)) for tile in self)
        return bool((abs(one - other) <= _ALIGNED * (one[1] - one[0]) / SIDE).all())


def pair_up(tiles: Sequence[Tile], editions: Sequence[Sequence[Tile]]) -> list[Pair]:
    """`editions` holds the tiles of earlier batches, newest first.

    Several tiles may share a place, such as one for each band. Ties are broken by the same name
    apart from dates, then the newest batch, the same full name, and the closest value range.
    """
    if not (placed := [tile for tile in tiles if tile.bounds]):
        return []
    ages = {id(tile): age for age, some in enumerate(editions) for tile in some}
    earlier = [tile for some in editions for tile in some if tile.kind == placed[0].kind]
    mosaic = Mosaic(earlier, placed[0].crs)
    undated = cache(without_dates)

    def rank(pair: Pair) -> tuple[bool, int, bool, float]:
        now, then = pair
        apart = math.dist(*(own.value_range or (0, 0) for own in pair))
        return undated(now.name) != undated(then.name), ages[id(then)], now.name != then.name, apart

    candidates = (
        [Pair(tile, other) for other in mosaic.at(tile.bounds)]
        for tile in placed
        if tile.bounds and in_frame(tile.crs, mosaic.crs)
    )
    return [min(pairs, key=rank) for pairs in candidates if pairs]


class MosaicBand:
    """One band, across all the paired tiles."""

    def __init__(self, pairs: Sequence[Pair], number: int) -> None:
        self.number = number
        self.changes = [
            BandChange(pair, *pair.bands[number], self) for pair in pairs if pair.bands[number:]
        ]
        ranges = [own.then.value_range for own in self.changes if own.then.value_range] or [(0, 0)]
        self.span = float(np.ptp(ranges))
        self.typical_span = float(np.median(np.diff(ranges)))
        self._grids = [(own.pair.then, own.grids[1]) for own in self.changes if own.grids]
        self._levels = np.array([_level(grid) for _, grid in self._grids])

    def alike_in_level(self, tile: Tile, grid: Grid) -> dict[str, Grid]:
        """Mapping from name to grid, for the earlier tiles elsewhere with the closest mean."""
        nearest = np.argsort(abs(self._levels - _level(grid)))[:FEW]
        return {
            other.name: own
            for other, own in map(self._grids.__getitem__, nearest)
            if tile.bounds and other.bounds and not same_place(tile.bounds, other.bounds)
        }


def _level(grid: Grid) -> float:
    return float(np.nansum(grid.means * grid.filled) / (grid.filled.sum() or 1))


@dataclass
class BandChange:
    """The new (`now`) and the earlier (`then`) version of one band of a tile."""

    pair: Pair
    now: Band
    then: Band
    layer: MosaicBand

    @cached_property
    def grids(self) -> tuple[Grid, Grid] | None:
        return grids_of(self.now, self.then)

    @property
    def is_cloud(self) -> bool:
        return self.pair.now.kind == "PointCloud"

    @property
    def noun(self) -> str:
        return "heights" if self.is_cloud else "values"

    @cached_property
    def most_cells_changed(self) -> bool:
        """Whether few cells kept their values, as in weather data but not in a repeated survey."""
        if not (self.grids and self.grids[1].filled.any()):
            return False
        now, then = (grid.means for grid in self.grids)
        near = MINOR * np.nanstd(then)
        # Ignore cells at the mode, such as sea or zero rainfall, which stay the same in any image.
        varied = np.abs(then - (self.then.commonest or (np.inf,))[0]) > near
        return bool((np.abs(now - then)[varied] <= near).sum() < BULK * varied.sum())


def grids_of(now: Band, then: Band) -> tuple[Grid, Grid] | None:
    return (Grid.unpacked(now.grid), Grid.unpacked(then.grid)) if now.grid and then.grid else None
