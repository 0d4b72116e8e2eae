"""Infers one type per column for a batch whose chunks may disagree."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from spatial_health.measures.base import Request
from spatial_health.measures.condition import Survey
from spatial_health.model.base import State

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

# Type inference for untyped text. A leading zero marks a code, such as a postcode.
_FORMS = {
    "int64": r"^-?(0|[1-9][0-9]{0,17})$",
    "float64": r"^-?(0|[1-9][0-9]{0,17})([.][0-9]+)?([eE][-+]?[0-9]+)?$",
    "bool": r"^(?i:true|false)$",
}


def common_type(one: Any, other: Any) -> Any:
    """The type that both promote to, or text if there is none."""
    import pyarrow as pa

    try:
        schemas = [pa.schema({"": one}), pa.schema({"": other})]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def as_type(column: Any, kind: Any) -> Any:
    import pyarrow as pa

    return pa.nulls(len(column), kind) if column.null_count == len(column) else column.cast(kind)


def _type_of(column: Any, untyped: bool) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    if untyped and column.null_count == len(column):
        return pa.null()
    for name, form in _FORMS.items() if untyped else ():
        if pc.all(pc.match_substring_regex(column, form)).as_py():
            return pa.type_for_alias(name)
    return column.type


class Types(State):
    by_name: Mapping[str, Any] = {}

    def merge(self, other: "Types") -> "Types":
        shared = self.by_name.keys() & other.by_name.keys()
        both = {name: common_type(self.by_name[name], other.by_name[name]) for name in shared}
        return Types(by_name={**self.by_name, **other.by_name, **both})


class TypeSurvey(Survey):
    state = Types

    def __init__(self, name: str, columns: Collection[str]) -> None:
        self.name, self.columns = name, columns

    def of_rows(self, rows: "Rows", request: Request) -> Types:
        untyped = rows.chunk.untyped
        return Types(by_name={name: _type_of(rows.column(name), untyped) for name in self.columns})
