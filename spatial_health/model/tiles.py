"""Rasters and point clouds, which are judged file by file."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Literal

from spatial_health.model.base import Frozen, State
from spatial_health.model.places import NO_CRS, Crs

UNDECLARED = "undeclared"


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
    """Of the first band, or of the heights."""
    crs: Crs = NO_CRS
    bounds: tuple[float, float, float, float] | None = None


class Tiles(State):
    tiles: tuple[Tile, ...] = ()

    def merge(self, other: "Tiles") -> "Tiles":
        return Tiles(tiles=tuple(sorted(self.tiles + other.tiles, key=attrgetter("name"))))
