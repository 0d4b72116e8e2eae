"""Pairs each tile with the earlier tile at the same place, and their bands by band number."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from spatial_health.common.dates import without_dates
from spatial_health.compare.constants import FEW, SEVERAL
from spatial_health.compare.mosaic import Mosaic, same_place
from spatial_health.editions import cells
from spatial_health.geo.arrays import Floats
from spatial_health.geo.crs import in_frame
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import DIMENSIONS, Band, Tile

BLOCKS = 8
"""The number of blocks along each side of a `Grid`."""
_ALIGNED = 0.4
"""Two grids are compared block by block if their edges are within this share of a block."""
_FULL_BLOCK = SEVERAL
"""A cloud's block with this many sampled points counts as covered, since point density varies."""


class Grid(NamedTuple):
    """A band's cells, averaged in blocks to reduce noise."""

    means: Floats
    filled: Floats
    """The share of each block that has data."""


class Pair(NamedTuple):
    now: Tile
    then: Tile

    @property
    def bands(self) -> list[tuple[Band, Band]]:
        return list(zip(self.now.bands, self.then.bands, strict=False))

    @property
    def aligned(self) -> bool:
        one, other = (np.reshape(tile.bounds or (), (2, 2)) for tile in self)
        return bool((abs(one - other) <= _ALIGNED * (one[1] - one[0]) / BLOCKS).all())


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


class PairedTiles:
    """The pairs of a batch, and the `profiles` that their tiles come from."""

    def __init__(self, pairs: Sequence[Pair], profiles: Sequence[Profile]) -> None:
        self.pairs = pairs
        self.without_cells = set[str]()
        """The changed tiles that `changes` has yielded without their cells."""
        self._profile_of = {id(tile): n for n, own in enumerate(profiles) for tile in own.tiles}
        self._stored = cache(lambda number: cells.stored_in(profiles[number]))
        self.ranges, self.spans = cache(self._ranges), cache(self._spans)

    def cells_of(self, tile: Tile) -> Floats | None:
        data = self._stored(self._profile_of[id(tile)]).get(tile.name)
        return cells.unpacked(data) if data and tile.bands else None

    def _ranges(self, band: int) -> Floats:
        """The (min, max) of this band in each earlier tile. NaN where it has no values."""
        each = (pair.then.bands[band : band + 1] for pair in self.pairs)
        return np.array([(own and own[0].value_range) or (np.nan, np.nan) for own in each])

    def _spans(self, band: int) -> tuple[float, float]:
        """The band's range over all earlier tiles, and its median range in one tile."""
        ranges = self.ranges(band)
        return float(np.nanmax(ranges) - np.nanmin(ranges)), float(np.nanmedian(np.diff(ranges)))

    def changes(self) -> Iterator["BandChange"]:
        """Yield each band of each tile that is not identical to the earlier one."""
        for pair in self.pairs:
            if not pair.bands or pair.now == pair.then.model_copy(update={"name": pair.now.name}):
                continue
            now, then = map(self.cells_of, pair)
            both = None
            if now is None or then is None:
                self.without_cells.add(pair.now.name)
            else:
                shape = np.minimum(now.shape, then.shape)
                both = np.array(
                    [cells.resampled(own[: shape[0]], *shape[1:]) for own in (now, then)]
                )
            for number, bands in enumerate(pair.bands):
                yield BandChange(self, pair, number, *bands, both)


@dataclass
class BandChange:
    """The new (`now`) and the earlier (`then`) version of one band of a tile."""

    tiles: PairedTiles
    pair: Pair
    number: int
    now: Band
    then: Band
    of_all_bands: Floats | None
    """The new and the earlier cells of the whole tile. None if the ledger has not kept them."""

    @property
    def is_cloud(self) -> bool:
        return self.pair.now.kind == "PointCloud"

    def name_of(self, band: int) -> str:
        return DIMENSIONS[band] if self.is_cloud else f"band {band + 1}"

    @property
    def cells(self) -> Floats | None:
        return None if self.of_all_bands is None else self.of_all_bands[:, self.number]

    @cached_property
    def grids(self) -> list[Grid]:
        """The new and the earlier grid. A sparse cloud has none: its blocks are empty by chance."""
        is_sparse = self.is_cloud and self.pair.then.features < 2 * _FULL_BLOCK * BLOCKS**2
        return [] if self.cells is None or is_sparse else [*map(self.grid_of, self.cells)]

    @np.errstate(invalid="ignore")
    def grid_of(self, band: Floats) -> Grid:
        across = cells.SIDE // BLOCKS
        blocks = cells.resampled(band, cells.SIDE, cells.SIDE).reshape((BLOCKS, across) * 2)
        counts, sums = np.nansum([np.isfinite(blocks), blocks], axis=(2, 4))
        full = _FULL_BLOCK if self.is_cloud else across**2
        return Grid(sums / counts, np.minimum(counts / full, 1))

    def similar_tiles(self) -> Iterator[tuple[str, Grid]]:
        """The names and grids of the earlier tiles elsewhere whose range is closest to this one's."""
        place = self.pair.then.bounds
        apart = np.abs(self.tiles.ranges(self.number) - (self.now.value_range or np.nan)).sum(
            axis=1
        )
        for at in np.argsort(apart)[: min(FEW, np.isfinite(apart).sum())]:
            other = self.tiles.pairs[at].then
            is_elsewhere = place and other.bounds and not same_place(place, other.bounds)
            if is_elsewhere and (own := self.tiles.cells_of(other)) is not None:
                yield other.name, self.grid_of(own[self.number])
