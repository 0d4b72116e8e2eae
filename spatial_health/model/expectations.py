"""The constraints that users declare on their data: `Expect` and `Rule`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from spatial_health.model.base import Frozen
from spatial_health.model.durations import in_seconds
from spatial_health.model.errors import suggest
from spatial_health.model.links import Link
from spatial_health.model.sql_condition import SqlCondition

# Each type, with the multi type that is also accepted when it is expected.
GEOMETRY_TYPES: dict[str, tuple[str, ...]] = {
    "Point": ("MultiPoint",),
    "LineString": ("MultiLineString",),
    "Polygon": ("MultiPolygon",),
    "CircularString": ("MultiCurve",),
    "CompoundCurve": ("MultiCurve",),
    "CurvePolygon": ("MultiSurface",),
    **dict.fromkeys(("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"), ()),
    **dict.fromkeys(("MultiCurve", "MultiSurface", "PolyhedralSurface", "Tin", "Triangle"), ()),
}
COLUMN_TYPES = "text", "number", "boolean", "time"
OF_GEOMETRY = (
    *("geometry_types", "within", "within_layer", "within_table", "within_where", "within_by"),
    *("disjoint_from", "no_overlaps", "no_gaps", "no_undershoots"),
)
"""The expectations that need a geometry column."""


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset | range) else [value]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_date(value: Any) -> bool:
    return isinstance(value, date) and not isinstance(value, datetime)


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        return "\0" not in value
    return math.isfinite(value) if _is_number(value) else isinstance(value, bool) or _is_date(value)


class Expect(Frozen):
    """Declarative constraints on every row. A null violates only `not_null`."""

    geometry_types: Sequence[str] = ()
    columns: Sequence[str] = ()
    no_other_columns: bool = False
    types: Mapping[str, str] = {}
    fresh: Mapping[str, Any] = {}
    """By column, the maximum age of its newest timestamp, in seconds."""
    unique: Sequence[Sequence[str]] = ()
    """Each entry is a column, or a list of columns that form a composite key."""
    not_null: Sequence[str] = ()
    allowed: Mapping[str, Any] = {}
    between: Mapping[str, Any] = {}
    """By column, an inclusive range of two numbers or two dates."""
    within: str | Path | None = None
    within_layer: str | None = None
    """A layer of the file `within`, or of this delivery if `within` is not set."""
    within_table: str | None = None
    within_where: str | None = None
    within_by: str | None = None
    """A foreign key column: each row must lie within the row that it references."""
    references: Mapping[str, str] = {}
    """Foreign keys: by column, the target as `layer.column`, such as `parcels.pin`."""
    disjoint_from: Sequence[str] = ()
    no_overlaps: bool | None = None
    """If None, a coverage must have no new overlaps. The same goes for `no_gaps`."""
    no_gaps: bool | None = None
    no_undershoots: bool = False

    @field_validator("geometry_types", "columns", "not_null", "disjoint_from", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return _listed(names)

    @field_validator("unique", mode="before")
    @classmethod
    def _keys(cls, entries: Any) -> Any:
        if not all(keys := [_listed(entry) for entry in _listed(entries)]):
            raise ValueError("expect.unique has an entry with no column")
        return keys

    @field_validator("geometry_types")
    @classmethod
    def _known_types(cls, names: Sequence[str]) -> list[str]:
        known = {name.lower(): name for name in GEOMETRY_TYPES}
        for name in (name for name in names if name.strip().lower() not in known):
            raise ValueError(f"unknown geometry type {name!r}; {suggest(name, GEOMETRY_TYPES)}")
        return [known[name.strip().lower()] for name in names]

    @field_validator("types")
    @classmethod
    def _known_kinds(cls, types: Mapping[str, str]) -> dict[str, str]:
        kinds = {name: kind.strip().lower() for name, kind in types.items()}
        for name in (name for name, kind in kinds.items() if kind not in COLUMN_TYPES):
            raise ValueError(f"expect.types.{name} is one of {', '.join(COLUMN_TYPES)}")
        return kinds

    @field_validator("fresh")
    @classmethod
    def _ages(cls, fresh: Mapping[str, Any]) -> dict[str, float]:
        return {name: in_seconds(age, f"expect.fresh.{name}") for name, age in fresh.items()}

    @field_validator("allowed")
    @classmethod
    def _plain_values(cls, allowed: Mapping[str, Any]) -> dict[str, list[Any]]:
        for name, values in allowed.items():
            if not (_listed(values) and all(map(_is_plain, _listed(values)))):
                raise ValueError(f"expect.allowed.{name} is a list of texts, numbers or dates")
        return {name: sorted(_listed(values), key=str) for name, values in allowed.items()}

    @field_validator("between")
    @classmethod
    def _ranges(cls, between: Mapping[str, Any]) -> Mapping[str, Any]:
        between = {
            name: [float(end) if isinstance(end, Decimal) else end for end in _listed(ends)]
            for name, ends in between.items()
        }
        for name, ends in between.items():
            alike = any(all(map(is_kind, ends)) for is_kind in (_is_number, _is_date))
            if not (alike and len(ends) == 2 and ends[0] <= ends[1]):
                raise ValueError(
                    f"expect.between.{name} is two numbers or two dates, without quotes, the lower first"
                )
        return between

    @model_validator(mode="after")
    def _one_boundary(self) -> Self:
        for option in ("within", "within_layer", "within_table", "within_where", "within_by"):
            if not str(getattr(self, option)).strip():
                raise ValueError(f"expect.{option} is empty")
            if self.within_table and option in ("within", "within_layer") and getattr(self, option):
                raise ValueError(f"expect.{option} and expect.within_table cannot both be set")
        if self.within_where and not self.within_table:
            raise ValueError("expect.within_where needs expect.within_table")
        if not all(name.strip() for name in self.disjoint_from):
            raise ValueError("expect.disjoint_from has an empty name")
        if self.within_by and not (self._enclosing or self.within_by in self.references):
            raise ValueError(
                f"expect.within_by needs expect.within_layer, or {self.within_by!r} in expect.references"
            )
        return self

    @field_validator("references")
    @classmethod
    def _with_columns(cls, references: Mapping[str, str]) -> Mapping[str, str]:
        for column, target in references.items():
            if not all(part.strip() for part in target.rpartition(".")):
                raise ValueError(
                    f'expect.references.{column} names a layer and its column, such as "parcels.{column}"'
                )
        return references

    @property
    def by_column(self) -> dict[str, Mapping[str, Any]]:
        """The expectations that map column names to settings."""
        return {name: getattr(self, name) for name in ("types", "fresh", "allowed", "between")}

    @property
    def row_columns(self) -> list[str]:
        """The columns whose values the expectations read."""
        keys = [name for key in self.unique for name in key]
        by_column = [name for own in self.by_column.values() for name in own]
        return [*keys, *self.not_null, *by_column, *(n.column for n in self.links if n.column)]

    @property
    def _enclosing(self) -> str | None:
        if self.within:
            return f"{self.within}#{self.within_layer}" if self.within_layer else str(self.within)
        return self.within_table or self.within_layer

    @property
    def has_boundary(self) -> bool:
        """Whether all rows must lie within one region, read from an external file or table."""
        return bool(self.within or self.within_table) and not self.within_by

    @property
    def links(self) -> list[Link]:
        found = {}
        for column, target in self.references.items():
            other, _, key = target.rpartition(".")
            found[column] = Link(kind="references", other=other, column=column, other_column=key)
        links = [*found.values(), *(Link(kind="disjoint", other=n) for n in self.disjoint_from)]
        if by := self.within_by:
            stated = found.get(by) or Link(kind="references", other="", column=by, other_column=by)
            paired = replace(stated, other=self._enclosing or stated.other, where=self.within_where)
            # The `references` link reports keys that match no row; `within` skips them.
            links += [paired, replace(paired, kind="within")]
            if self._enclosing:  # a row with a null key must lie anywhere in the layer
                links.append(replace(paired, kind="within", other_column=None))
            return list(dict.fromkeys(links))
        if self._enclosing and not self.has_boundary:
            links.append(Link(kind="within", other=self._enclosing))
        return links

    def with_row_columns(self, change: Callable[[str], str | None]) -> Self:
        """A copy with the columns renamed, except in links. None drops a column's expectations."""
        fields: dict[str, Any] = {
            "unique": [*filter(all, ([*map(change, key)] for key in self.unique))],
            "not_null": [*filter(None, map(change, self.not_null))],
        }
        for key, settings in self.by_column.items():
            fields[key] = {own: value for n, value in settings.items() if (own := change(n))}
        return self.model_copy(update={k: own for k, own in fields.items() if getattr(self, k)})

    def with_files(self, change: Callable[[str], str], is_file: Callable[[str], bool]) -> Self:
        """A copy with `change` applied to the path of each file that it refers to."""

        def changed(name: str) -> str:
            path, mark, layer = name.partition("#")
            return change(path) + mark + layer if is_file(name) else name

        targets = {column: target.rpartition(".") for column, target in self.references.items()}
        fields = {
            "within": self.within and change(str(self.within)),
            "references": {c: f"{changed(other)}.{key}" for c, (other, _, key) in targets.items()},
            "disjoint_from": [*map(changed, self.disjoint_from)],
        }
        return self.model_copy(update={name: value for name, value in fields.items() if value})

    @property
    def needs_geometry(self) -> bool:
        return any(getattr(self, name) for name in OF_GEOMETRY)

    @property
    def accepted_types(self) -> set[str]:
        return {also for name in self.geometry_types for also in (name, *GEOMETRY_TYPES[name])}

    @property
    def stated(self) -> dict[str, Any]:
        """The expectations that are set, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Rule(Frozen):
    """A custom condition that every row must meet. A null result is a failure.

    `sql` is a boolean expression, in which `geom` is the geometry. `function` takes a chunk of rows
    and returns one boolean per row: `rows["name"]` is a column, `rows.geometries` the geometries.
    """

    name: str
    sql: str | None = None
    function: Callable[[Any], Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _of_function(cls, rule: Any) -> Any:
        if callable(rule):
            return {"name": getattr(rule, "__name__", type(rule).__name__), "function": rule}
        if isinstance(rule, Mapping) and isinstance(rule.get("function"), str):
            raise ValueError(
                "a rule's function is given in Python, as the function itself; "
                "a config file cannot name code to run"
            )
        return rule

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        if (self.sql is None) == (self.function is None):
            raise ValueError(f"rule {self.name!r} needs either sql or a function")
        try:
            if self.sql is not None:
                SqlCondition.of(self.sql)
        except ValueError as error:
            raise ValueError(f"rule {self.name!r}: {error}") from None
        return self
