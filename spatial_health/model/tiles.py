"""Rasters and point clouds, which are judged file by file."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Literal

from pydantic import Field

from spatial_health.model.base import Frozen, State
from spatial_health.model.places import NO_CRS, Crs

UNDECLARED = "undeclared"
NOISE_CLASSES = (7, 18)


class Band(Frozen):
    """Statistics of a raster band after its scale and offset, or of a cloud's heights without noise."""

    grid: str | None = None
    """A packed `measures.tile_grid.Grid`."""
    value_range: tuple[float, float] | None = None
    spread: float | None = None
    """A raster's 99th percentile minus its 1st."""
    commonest: tuple[float, float] | None = None
    """The mode and its share of the data. For a point cloud, the share of height 0."""
    classes: Mapping[int, float] = {}
    """The share of each class. A raster has classes if it holds only a few distinct integers."""
    scale: float = 1
    offset: float = 0
    """real value = stored value * scale + offset"""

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
    """The number of points, or 1 for a raster."""
    faults: Mapping[str, str] = {}
    """Details, by reason."""
    nodata_ratio: float | None = None
    geotransform: tuple[float, ...] = ()
    """Distinguishes a flipped raster from the original, which has the same bounds."""
    checksum: int = 0
    mask_checksum: int = Field(default=0, exclude=True)
    """The hash of a raster's alpha bands and masks. 0 if it has none."""
    traits: Mapping[str, str | float] = {}
    """Properties that all tiles of a layer should share, such as pixel size. Unknown ones are omitted."""
    value_range: tuple[float, float] | None = None
    """The min and max of the first band's stored values, or of all heights."""
    crs: Crs = NO_CRS
    bounds: tuple[float, float, float, float] | None = None
    bands: tuple[Band, ...] = ()
    """Empty if the file is damaged."""


class Tiles(State):
    tiles: tuple[Tile, ...] = ()

    def merge(self, other: "Tiles") -> "Tiles":
        return Tiles(tiles=tuple(sorted(self.tiles + other.tiles, key=attrgetter("name"))))
