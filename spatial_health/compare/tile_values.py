"""Finds outlier tiles, whose values or share of nodata lie far outside those of the other tiles.

A tile with no earlier version can be judged only this way. `earlier` holds accepted tiles from any
location.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from spatial_health.common.wording import percent
from spatial_health.compare.constants import LARGE
from spatial_health.model.tiles import Tile

_FEWEST_OTHERS = 3
_MOST_ODD = 0.25
_APART = LARGE
"""Adjacent tiles' ranges overlap, so a gap needs only this share of the excess a peak needs."""
Odd = tuple[Tile, str]
"""A tile, and a phrase that describes its anomaly."""


def odd_values(tiles: Sequence[Tile], earlier: Sequence[Tile], excess: float) -> Iterator[Odd]:
    """Yield up to a quarter of the tiles, if a gap separates their value ranges from all others.
    Also yield a raster with an extreme peak. Point clouds are exempt from that: noise has peaks."""
    tiles = [tile for tile in tiles if _real_range(tile)]
    ranges = np.array([*filter(None, map(_real_range, (*tiles, *earlier)))])
    if not tiles or len(ranges) <= _FEWEST_OTHERS:
        return

    def of(odd: np.ndarray) -> Iterator[Odd]:
        others = np.delete(ranges, odd, axis=0)
        theirs = from_to((others.min(), others.max()))
        return (
            (tiles[n], f"values {from_to(tuple(ranges[n]))}, while the others are {theirs}")
            for n in odd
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
        yield (
            emptiest,
            f"{percent(share)} nodata, against at most {percent(max(others))} in the others",
        )


def from_to(ends: tuple[float, ...] | None) -> str:
    return "from {:g} to {:g}".format(*ends or (0, 0))


def _real_range(tile: Tile) -> tuple[float, float] | None:
    return tile.bands[0].value_range if tile.bands and tile.bands[0].is_packed else tile.value_range
