"""The unit in which sources stream their rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from spatial_health.common import hashing
from spatial_health.common.caching import cached
from spatial_health.geo.arrays import Indices, Mask, Objects
from spatial_health.model.places import Crs
from spatial_health.model.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

Columns = list[tuple["pa.Field", "pa.Array"]]


@dataclass(frozen=True)
class LazyShapes:
    """WKB that is loaded only for the rows that are asked for."""

    count: int
    take: "Callable[[Indices], pa.Array]"

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True, kw_only=True)
class Chunk:
    shapes: "Objects | pa.Array | LazyShapes"
    """WKB as the source has it: Python's bytes, or an Arrow array. Null where it is missing."""
    row: Callable[[int], Row] = lambda _: Row(id=None)
    """Identifies the row at an index. Called for a few rows only."""
    ids: "Callable[[Indices], pa.Array] | None" = None
    """Gives the ids of many rows at once, where that is quicker. Null stands for the position."""
    crs: Crs
    """The CRS of rows that carry no SRID of their own."""
    spherical: bool = False
    epoch: float | None = None
    """The decimal year at which coordinates in a dynamic CRS hold. It is kept, and not judged."""
    has_geometry: bool = True
    """False for a plain table, whose rows are not meant to have one."""
    attributes: "pa.RecordBatch | None" = None
    """The other columns. They are read only if a measure asks for them."""
    generated_columns: tuple[str, ...] = ()
    """The columns that the database generates on each load, such as a serial id."""
    formerly_unread: frozenset[str] = frozenset()
    """The columns that earlier versions did not read, and so did not hash."""
    other_columns: Mapping[str, Any] = field(default_factory=dict)
    """Arrow arrays that are not attributes, but that a rule may name: row numbers, coordinates."""
    geometry_column: str | None = None
    untyped: bool = False
    """Whether the format has only text, as CSV does."""
    flags: Mapping[str, Mask] = field(default_factory=dict)
    """By name, the rows that meet the conditions which the database has evaluated."""
    originals: "Callable[[Indices], Columns] | None" = None
    """Gives the columns of some rows exactly as they are stored, where `attributes` tidies them
    for judging. It raises for text that could not be decoded."""

    shape_keys: Any = None
    row_keys: Any = None
    """The cache keys of `editions/cache.py`, if the database has computed them."""
    cached_rows: Indices | None = None
    """For each row, the one in the cache that has its shape, or -1. It need not be in `shapes`."""
    known_checksums: Any = None
    """The checksums of the cached shapes, and 0 for the others."""

    def __len__(self) -> int:
        return len(self.shapes)

    @cached
    def wkb(self) -> Objects:
        """The WKB as Python bytes, which are slow to create."""
        if isinstance(self.shapes, np.ndarray):
            return self.shapes
        return np.asarray(self.arrow_wkb.to_numpy(zero_copy_only=False))

    @cached
    def arrow_wkb(self) -> "pa.Array":
        import pyarrow as pa

        if isinstance(shapes := self.shapes, LazyShapes):
            return shapes.take(np.arange(len(shapes)))
        return pa.array(shapes, pa.large_binary()) if isinstance(shapes, np.ndarray) else shapes

    @cached
    def checksums(self) -> Any:
        """The CRC-32 of each row's WKB."""
        if self.known_checksums is None:
            return hashing.of_bytes(self.arrow_wkb).astype(np.uint32)
        found = self.known_checksums.copy()
        rest = np.flatnonzero(self.known_checksums == 0)
        found[rest] = hashing.of_bytes(self.arrow_wkb.take(rest))
        return found

    def wkb_at(self, indices: Indices) -> Objects:
        if not len(indices):
            return np.zeros(0, dtype=object)
        if isinstance(self.shapes, np.ndarray) or 4 * len(indices) > len(self):
            return self.wkb[indices]
        found: Objects = self.shapes.take(indices).to_numpy(zero_copy_only=False)
        return found

    def as_they_came(self, indices: Indices) -> Columns:
        """The original values of some rows, in every column but the geometry."""
        import pyarrow as pa

        if self.originals:
            return self.originals(indices)
        batch = self.attributes
        own = zip(batch.schema, batch.columns, strict=True) if batch is not None else ()
        others = ((pa.field(name, array.type), array) for name, array in self.other_columns.items())
        return [(field, array.take(indices)) for field, array in (*others, *own)]

    def take(self, indices: Indices) -> "Chunk":
        """Some of the rows, to be measured."""
        row, attributes = self.row, self.attributes
        if attributes is not None and attributes.num_columns:
            attributes = attributes.take(indices)
        return replace(
            self,
            shapes=self.wkb_at(indices),
            row=lambda i: row(int(indices[i])),
            ids=None,
            attributes=attributes,
            other_columns={name: array.take(indices) for name, array in self.other_columns.items()},
            flags={name: mask[indices] for name, mask in self.flags.items()},
            originals=None,
            shape_keys=None,
            row_keys=None,
            cached_rows=None,
            known_checksums=None,
        )

    def geometries_at(self, indices: Indices) -> "Chunk":
        """Some of the rows, without their attributes."""
        row = self.row
        return Chunk(
            shapes=self.wkb_at(indices),
            row=lambda i: row(int(indices[i])),
            crs=self.crs,
            spherical=self.spherical,
        )
