"""Rasters and point clouds, which are judged file by file."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Literal

from pydantic import ConfigDict, Field

from spatial_health.model.base import Frozen, State
from spatial_health.model.places import NO_CRS, Crs

UNDECLARED = "undeclared"
NOISE_CLASSES = (7, 18)
MOST_CLASSES = 64
"""A band is categorical if it has at most this many distinct values, all of them integers."""
DIMENSIONS = "z", "intensity", "return_number", "number_of_returns", "red", "green", "blue", "nir"
"""The dimensions of a point cloud that count as its bands. One that a file lacks is 0."""


def height_unit(metres: float) -> str:
    """The trait "height unit", from the size of the unit."""
    return "foot" if round(metres, 2) == 0.3 else "metre"


class Band(Frozen):
    """Statistics of a raster band after its scale and offset, or of a cloud's heights without noise."""

    model_config = ConfigDict(extra="ignore")  # earlier ledger formats stored more statistics

    value_range: tuple[float, float] | None = None
    classes: Mapping[int, float] = {}
    """The share of each class, for a cloud or a categorical band."""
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
    display_checksum: int = Field(default=0, exclude=True)
    """The hash of a raster's palette, alpha bands and masks. 0 if it has none."""
    traits: Mapping[str, str | float] = {}
    """Properties that all tiles of a layer should share, such as pixel size. Unknown ones are omitted."""
    value_range: tuple[float, float] | None = None
    """The min and max of the first band's stored values, or of all heights."""
    crs: Crs = NO_CRS
    bounds: tuple[float, float, float, float] | None = None
    bands: tuple[Band, ...] = ()
    """Empty if the file is damaged."""
    cells: bytes = Field(default=b"", exclude=True, repr=False)
    """See `editions/cells.py`. Only a reader's tile has them, since they move on to the edition."""


class Tiles(State):
    tiles: tuple[Tile, ...] = ()

    def merge(self, other: "Tiles") -> "Tiles":
        return Tiles(tiles=tuple(sorted(self.tiles + other.tiles, key=attrgetter("name"))))
