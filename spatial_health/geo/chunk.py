"""The unit in which sources stream their rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from spatial_health.geo.arrays import Objects
from spatial_health.model.places import Crs
from spatial_health.model.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Chunk:
    wkb: Objects
    """Bytes, or None where the geometry is missing."""
    row: Callable[[int], Row]
    """Identifies the row at an index. Called for a few rows only."""
    crs: Crs
    """The CRS of rows that carry no SRID of their own."""
    spherical: bool = False
    attributes: "pa.RecordBatch | None" = None
    """The other columns. They are read only if a measure asks for them."""
    generated_columns: tuple[str, ...] = ()
    """Those that a database fills in anew on each load, such as a serial id."""
