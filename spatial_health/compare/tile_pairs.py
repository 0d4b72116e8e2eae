"""Pairs each tile with the earlier one at its place, and each band with the same band of that."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from spatial_health.common.dates import without_dates
from spatial_health.compare.mosaic import Mosaic, centre, same_place
from spatial_health.geo.crs import in_frame
from spatial_health.measures.tile_grid import SIDE, Grid
from spatial_health.model.tiles import Band, Tile

# Two grids are compared cell by cell if their edges are no further apart than this share of a cell.
_ALIGNED = 0.4
_KEPT, _FEW_KEPT = 0.1, 0.15
"""A cell has kept its value if it is within this share of the cells' standard deviation."""


@dataclass(frozen=True)
class Pair:
    now: Tile
    then: Tile

    @property
    def repacked(self) -> bool:
        both = zip(self.now.bands, self.then.bands, strict=False)
        return any(now.packing != then.packing for now, then in both)

    @cached_property
    def aligned(self) -> bool:
        one, other = self.now.bounds, self.then.bounds
        assert one is not None
        assert other is not None
        cell = (one[2] - one[0]) / SIDE, (one[3] - one[1]) / SIDE
        return all(abs(one[i] - other[i]) <= _ALIGNED * cell[i % 2] for i in range(4))

    @cached_property
    def bands(self) -> list[tuple[Band, Band]]:
        """Now and then."""
        return list(zip(self.now.bands, self.then.bands, strict=False))


def pair_up(tiles: Sequence[Tile], editions: Sequence[Sequence[Tile]]) -> list[Pair]:
    """`editions` are the tiles of earlier batches, newest first.

    Several tiles may share a place, such as one for each band. Then the name decides, or else
    the name without its dates, or else which is most alike.
    """
    placed = [tile for tile in tiles if tile.bounds]
    if not placed:
        return []
    kind, crs = placed[0].kind, placed[0].crs
    earlier = [
        (age, tile)
        for age, some in enumerate(editions)
        for tile in some
        if tile.kind == kind and in_frame(tile.crs, crs)
    ]
    by_bounds = defaultdict(list)
    for age, tile in earlier:
        by_bounds[tile.bounds].append((age, tile, without_dates(tile.name)))
    mosaic = Mosaic(
        [found[0][1].model_copy(update={"name": repr(box)}) for box, found in by_bounds.items()]
    )
    pairs = []
    for tile in placed:
        if not (tile.bounds and in_frame(tile.crs, crs)):
            continue
        boxes = (mosaic.boxes[name] for name in mosaic.at(centre(tile.bounds)))
        undated = without_dates(tile.name)
        ranked = [
            ((name != undated, age, other.name != tile.name, _unlike(tile, other)), other)
            for box in boxes
            if same_place(box, tile.bounds)
            for age, other, name in by_bounds[box]
        ]
        if ranked:
            pairs.append(Pair(tile, min(ranked, key=lambda found: found[0])[1]))
    return pairs


def _unlike(tile: Tile, other: Tile) -> float:
    ends = zip(tile.value_range or (0, 0), other.value_range or (0, 0), strict=True)
    return sum(abs(own - theirs) for own, theirs in ends)


class MosaicBand:
    """One band of all the earlier tiles that are paired."""

    def __init__(self, pairs: Sequence[Pair], number: int) -> None:
        self.number = number
        self.changes = [BandChange(pair, self) for pair in pairs if number < len(pair.bands)]
        ranges = [own.then.value_range for own in self.changes if own.then.value_range] or [(0, 0)]
        self.span = max(high for _, high in ranges) - min(low for low, _ in ranges)
        self.typical_span = median(high - low for low, high in ranges)

    @cached_property
    def _by_level(self) -> list[tuple[float, Tile, Grid]]:
        found = [
            (_level(own.grids[1]), own.pair.then, own.grids[1]) for own in self.changes if own.grids
        ]
        return sorted(found, key=lambda entry: entry[0])

    def about_as_high(self, grid: Grid) -> list[tuple[Tile, Grid]]:
        """The earlier tiles whose mean value is next to this grid's."""
        at = bisect(self._by_level, _level(grid), key=lambda entry: entry[0])
        return [(tile, own) for _, tile, own in self._by_level[max(0, at - 2) : at + 2]]


def _level(grid: Grid) -> float:
    return float(np.nansum(grid.means * grid.filled) / (grid.filled.sum() or 1))


class BandChange:
    """One band of a tile, now and then."""

    def __init__(self, pair: Pair, layer: MosaicBand) -> None:
        self.pair, self.layer = pair, layer
        self.now, self.then = pair.bands[layer.number]
        self.grids = grids_of(self.now, self.then)
        self.noun = "values" if pair.now.kind == "Raster" else "heights"

    @cached_property
    def is_new_picture(self) -> bool:
        """Whether few cells have kept their values, as with the weather, and unlike a resurvey."""
        if not self.grids:
            return False
        now, then = (grid.means for grid in self.grids)
        known = then[np.isfinite(then)]
        near = _KEPT * known.std() if len(known) else 0
        # A sea, or ground without rain, stays as it is in any picture.
        varied = np.abs(then - (self.then.commonest or (np.inf,))[0]) > near
        return bool((np.abs(now - then)[varied] <= near).sum() < _FEW_KEPT * varied.sum())


def grids_of(now: Band, then: Band) -> tuple[Grid, Grid] | None:
    return (Grid.unpacked(now.grid), Grid.unpacked(then.grid)) if now.grid and then.grid else None
