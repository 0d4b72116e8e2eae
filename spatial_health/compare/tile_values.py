"""Finds the tiles whose values, or whose share of nodata, lie far outside the other tiles'.

This is all that can be said of a tile with no earlier one at its place. `earlier` are accepted
tiles from anywhere.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from spatial_health.common.wording import percent
from spatial_health.compare.constants import LARGE
from spatial_health.model.tiles import Tile

_FEWEST_OTHERS = 3
_MOST_ODD = 0.25
_APART = LARGE
"""Neighbours share values, so a gap need only be this share of the excess allowed for a peak."""
Odd = tuple[Tile, str]
"""A tile, and what it has."""


def odd_values(tiles: Sequence[Tile], earlier: Sequence[Tile], excess: float) -> Iterator[Odd]:
    """Up to a quarter of the tiles, if a gap parts their values from all others. Or one raster
    that reaches far beyond all others: a point cloud's few noise points may lie anywhere."""
    tiles = [tile for tile in tiles if _real_range(tile)]
    ranges = np.array([*filter(None, map(_real_range, (*tiles, *earlier)))])
    if not tiles or len(ranges) <= _FEWEST_OTHERS:
        return

    def of(odd: np.ndarray) -> Iterator[Odd]:
        others = np.delete(ranges, odd, axis=0)
        theirs = from_to((others.min(), others.max()))
        return (
            (tiles[n], f"values {from_to(tuple(ranges[n]))}, and the others {theirs}") for n in odd
        )

    for lows, highs in ranges.T, -ranges.T[::-1]:
        order = np.argsort(lows, kind="stable")
        highest = np.maximum.accumulate(highs[order])
        most_odd = min(int(_MOST_ODD * len(tiles)) or 1, len(ranges) - _FEWEST_OTHERS)
        for cut in range(len(ranges) - most_odd, len(ranges)):
            gap = lows[order[cut]] - highest[cut - 1]
            span = highest[cut - 1] - lows.min()
            if gap > _APART * excess * span and order[cut:].max() < len(tiles):
                yield from of(order[cut:])
                break
        peak = highs[: len(tiles)].argmax()
        least = np.delete(lows, peak).min()
        most = np.delete(highs, peak).max()
        if tiles[0].kind == "Raster" and highs[peak] - most > excess * (most - least):
            yield from of(np.array([peak]))


def odd_nodata(tiles: Sequence[Tile], earlier: Sequence[Tile], excess: float) -> Iterator[Odd]:
    emptiest = max(tiles, key=lambda tile: tile.nodata_ratio or 0)
    shares = [tile.nodata_ratio for tile in (*tiles, *earlier) if tile is not emptiest]
    share = emptiest.nodata_ratio or 0
    others = [own for own in shares if own is not None]
    if len(others) >= _FEWEST_OTHERS and share - max(others) > excess:
        yield emptiest, f"{percent(share)} nodata, and the others {percent(max(others))} at most"


def from_to(ends: tuple[float, ...] | None) -> str:
    return "from {:g} to {:g}".format(*ends or (0, 0))


def _real_range(tile: Tile) -> tuple[float, float] | None:
    return tile.bands[0].value_range if tile.bands and tile.bands[0].is_packed else tile.value_range
