"""The attribute columns: their kinds of value and their non-null counts."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from spatial_health.measures.base import Column, Group, Measure, Query, Request, Table
from spatial_health.model.base import Frozen, State

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

# PostgreSQL allows 1,664 result columns, and each measured column uses one.
MOST_TABLE_COLUMNS = 1500
_KINDS_BY_CATEGORY = {"N": "number", "S": "text", "E": "text", "B": "boolean", "D": "time"}


class ColumnFacts(Frozen):
    filled: int = 0
    """The number of values that are neither null nor empty text."""
    kinds: tuple[str, ...] = ()
    """Kinds of value: number, text, boolean, time or other. The files of one batch may differ."""


class Columns(State):
    by_name: Mapping[str, ColumnFacts] = {}
    others: tuple[str, ...] = ()
    """Columns that are not attributes: coordinates, row numbers and the batch id."""
    geometry: str | None = None
    fixed_width: tuple[str, ...] = ()
    """A table's `char(n)` columns. They are read without their padding."""

    @property
    def names(self) -> list[str]:
        return [*self.by_name, *self.others, *filter(None, [self.geometry])]

    def merge(self, other: "Columns") -> "Columns":
        def both(name: str) -> ColumnFacts:
            one, two = (side.by_name.get(name, ColumnFacts()) for side in (self, other))
            kinds = tuple(sorted({*one.kinds, *two.kinds}))
            return ColumnFacts(filled=one.filled + two.filled, kinds=kinds)

        return Columns(
            by_name={name: both(name) for name in {**self.by_name, **other.by_name}},
            others=tuple(sorted({*self.others, *other.others})),
            geometry=min(filter(None, (self.geometry, other.geometry)), default=None),
            fixed_width=tuple(sorted({*self.fixed_width, *other.fixed_width})),
        )


def filled(column: Any) -> Any:
    """Mask of the values in an Arrow array that are neither null nor empty text."""
    import numpy as np

    from spatial_health.common import arrow, buffers

    present = arrow.valid(column)
    if arrow.is_text(column) and len(column):
        present &= np.diff(buffers.as_bytes(column)[1]) > 0
    return present


def _kind(column: Any) -> str:
    from pyarrow import types

    kind = column.type
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "number"
    if types.is_temporal(kind):
        return "time"
    if types.is_boolean(kind):
        return "boolean"
    return "text" if str(kind).startswith(("string", "large_string")) else "other"


def _declared_kind(column: Column) -> str:
    return _KINDS_BY_CATEGORY.get(column.category, "other")


def _facts(count: int, kind: str) -> ColumnFacts:
    return ColumnFacts(filled=count, kinds=(kind,) if count else ())


class _Columns(Measure[Columns]):
    name, state, reads_attributes = "columns", Columns, True

    def of_rows(self, rows: "Rows", request: Request) -> Columns:
        if rows.attributes is None or not len(rows):
            return Columns()
        columns = {name: rows.columns[name] for name in rows.attribute_names}
        return Columns(
            by_name={n: _facts(int(filled(c).sum()), _kind(c)) for n, c in columns.items()},
            others=tuple(sorted(rows.columns.keys() - columns.keys())),
            geometry=rows.chunk.geometry_column,
        )

    def query(self, table: Table) -> Query:
        facts = {
            f"filled_{number}": f"""coalesce({column.sql} COLLATE "C" <> '', false)::int"""
            if column.category == "S"
            else f"num_nonnulls({column.sql})"
            for number, column in enumerate(table.columns[:MOST_TABLE_COLUMNS])
        }
        return Query(facts=facts, sums={name: name for name in facts})

    def of_groups(self, groups: Sequence[Group], table: Table) -> Columns:
        if not groups:
            return Columns()
        geometry, *others = (column.name for column in table.other_columns)
        return Columns(
            geometry=geometry or None,
            others=tuple(others),
            fixed_width=tuple(sorted(own.name for own in table.columns if own.type == "bpchar")),
            by_name={
                column.name: _facts(group[f"filled_{n}"], _declared_kind(column))
                for group in groups
                for n, column in enumerate(table.columns[:MOST_TABLE_COLUMNS])
            },
        )


def as_declared(found: Columns, table: Table) -> Columns:
    """Take the kinds from the catalog. A row that is measured on the client has a uuid as text."""
    kinds = {own.name: _declared_kind(own) for own in table.columns}
    facts = {
        n: _facts(own.filled, kinds[n]) if n in kinds else own for n, own in found.by_name.items()
    }
    return found.model_copy(update={"by_name": facts})


COLUMNS = _Columns()
