"""How tiles lie beside and on top of each other."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import product

from spatial_health.geo.geodesy import Box, Point
from spatial_health.model.tiles import Tile

# Neighbours often share a buffer, and flight lines half of their width.
_SAME_PLACE = 0.8
_MOST_CELLS_ACROSS = 64


def centre(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def inner_points(box: Box) -> list[Point]:
    """Its centre, and four more towards its corners. A point cloud's edges vary, so none lies there."""
    xs, ys = (
        [low + share * (high - low) for share in (0.2, 0.8)] for low, high in (box[::2], box[1::2])
    )
    return [centre(box), *product(xs, ys)]


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def same_place(box: Box, other: Box) -> bool:
    shared = (
        max(box[0], other[0]),
        max(box[1], other[1]),
        min(box[2], other[2]),
        min(box[3], other[3]),
    )
    return box == other or _area(shared) > _SAME_PLACE * max(_area(box), _area(other))


class Mosaic:
    """Tiles of one CRS, indexed by a grid of about their own size."""

    def __init__(self, tiles: Sequence[Tile]) -> None:
        self.boxes = {tile.name: tile.bounds for tile in tiles if tile.bounds}
        sizes = [max(box[2] - box[0], box[3] - box[1]) for box in self.boxes.values()] or [1]
        self._size = max(statistics.median(sizes), max(sizes) / _MOST_CELLS_ACROSS) or 1
        self._cells: dict[tuple[int, int], list[str]] = {}
        for name, box in self.boxes.items():
            (west, south), (east, north) = self._cell(box[:2]), self._cell(box[2:])
            for cell in product(range(west, east + 1), range(south, north + 1)):
                self._cells.setdefault(cell, []).append(name)

    def _cell(self, point: Point) -> tuple[int, int]:
        return int(point[0] // self._size), int(point[1] // self._size)

    def at(self, point: Point) -> list[str]:
        x, y = point
        near = ((name, self.boxes[name]) for name in self._cells.get(self._cell(point), ()))
        return [name for name, box in near if box[0] <= x <= box[2] and box[1] <= y <= box[3]]

    def on_top(self) -> Iterator[tuple[str, str]]:
        """Each tile that covers the same ground as one before it, and that one."""
        for name, box in self.boxes.items():
            for other in self.at(centre(box)):
                if other == name:
                    break
                if _area(box) and same_place(box, self.boxes[other]):
                    yield name, other
                    break

    def holes(self) -> Iterator[Point]:
        """The places for a tile that have none, but have one on each of their four sides."""
        for box in set(self.boxes.values()):
            width, height = box[2] - box[0], box[3] - box[1]
            x, y = centre(box)[0] + width, centre(box)[1]
            around = (x + width, y), (x, y + height), (x, y - height)
            if not self.at((x, y)) and all(map(self.at, around)):
                yield x, y
