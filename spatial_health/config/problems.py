"""Turns a pydantic validation error into a one-line message."""

from collections.abc import Collection

from pydantic import ValidationError

from spatial_health import checks
from spatial_health.model.errors import suggest
from spatial_health.model.expectations import Expect, Rule


def problem_of(invalid: ValidationError, options: Collection[str]) -> str:
    """Describe one error. An unknown key comes first, since a typo may be why another is missing."""
    error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
    if error["type"] == "value_error":
        return error["msg"].removeprefix("Value error, ")
    tables = {"thresholds": checks.thresholds(), "expect": Expect.model_fields}
    keys = tables | {"rules": Rule.model_fields, "on_breach": {}}
    name, *inner = [*map(str, error["loc"])] or [""]
    if error["type"] != "extra_forbidden":
        return f"{'.'.join([name, *inner[: name in keys]])}: {error['msg']}"
    if inner:
        return f"unknown key {inner[0]!r} in {name}; {suggest(inner[0], keys[name])}"
    for table in (table for table, own in tables.items() if name in own):
        return f"unknown option {name!r}; it belongs under {table}"
    nested = (f"{table}.{key}" for table, own in tables.items() for key in own)
    return f"unknown option {name!r}; {suggest(name, [*options, *nested])}"
