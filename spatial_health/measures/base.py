"""The `Measure` interface, and the `Request` that a run sends to a source."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from spatial_health.common.names import find_column, is_private
from spatial_health.common.statements import Template
from spatial_health.model.base import State
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import Tile, Tiles

if TYPE_CHECKING:
    from spatial_health.geo.chunk import Chunk
    from spatial_health.geo.rows import Rows

S = TypeVar("S", bound=State)
Group = Mapping[str, Any]
"""One result row of a query, keyed by column name. `features` is always the group's row count."""
NO_ID = -(2**63)
_MONEY_IN_LOCALE_C = 'FMMI"$"99,999,999,999,999,990.009'


def id_of(row_id: str | int) -> str | None:
    """Convert a scan's `row_id`, which is padded for sorting, to the id shown in reports."""
    return None if row_id == NO_ID else str(row_id).lstrip() or None


@dataclass(frozen=True, kw_only=True)
class Query:
    """A measure's contribution to the single scan of a table, sql/postgis/profile.sql.

    The scan groups the rows by `keys`, and aggregates each group. These expressions may use the
    measure's `facts`, and the facts that every scan has: `row_id`, `srid`, `type`, `finding`,
    `place`, `xmin`, `ymin`, `xmax`, `ymax`, and the bounding box's centre `x` and `y`. `x` is NULL
    for a row that has no location on Earth.
    """

    facts: Mapping[str, str] = field(default_factory=dict)
    """Per-row SQL on the table's columns, computed in parallel. `:geometry` is the geometry."""
    keys: Mapping[str, str] = field(default_factory=dict)
    sums: Mapping[str, str] = field(default_factory=dict)
    minimums: Mapping[str, str] = field(default_factory=dict)
    maximums: Mapping[str, str] = field(default_factory=dict)
    summary: str = "SELECT * FROM groups"
    """The final SELECT. Override it to limit the result when there may be many groups."""


@dataclass(frozen=True, kw_only=True)
class Column:
    """An attribute column of a table."""

    name: str
    sql: str
    """The name as a quoted SQL identifier."""
    type: str
    """PostgreSQL's name for the type, such as `int8`."""
    category: str
    """PostgreSQL's `typcategory` code, such as N for numeric."""
    generated: bool
    """Whether the database generates new values on each load, as for a serial id."""
    has_generated_default: bool = False
    """Whether it would generate them, even if the loader has given values of its own."""
    zoned: bool = False
    """Whether the text form holds timestamps in a session time zone other than UTC."""

    @property
    def stable(self) -> str:
        """SQL for the value, with a text form that does not depend on session settings.

        `TimeZone` and `lc_monetary` cannot be set for the check: views and the user's SQL use them.
        """
        if self.type == "timestamptz":
            return f"({self.sql} AT TIME ZONE 'UTC')"
        if self.type == "money":
            return f"to_char({self.sql}::numeric, '{_MONEY_IN_LOCALE_C}')"
        return self.in_utc

    @property
    def in_utc(self) -> str:
        """SQL for the value, formatted as in a session whose time zone is UTC."""
        if not self.zoned:
            return self.sql
        name = "range_in_utc" if self.type == "tstzrange" else "in_utc"
        return Template.of_file(f"postgis/facts/{name}").replace(":value", self.sql)


@dataclass(frozen=True, kw_only=True)
class Table:
    """What a measure needs to know of the table that is scanned."""

    spherical: bool
    assume_srid: int
    """The SRID to assume for geometries that have none, or 0."""
    crs_of: Callable[[int], Crs]
    """Looks up an SRID's CRS in this database."""
    frame: Crs | None
    frame_srid: int | None
    """None if the database has no SRID for the frame."""
    columns: Sequence[Column] = ()
    other_columns: Sequence[Column] = ()
    """The geometry column, then the batch id column if there is one."""
    id_column: str | None = None

    def column(self, name: str) -> Column:
        """Look up a column. An unknown name gives the geometry column."""
        by_name = {column.name: column for column in [*self.columns, *self.other_columns]}
        return by_name.get(name, self.other_columns[0])


class Measure(ABC, Generic[S]):
    """One statistic of a batch: a mergeable state, a kernel for chunks of rows, and its SQL."""

    name: str
    state: type[S]
    reads_attributes = False
    """Whether the kernel needs `rows.attributes`."""

    @abstractmethod
    def of_rows(self, rows: "Rows", request: "Request") -> S: ...

    @abstractmethod
    def query(self, table: Table) -> Query: ...

    @abstractmethod
    def of_groups(self, groups: Sequence[Group], table: Table) -> S:
        """Build the state from the result rows of `query`."""

    def of_tile(self, tile: Tile, request: "Request") -> S | None:
        """None if the measure does not apply to rasters and point clouds."""
        return None

    def of_footprint(self, tile: Tile, request: "Request") -> S:
        """Measure the tile's footprint as if it were a row. A helper for `of_tile`."""
        from spatial_health.geo.footprint import footprint
        from spatial_health.geo.rows import assess

        return self.of_rows(assess(footprint(tile)), request)

    def merged(self, states: Iterable[S]) -> S:
        return reduce(self.state.merge, states, self.state())


@dataclass(frozen=True)
class Request:
    """What a run asks of a source."""

    measures: tuple[Measure[Any], ...]
    frame: Crs | None = None
    """The reference's CRS. Rows in another CRS have their extent measured in this one too."""
    id_column: str | None = None
    """The key that matches rows between editions. The reference may lack it."""
    most_rows: int = sys.maxsize
    most_bytes: int = sys.maxsize
    """Above either limit, the edition holds only a sample of the rows."""
    compares: bool = False
    """Whether the edition's values will be compared or kept."""
    cache: Any = None
    """A `Cache` of an earlier edition. It saves work, and never changes a result."""
    rows_known: int = 0
    """How many rows the source is known to have."""

    sampled_rate: float = 1
    """The sampling rate that the database has already applied."""
    private: Collection[str] = ()
    """The columns that the edition leaves out."""
    needed: Sequence[str] = ()
    """Columns that the run itself reads. The edition includes them even if they are private."""
    parses: bool = True
    """False if the measures need only the raw WKB, not parsed geometries."""

    def keeps(self, column: str) -> bool:
        is_needed = bool(find_column(column, self.needed))
        return is_needed or not is_private(column, self.private, self.id_column)

    @property
    def reads_attributes(self) -> bool:
        return any(measure.reads_attributes for measure in self.measures)

    def of_nothing(self) -> Profile:
        return Profile(states={measure.name: measure.state() for measure in self.measures})

    def of_rows(self, rows: "Rows") -> Profile:
        return Profile(states={m.name: m.of_rows(rows, self) for m in self.measures})

    def of_chunk(self, chunk: "Chunk") -> Profile:
        from spatial_health.geo.rows import assess, unparsed

        if not self.parses:
            return self.of_rows(unparsed(chunk))
        return self.of_rows(self.cache.assess(chunk) if self.cache else assess(chunk))

    def of_tile(self, tile: Tile) -> Profile:
        states = {m.name: state for m in self.measures if (state := m.of_tile(tile, self))}
        without_cells = tile.model_copy(update={"cells": b""})
        return Profile(states=states | {"tiles": Tiles(tiles=(without_cells,))})
