"""Rasters and point clouds, which are judged file by file."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Literal

from spatial_health.model.base import Frozen, State
from spatial_health.model.places import NO_CRS, Crs

UNDECLARED = "undeclared"
NOISE_CLASSES = (7, 18)


class Band(Frozen):
    """The real values of one band of a raster, or the heights of a point cloud without its noise."""

    grid: str | None = None
    """A packed `measures.tile_grid.Grid`."""
    value_range: tuple[float, float] | None = None
    spread: float | None = None
    """From the 1st to the 99th percentile of a raster's values."""
    commonest: tuple[float, float] | None = None
    """A value, and its share of the data. Of a point cloud, it is always the height 0."""
    classes: Mapping[int, float] = {}
    """The share of each. A raster has classes if it holds only a few whole numbers."""
    scale: float = 1
    offset: float = 0
    """A real value is the stored one times `scale`, plus `offset`."""

    @property
    def packing(self) -> tuple[float, float]:
        return self.scale, self.offset

    @property
    def is_packed(self) -> bool:
        return self.packing != (1, 0)


class Tile(Frozen):
    """One raster or point-cloud file."""

    name: str
    kind: Literal["Raster", "PointCloud"]
    features: int
    """Its points. A raster is one feature."""
    faults: Mapping[str, str] = {}
    """Details, by reason."""
    nodata_ratio: float | None = None
    geotransform: tuple[float, ...] = ()
    """A raster that is flipped has the same bounds, but not the same content."""
    checksum: int = 0
    traits: Mapping[str, str | float] = {}
    """What the tiles of one layer have in common, such as their pixel size. Unknown ones are absent."""
    value_range: tuple[float, float] | None = None
    """Of the first band as it is stored, or of all the heights."""
    crs: Crs = NO_CRS
    bounds: tuple[float, float, float, float] | None = None
    bands: tuple[Band, ...] = ()
    """Empty if the file is damaged, or if a ledger of format 1 or 2 recorded it."""


class Tiles(State):
    tiles: tuple[Tile, ...] = ()

    def merge(self, other: "Tiles") -> "Tiles":
        return Tiles(tiles=tuple(sorted(self.tiles + other.tiles, key=attrgetter("name"))))
