"""Finds the tiles whose values, or whose share of nodata, lie far outside the other tiles'.

This is all that can be said of a tile with no earlier one at its place. `earlier` are accepted
tiles from anywhere.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from spatial_health.common.wording import percent
from spatial_health.model.tiles import Tile

_FEWEST_OTHERS = 3
# Neighbours share values, so two ranges may lie apart by only this share of the excess allowed.
_APART = 0.25

Tiles = Sequence[Tile]
Range = tuple[float, float]
Odd = tuple[Tile, str]
"""A tile, and what it has."""


def odd_values(tiles: Tiles, earlier: Tiles, excess: float) -> Iterator[Odd]:
    tiles, earlier = (
        [tile for tile in map(_unpacked, some) if tile.value_range] for some in (tiles, earlier)
    )
    if tiles and len(tiles) + len(earlier) > _FEWEST_OTHERS:
        yield from _apart(tiles, earlier, excess)
        # A point cloud's few noise points may lie anywhere.
        yield from _spikes(tiles, earlier, excess) if tiles[0].kind == "Raster" else ()


def odd_nodata(tiles: Tiles, earlier: Tiles, excess: float) -> Iterator[Odd]:
    emptiest = max(tiles, key=_most_nodata)
    others = [t for t in (*tiles, *earlier) if t is not emptiest and t.nodata_ratio is not None]
    if len(others) >= _FEWEST_OTHERS:
        share, most = _most_nodata(emptiest), _most_nodata(*others)
        if share - most > excess:
            yield emptiest, f"{percent(share)} nodata, and the others {percent(most)} at most"


def from_to(ends: Range) -> str:
    return f"from {ends[0]:.6g} to {ends[1]:.6g}"


def _unpacked(tile: Tile) -> Tile:
    if tile.bands and tile.bands[0].is_packed:
        return tile.model_copy(update={"value_range": tile.bands[0].value_range})
    return tile


def _apart(tiles: Tiles, earlier: Tiles, excess: float) -> Iterator[Odd]:
    """Up to a quarter of the tiles, if their values lie far from all the others'."""
    ours = {*map(id, tiles)}
    for sign in (1, -1):
        ranges = [(sorted(sign * end for end in _span(t)), t) for t in (*tiles, *earlier)]
        ranges.sort(key=lambda found: found[0])
        lows, ordered = [low for (low, _), _ in ranges], [tile for _, tile in ranges]
        highest = list(accumulate((high for (_, high), _ in ranges), max))
        last_accepted = max(
            (i for i, tile in enumerate(ordered) if id(tile) not in ours), default=0
        )
        first = max(_FEWEST_OTHERS, last_accepted + 1, len(ordered) - (len(tiles) // 4 or 1))
        for cut in range(first, len(ordered)):
            if lows[cut] - highest[cut - 1] > _APART * excess * (highest[cut - 1] - lows[0]):
                others = _span(*ordered[:cut])
                yield from (_values(tile, others) for tile in ordered[cut:])
                break


def _spikes(tiles: Tiles, earlier: Tiles, excess: float) -> Iterator[Odd]:
    """Only the lowest and the highest can reach far beyond all the others."""
    for tile in min(tiles, key=lambda t: _span(t)[0]), max(tiles, key=lambda t: _span(t)[1]):
        low, high = _span(tile)
        least, most = _span(*(other for other in (*tiles, *earlier) if other is not tile))
        if max(high - most, least - low) > excess * (most - least):
            yield _values(tile, (least, most))


def _span(*tiles: Tile) -> Range:
    ends = [end for tile in tiles for end in tile.value_range or ()]
    return min(ends), max(ends)


def _most_nodata(*tiles: Tile) -> float:
    return max(tile.nodata_ratio or 0 for tile in tiles)


def _values(tile: Tile, theirs: Range) -> Odd:
    return tile, f"values {from_to(_span(tile))}, and the others {from_to(theirs)}"
