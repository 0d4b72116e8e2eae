"""The layout of a layer's tiles: overlaps, holes and distant tiles."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import shapely

from spatial_health.compare.constants import LARGE, MOST
from spatial_health.compare.strays import reached
from spatial_health.geo import geodesy, nearby
from spatial_health.geo.crs import in_frame, nominal_metres
from spatial_health.geo.geodesy import Box, Point, centre
from spatial_health.model.places import Crs
from spatial_health.model.tiles import Tile


def _sides(box: Box) -> tuple[float, float]:
    west, south, east, north = box
    return max(east - west, 0), max(north - south, 0)


def same_place(box: Box, other: Box) -> bool:
    """Whether two boxes mostly overlap. Neighbours share only a buffer, and flight lines half."""
    (west, south), (east, north) = map(max, box[:2], other[:2]), map(min, box[2:], other[2:])
    shared, *own = (math.prod(_sides(each)) for each in ((west, south, east, north), box, other))
    return box == other or shared > MOST * max(own)


class Mosaic:
    """The tiles that are in one CRS, indexed by their boxes."""

    def __init__(self, tiles: Sequence[Tile], crs: Crs) -> None:
        self.crs = crs
        self._by_box = defaultdict[Box, list[Tile]](list)
        for tile in tiles:
            if tile.bounds and in_frame(tile.crs, crs):
                self._by_box[tile.bounds].append(tile)
        self.boxes = [*self._by_box]
        self._tree = shapely.STRtree([shapely.box(*box) for box in self.boxes])

    def _boxes_at(self, point: Point) -> list[Box]:
        return [self.boxes[n] for n in sorted(self._tree.query(shapely.Point(point)))]

    def at(self, box: Box) -> Iterator[Tile]:
        """The tiles at the same place as this box."""
        for other in self._boxes_at(centre(box)):
            yield from self._by_box[other] if same_place(box, other) else ()

    def covers(self, box: Box, crs: Crs) -> bool:
        """Whether tiles cover the box's centre and four inset corners. Point-cloud edges vary."""
        x, y = centre(box)
        sides = (box[::2], box[1::2])
        inner = ([a + LARGE * (b - a), b - LARGE * (b - a)] for a, b in sides)
        points = nearby.converted(np.array([(x, y), *product(*inner)]), crs, self.crs)
        return all(map(self._boxes_at, points.tolist()))

    def on_top(self) -> Iterator[tuple[Tile, Tile]]:
        """Yield (tile, first tile at the same place) for each tile that covers the same ground."""
        for box, tiles in self._by_box.items():
            first = next(self.at(box))
            if all(_sides(box)):
                yield from ((tile, first) for tile in tiles if tile is not first)

    def holes(self) -> Iterator[Point]:
        """Yield the centre of each empty tile position that has a tile on all four sides."""
        for box in self.boxes:
            width, height = _sides(box)
            x = centre(box)[0] + width
            y = centre(box)[1]
            around = (x + width, y), (x, y + height), (x, y - height)
            if not self._boxes_at((x, y)) and all(map(self._boxes_at, around)):
                yield x, y

    def apart(self, max_gap: float) -> tuple[list[Tile], float]:
        """Return (tiles over `max_gap` tile sizes from the main cluster, metres to the first)."""
        if len(self.boxes) < 2:
            return [], 0
        size = statistics.median_high(max(_sides(box)) for box in self.boxes)
        if not (reach := (max_gap + 1) * size * nominal_metres(self.crs)):
            return [], 0
        centres = np.array([*map(centre, self.boxes)])
        space = np.nan_to_num(nearby.geocentric(self.crs, centres))
        middle = np.linalg.norm(space - np.median(space, axis=0), axis=1).argmin()
        is_main = reached(space, np.arange(len(space)) == middle, reach)
        if is_main.all():
            return [], 0
        first = is_main.argmin()
        nearest = centres[is_main][nearby.nearest(space[[first]], space[is_main])[1][0]]
        tiles = [tile for n in np.flatnonzero(~is_main) for tile in self._by_box[self.boxes[n]]]
        return tiles, geodesy.distance(self.crs, tuple(centres[first]), tuple(nearest))
