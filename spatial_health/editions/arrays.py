"""How an edition holds its rows: as named arrays, each loaded when it is first needed."""

from collections.abc import Callable, Iterable
from functools import partial
from threading import Lock
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common.caching import cached
from spatial_health.editions import facts
from spatial_health.editions.origin import Origin, Patched
from spatial_health.geo.arrays import Indices
from spatial_health.model.base import Frozen
from spatial_health.model.places import NO_CRS, Crs

COLUMN = "column "
DELETED = "spatial_health deleted"
"""The boolean column that marks the deletes in a batch of changes."""
ARRAYS = "shape_key", "checksum", *facts.TYPES, "row_key", "id", "file", "position", "system"
"""The names of the per-row arrays, apart from the layer's own columns.

- `shape_key`: a hash of the geometry's bytes and CRS.
- `row_key`: a hash of the shape and values. 0 if the shape or one of the columns is not stored.
- `checksum`: the shape's term in the batch's checksum, or 0 if that was not computed in Python.
- `position`: the row's index in its file, or -1 in a table.
- `id`: null if the row is identified by its position.
- `system`: the index of the row's CRS in `Description.systems`.
"""
_NUMERIC = frozenset(ARRAYS) - {"id", "file"}
"""The arrays that have only numbers, and no nulls."""


class Description(Frozen):
    """An edition's metadata, stored as JSON."""

    rows: int = 0
    all_rows: int = 0
    rate: float = 1
    """The sampling rate: the fraction of `all_rows` that was kept."""
    systems: tuple[Crs, ...] = ()
    frame: Crs = NO_CRS
    """The CRS of most rows."""
    has_geometry: bool = True
    has_shapes: bool = True
    """False if the geometries were not stored, so rows are located only by their centres."""
    of_tiles: bool = False
    spherical: bool = False
    epoch: float | None = None
    format: str | None = None
    untyped: bool = False
    """Whether the source format stores every value as text, as CSV does."""
    is_exact: bool = True
    """False if some of the source's text could not be decoded."""
    id_column: str | None = None
    attributes: tuple[str, ...] = ()
    """The columns that are compared, which excludes row numbers, coordinates and the like."""
    mixed: tuple[str, ...] = ()
    """The columns with mixed types. Text in them, such as "7", is stored with quotes."""
    after: tuple[int, ...] = ()
    """For a batch of changes: the ids of the last accepted runs before it, newest first."""


class Arrays:
    """A layer's rows as lazily loaded arrays.

    `edition["size"]` is a numpy array, and `edition["size", rows]` selects rows from it. Prefer the
    second form: the first may have to copy the whole array from an earlier edition.
    """

    def __init__(
        self,
        description: Description,
        schema: pa.Schema,
        load: Callable[[str], Any],
        shapes: Callable[[Indices], Any],
        origin: Callable[[], Origin | None] = lambda: None,
    ) -> None:
        """`load` returns an Arrow array or a `Patched` by name, and `shapes` the WKB of given rows.

        `origin` returns the mapping from rows to the earlier rows whose shape they share, if any.
        """
        self.description = description
        self.schema = schema
        self._load = load
        self.shapes = shapes
        self._origin = origin
        self.frame, self.rate = description.frame, description.rate
        self.id_column, self.has_geometry = description.id_column, description.has_geometry
        self.attributes = [name for name in description.attributes if name in schema.names]
        self._arrays: dict[str, Any] = {}
        self._locks: dict[str, Lock] = {}

    def __len__(self) -> int:
        return self.description.rows

    @cached
    def origin(self) -> Origin | None:
        return self._origin()

    @cached
    def stored_arrays(self) -> list[str]:
        """The names of the arrays to store. `id` is omitted if it duplicates an int64 column."""
        columns = [COLUMN + name for name in self.schema.names]
        return [*(name for name in ARRAYS if name != "id" or self._id_array == "id"), *columns]

    @cached
    def _id_array(self) -> str:
        key = self.id_column
        is_same = key in self.schema.names and self.schema.field(key).type == pa.int64()
        return f"{COLUMN}{key}" if is_same else "id"

    def _loaded(self, name: str, *, whole: bool) -> Any:
        name = self._id_array if name == "id" else name
        with self._locks.setdefault(name, Lock()):
            if name not in self._arrays:
                self._arrays[name] = self._load(name)
            if whole and isinstance(found := self._arrays[name], Patched):
                self._arrays[name] = _values(found)
            return self._arrays[name]

    def array(self, name: str, rows: Indices | None = None) -> Any:
        """The array `name` as an Arrow array, for `rows` or for all rows."""
        if isinstance(found := self._loaded(name, whole=rows is None), Patched):
            return _values(found, rows)
        return found if rows is None else found.take(rows)

    def __getitem__(self, key: str | tuple[str, Indices]) -> Any:
        name, rows = (key, None) if isinstance(key, str) else key
        if isinstance(found := self._loaded(name, whole=rows is None), Patched):
            return _numbers(found, rows)
        return found.to_numpy() if rows is None else found.to_numpy().take(rows)

    def preload(self, names: Iterable[str] = ()) -> None:
        """Load `names` (default: all that a comparison needs) without copying inherited rows."""
        seldom_needed = ("position", "file") if self.origin else ()
        for name in names or (own for own in self.stored_arrays if own not in seldom_needed):
            self._loaded(name, whole=False)

    def values(self, column: str, rows: Indices | None = None) -> Any:
        """A column as an Arrow array for comparison, with mixed-type text unquoted."""
        own = self.array(COLUMN + column, rows)
        if column in self.description.mixed:
            return pc.replace_substring_regex(own, '^"(.*)"$', r"\1")
        return own


def _numbers(array: Patched, rows: Indices | None = None) -> Any:
    base = array.origin.base
    return array.origin.numbers(lambda at: base[array.name, at], array.own.to_numpy(), rows)


def _values(array: Patched, rows: Indices | None = None) -> Any:
    if array.name in _NUMERIC:
        return pa.array(_numbers(array, rows))
    return array.origin.values(partial(array.origin.base.array, array.name), array.own, rows)
