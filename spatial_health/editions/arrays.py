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
"""The arrays besides the columns. `id` is null if `position` (-1 in a table) identifies the row.
`checksum` is the shape's contribution to the batch's checksum, or 0 if it was not computed here.
`row_key` is 0 if the row's shape or one of its columns is not kept."""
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
    """False if only ids and places are known."""
    of_tiles: bool = False
    spherical: bool = False
    epoch: float | None = None
    format: str | None = None
    untyped: bool = False
    """Whether its format has only text, as CSV does."""
    is_exact: bool = True
    """False if some of its text could not be decoded."""
    id_column: str | None = None
    attributes: tuple[str, ...] = ()
    """The columns that are compared, which excludes row numbers, coordinates and the like."""
    mixed: tuple[str, ...] = ()
    """The columns with mixed types. Text in them, such as "7", is stored with quotes."""
    after: tuple[int, ...] = ()
    """For a batch of changes, the latest accepted runs that it was applied after."""


class Arrays:
    """A layer's rows as lazily loaded arrays.

    `edition["size"]` is a numpy array, and `edition["size", rows]` is a part of it. Ask for the
    part where that will do: the whole array may first have to be copied from an earlier edition.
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

        `origin` tells which rows have the shape of a row of an earlier edition.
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
        """The names of its arrays, without `id` if that is the same as one of its columns."""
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
        """An Arrow array with the values of `rows`, or of all."""
        if isinstance(found := self._loaded(name, whole=rows is None), Patched):
            return _values(found, rows)
        return found if rows is None else found.take(rows)

    def __getitem__(self, key: str | tuple[str, Indices]) -> Any:
        name, rows = (key, None) if isinstance(key, str) else key
        if isinstance(found := self._loaded(name, whole=rows is None), Patched):
            return _numbers(found, rows)
        return found.to_numpy() if rows is None else found.to_numpy().take(rows)

    def preload(self, names: Iterable[str] = ()) -> None:
        """Load these arrays, or those that a comparison needs, without copying the origin's."""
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
