"""The unit in which sources stream their rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from spatial_health.geo.arrays import Indices, Mask, Objects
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
    other_columns: Mapping[str, Any] = field(default_factory=dict)
    """Arrow arrays that are no attributes, but that a rule may name: row numbers, coordinates."""
    geometry_column: str | None = None
    untyped: bool = False
    """Whether the format has only text, as CSV does."""
    flags: Mapping[str, Mask] = field(default_factory=dict)
    """By name, the rows that meet the conditions which the database has evaluated."""

    def geometries_at(self, indices: Indices) -> "Chunk":
        """Some of the rows, without their attributes."""
        row = self.row
        return Chunk(
            wkb=self.wkb[indices],
            row=lambda i: row(int(indices[i])),
            crs=self.crs,
            spherical=self.spherical,
        )
