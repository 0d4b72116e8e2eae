"""Turns a pydantic validation error into a one-line message."""

from pydantic import BaseModel, ValidationError

from spatial_health import checks
from spatial_health.model.errors import suggest
from spatial_health.model.expectations import Expect


def problem_of(invalid: ValidationError, model: type[BaseModel], *under: str) -> str:
    """Describe one error. An unknown key comes first, since a typo may be why another is missing."""
    error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
    place = [str(part) for part in error["loc"]]
    if error["type"] == "value_error":
        return error["msg"].removeprefix("Value error, ")
    if error["type"] != "extra_forbidden":
        name = place[: 2 if place[:1] in (["thresholds"], ["on_breach"]) else 1]
        return f"{'.'.join([*under, *name])}: {error['msg']}"
    if under:
        return f"unknown key {place[0]!r} in {under[0]}; {suggest(place[0], model.model_fields)}"
    nested = dict.fromkeys(checks.thresholds(), "thresholds") | dict.fromkeys(
        Expect.model_fields, "expect"
    )
    hint = suggest(
        place[0], [*model.model_fields, *(f"{table}.{key}" for key, table in nested.items())]
    )
    hint = f"it belongs under {nested[place[0]]}" if place[0] in nested else hint
    return f"unknown option {place[0]!r}; {hint}"
