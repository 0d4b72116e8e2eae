"""What a team states of its data: expectations and rules."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from spatial_health.model.base import Frozen
from spatial_health.model.errors import suggest
from spatial_health.model.sql_condition import SqlCondition

# Each type, and the others that count as it.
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
    """What must hold of every row. A row without a value breaks only `not_null`."""

    geometry_types: Sequence[str] = ()
    columns: Sequence[str] = ()
    unique: Sequence[Sequence[str]] = ()
    """Each entry is a column, or a list of columns that are unique together."""
    not_null: Sequence[str] = ()
    allowed: Mapping[str, Any] = {}
    between: Mapping[str, Any] = {}
    """Two numbers or two dates, both of them allowed."""
    within: str | Path | None = None
    within_layer: str | None = None
    within_table: str | None = None
    within_where: str | None = None
    no_overlaps: bool | None = None
    """If it is not set, a coverage must have no new ones. So too for `no_gaps`."""
    no_gaps: bool | None = None
    no_undershoots: bool = False

    @field_validator("geometry_types", "columns", "not_null", mode="before")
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
        for option in ("within", "within_layer", "within_table", "within_where"):
            if not str(getattr(self, option)).strip():
                raise ValueError(f"expect.{option} is empty")
        if self.within and self.within_table:
            raise ValueError("expect.within and expect.within_table cannot both be set")
        for option, needed in (("within_layer", "within"), ("within_where", "within_table")):
            if getattr(self, option) and not getattr(self, needed):
                raise ValueError(f"expect.{option} needs expect.{needed}")
        return self

    @property
    def accepted_types(self) -> set[str]:
        return {also for name in self.geometry_types for also in (name, *GEOMETRY_TYPES[name])}

    @property
    def stated(self) -> dict[str, Any]:
        """Those that are set, as JSON has them."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Rule(Frozen):
    """What must be true of every row. Null is a failure.

    `sql` is a condition, in which `geom` is the geometry. `function` is given some rows, and gives
    a boolean for each: `rows["name"]` is a column, and `rows.geometries` has the geometries.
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
