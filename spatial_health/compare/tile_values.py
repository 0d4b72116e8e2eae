"""Finds the tiles whose values, or whose share of nodata, lie far outside the others'.

`earlier` are accepted tiles from anywhere. `editions` are those of a snapshot's earlier editions,
which also show a fault that all tiles share. A feed has none: its new tiles may lie in new terrain.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

from spatial_health.common.wording import percent
from spatial_health.model.tiles import Tile

_FEWEST_OTHERS = 3
# Neighbours share values, so a gap between two ranges may be only this share of the excess allowed.
_GAP = 0.25
_THERE = "earlier tiles there"

Tiles = Sequence[Tile]
Range = tuple[float, float]
Odd = tuple[Tile, str]
"""A tile, and what it has."""
_Summary = TypeVar("_Summary")


def odd_values(tiles: Tiles, earlier: Tiles, editions: Tiles, excess: float) -> Iterator[Odd]:
    tiles, earlier, editions = (
        [tile for tile in some if tile.value_range] for some in (tiles, earlier, editions)
    )
    if tiles and len(tiles) + len(earlier) > _FEWEST_OTHERS:
        yield from _apart(tiles, earlier, excess)
        # A point cloud's few noise points may lie anywhere.
        yield from _spikes(tiles, earlier, excess) if tiles[0].kind == "Raster" else ()
    if len(editions) >= _FEWEST_OTHERS:
        least, most = _span(*editions)
        for tile, there in _at_the_same_place(tiles, editions, _span):
            low, high = _span(tile)
            if max(low - there[1], there[0] - high) > _GAP * excess * (most - least):
                yield _values(tile, _THERE, there)


def odd_nodata(tiles: Tiles, earlier: Tiles, editions: Tiles, excess: float) -> Iterator[Odd]:
    emptiest = max(tiles, key=_most_nodata)
    others = [t for t in (*tiles, *earlier) if t is not emptiest and t.nodata_ratio is not None]
    if len(others) < _FEWEST_OTHERS:
        return
    comparisons = [(emptiest, _most_nodata(*others), "the others")]
    comparisons += [(*pair, _THERE) for pair in _at_the_same_place(tiles, editions, _most_nodata)]
    for tile, most, whose in comparisons:
        if (share := _most_nodata(tile)) - most > excess:
            yield tile, f"{percent(share)} nodata, and {whose} {percent(most)} at most"


def _apart(tiles: Tiles, earlier: Tiles, excess: float) -> Iterator[Odd]:
    """Up to a quarter of the tiles, if a wide gap parts their values from all the others'."""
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
            if lows[cut] - highest[cut - 1] > _GAP * excess * (highest[cut - 1] - lows[0]):
                others = _span(*ordered[:cut])
                yield from (_values(tile, "the others", others) for tile in ordered[cut:])
                break


def _spikes(tiles: Tiles, earlier: Tiles, excess: float) -> Iterator[Odd]:
    """Only the lowest and the highest can reach far beyond all the others."""
    for tile in min(tiles, key=lambda t: _span(t)[0]), max(tiles, key=lambda t: _span(t)[1]):
        low, high = _span(tile)
        least, most = _span(*(other for other in (*tiles, *earlier) if other is not tile))
        if max(high - most, least - low) > excess * (most - least):
            yield _values(tile, "the others", (least, most))


def _at_the_same_place(
    tiles: Tiles, editions: Tiles, summarise: Callable[..., _Summary]
) -> list[tuple[Tile, _Summary]]:
    """Each tile whose bounds earlier ones had, with a summary of those."""
    by_bounds = defaultdict(list)
    for tile in editions:
        by_bounds[tile.bounds].append(tile)
    there = {bounds: summarise(*found) for bounds, found in by_bounds.items() if bounds}
    return [(tile, there[tile.bounds]) for tile in tiles if tile.bounds in there]


def _span(*tiles: Tile) -> Range:
    ends = [end for tile in tiles for end in tile.value_range or ()]
    return min(ends), max(ends)


def _most_nodata(*tiles: Tile) -> float:
    return max(tile.nodata_ratio or 0 for tile in tiles)


def _values(tile: Tile, whose: str, theirs: Range) -> Odd:
    own, others = (f"from {low:.6g} to {high:.6g}" for low, high in (_span(tile), theirs))
    return tile, f"values {own}, and {whose} {others}"
