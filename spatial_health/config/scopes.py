"""What an option's field says beside its type: where it applies, and how it is typed as a flag."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo


class Scope(Flag):
    """Every option applies to a run of `check`. These say what else is true of it."""

    NONE = 0
    LAYER = auto()
    """A layer of a delivery may have its own."""
    WHOLE = auto()
    """The layers of a delivery do not inherit it."""
    FILES = auto()
    """It says how files are read, so `diff`, `backtest` and `correct` take it."""
    SOURCE = auto()
    """It finds or opens the batch, so `init`, `verify` and `repair` take it."""
    READING = auto()
    """The same bytes are other data under another value, which a release does not cover."""
    VERDICT = auto()
    """Its value is kept with a hold, so that changing it does not end the hold."""
    ONE_DATASET = auto()
    """It cannot be given for several datasets at once."""
    TODAY = auto()
    """It is about today's tables and outputs, so a backtest leaves it out."""
    FILE_ONLY = auto()
    """It is a table in the config file, and has no flag."""
    SELECTS = auto()
    """It says what is checked, so its flag may not be given twice."""


@dataclass(frozen=True)
class About:
    scope: Scope
    metavar: str | None
    repeated_as: str | None
    """The flag that is given once for each value of a list or a table."""


def option(
    default: Any,
    description: str,
    scope: Scope = Scope.NONE,
    *,
    metavar: str | None = None,
    repeated_as: str | None = None,
    **constraints: Any,
) -> Any:
    field = Field(default=default, description=description, **constraints)
    field.metadata.append(About(scope, metavar, repeated_as))
    return field


def about(field: FieldInfo) -> About:
    return next(each for each in field.metadata if isinstance(each, About))
