"""What the validity and extent checks look for in tiles: raster or point-cloud files."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING

from spatial_health.checks.base import Mark, Marker
from spatial_health.common.wording import limit_percent
from spatial_health.compare.mosaic import centre
from spatial_health.geo import geodesy
from spatial_health.geo.crs import nominal_metres, same
from spatial_health.model.rows import Offender
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows


def fault_of(tile: Tile, max_nodata_ratio: float) -> tuple[str, str] | None:
    """A tile's first fault, and its details."""
    if tile.nodata_ratio == 1:
        return "all nodata", ""
    if tile.nodata_ratio is not None and tile.nodata_ratio > max_nodata_ratio:
        return "too much nodata", f"{tile.nodata_ratio:.1%}, over {limit_percent(max_nodata_ratio)}"
    return next(iter(tile.faults.items()), None)


def half_a_pixel(tiles: Sequence[Tile]) -> float:
    """In metres, of the finest raster. Two scenes of one place may have frames that differ by so much."""
    sizes = [(t.traits.get("pixel size"), t.crs) for t in tiles if t.crs.definition]
    metres = [size * nominal_metres(crs) for size, crs in sizes if isinstance(size, float)]
    return round(min(metres, default=0) / 2, 3)


def tile_offender(tile: Tile, reason: str) -> Offender:
    return Offender(id=tile.name, reason=reason, location=tile.bounds[:2] if tile.bounds else None)


def mark_tiles(reasons: Mapping[str, str]) -> Marker:
    """`reasons` is by the name of the tile. Each tile's footprint is a chunk of its own."""

    def marker(rows: "Rows") -> Iterator[Mark]:
        if reason := reasons.get(rows.chunk.row(0).id or ""):
            yield Mark(rows.indices, reason)

    return marker


def far_tiles(tiles: Sequence[Tile], max_distance: float) -> tuple[list[Tile], float]:
    """The tiles over `max_distance` tile sizes from the main cluster, and the first one's metres from it."""
    placed = [tile for tile in tiles if tile.bounds and tile.crs.definition]
    if len(placed) < 2:
        return [], 0
    crs = statistics.mode(tile.crs for tile in placed)
    boxes = {tile.name: tile.bounds for tile in placed if tile.bounds and same(tile.crs, crs)}
    size = statistics.median_high(max(box[2] - box[0], box[3] - box[1]) for box in boxes.values())
    reach, period = (max_distance + 1) * size, geodesy.period_of(crs)
    if not 0 < reach < math.inf:
        return [], 0
    centres = {name: centre(box) for name, box in boxes.items()}

    # Clusters grow cell by cell, which is linear in the tiles. A distance is thus judged to half a reach.
    cells: dict[tuple[int, int], list[str]] = {}
    wraps = (
        period
        and max(x for x, _ in centres.values()) - min(x for x, _ in centres.values())
        > 0.75 * period
    )
    for name, (x, y) in centres.items():
        x = x % period if period and wraps else x
        cells.setdefault((int(2 * x // reach), int(2 * y // reach)), []).append(name)
    clusters = []
    while cells:
        frontier = [next(iter(cells))]
        members = cells.pop(frontier[0])
        while frontier:
            column, row = frontier.pop()
            for cell in product(range(column - 2, column + 3), range(row - 2, row + 3)):
                if cell in cells:
                    members += cells.pop(cell)
                    frontier.append(cell)
        clusters.append(members)

    largest = max(clusters, key=len)
    main = set(largest)
    apart = [tile for tile in placed if tile.name in boxes and tile.name not in main]
    if not apart:
        return [], 0
    first = centres[apart[0].name]
    nearest = min((centres[name] for name in main), key=lambda other: math.dist(other, first))
    return apart, geodesy.distance(crs, first, nearest)
