"""Metadata of an option's field: its scope and its command-line flag."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo


class Scope(Flag):
    """Traits of an option. Every option applies to `check`, whatever its scope."""

    NONE = 0
    LAYER = auto()
    """It can be set per layer."""
    WHOLE = auto()
    """The layers of a delivery do not inherit it."""
    FILES = auto()
    """It says how files are read, so `diff`, `backtest` and `correct` take it."""
    SOURCE = auto()
    """It finds or opens the batch, so `init`, `verify` and `repair` take it."""
    READING = auto()
    """It changes how the bytes are read, so a release does not carry over to another value."""
    VERDICT = auto()
    """Its value is stored with a hold, so that changing it does not lift the hold."""
    ONE_DATASET = auto()
    """It cannot be given for several datasets at once."""
    TODAY = auto()
    """It refers to live tables or outputs, so a backtest ignores it."""
    FILE_ONLY = auto()
    """It is a table in the config file, and has no flag."""
    SELECTS = auto()
    """It selects the data to check, so its flag cannot be repeated."""


@dataclass(frozen=True)
class About:
    scope: Scope
    metavar: str


def option(
    default: Any, description: str, scope: Scope = Scope.NONE, metavar: str = "", **constraints: Any
) -> Any:
    field = Field(default=default, description=description, **constraints)
    field.metadata.append(About(scope, metavar))
    return field


def about(field: FieldInfo) -> About:
    return next(each for each in field.metadata if isinstance(each, About))
