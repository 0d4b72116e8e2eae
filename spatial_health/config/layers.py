"""The options of one layer of a delivery: its own override those that it inherits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spatial_health.common.names import GEOMETRY_NAMES, find_column, find_layer
from spatial_health.config.options import Options
from spatial_health.config.overlay import overlay
from spatial_health.config.scopes import Scope
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.model.expectations import OF_GEOMETRY, Rule
from spatial_health.model.sql_condition import SqlCondition

_NAME_A_COLUMN = ("id_column", "geometry_column", "x_column", "y_column")


@dataclass(frozen=True)
class Schema:
    """Inferred from a layer's first rows."""

    columns: Sequence[str]
    has_geometry: bool


def depends_on_schemas(whole: Options) -> bool:
    named = (getattr(whole, name) for name in (*_NAME_A_COLUMN, "rules"))
    return any(named) or bool(whole.expectations.stated)


def require_known_columns(whole: Options, schemas: Mapping[str, Schema]) -> None:
    """Reject a column name that no layer has, since it is probably a typo."""
    expect = whole.expectations
    present = [n for schema in schemas.values() for n in schema.columns]
    named = [*filter(None, (getattr(whole, name) for name in _NAME_A_COLUMN))]
    for name in [*named, *expect.row_columns] if present else ():
        if not find_column(name, [*present, *GEOMETRY_NAMES]):
            raise ConfigError(f"no layer has a column {name!r}; {suggest(name, present)}")


def options_of(name: str, whole: Options, schemas: Mapping[str, Schema]) -> Options:
    """The layer's options. If `schemas` is empty, inherited options are not filtered by its columns."""
    not_inherited = Options.named(Scope.WHOLE)
    values = {key: value for key, value in whole.given.items() if key not in not_inherited}
    # An empty layer is allowed here. The `layers` check reports one that has lost its rows.
    values["thresholds"] = {"min_features": 0, **whole.thresholds}
    if schemas:
        values |= _applying(name, whole, schemas)
    own = whole.layer_options.get(name, Options())
    given = {key: value for key, value in own.given.items() if key not in ("path", "layer")}
    return Options.of(overlay(Options.of(values), given))


def _applying(name: str, whole: Options, schemas: Mapping[str, Schema]) -> dict[str, Any]:
    schema = schemas[name]
    expect = whole.expectations

    def has(*columns: str | None, schema: Schema = schema) -> bool:
        present = [*schema.columns, *(GEOMETRY_NAMES if schema.has_geometry else ())]
        return all(find_column(column, present) for column in columns)

    def applies(rule: Rule) -> bool:
        words = SqlCondition.of(rule.sql).names if rule.sql else ()
        used = [w for w in words if any(has(w, schema=each) for each in schemas.values())]
        # A rule that fits no layer runs on all of them, so that it raises an error.
        return has(*used) or not any(has(*used, schema=each) for each in schemas.values())

    def is_other(layer: str | None) -> bool:
        return not find_layer(layer or "", [name])

    own = expect.with_row_columns(lambda column: column if has(column) else None)
    stated = {key: getattr(own, key) for key in own.model_fields_set} | {
        "references": {
            column: target
            for column, target in expect.references.items()
            if has(column) and is_other(target.rpartition(".")[0])
        },
        "disjoint_from": [*filter(is_other, expect.disjoint_from)],
    }
    enclosing = [link for link in expect.links if link.kind == "within"]
    if not all(
        is_other(link.other) and (not link.column or has(link.column)) for link in enclosing
    ):
        stated = {key: value for key, value in stated.items() if not key.startswith("within")}
    return {
        **{option: None for option in _NAME_A_COLUMN if not has(getattr(whole, option))},
        "rules": [*filter(applies, whole.row_rules)],
        "expect": {k: v for k, v in stated.items() if schema.has_geometry or k not in OF_GEOMETRY},
    }
