"""Stops a run whose `private_columns` would not do what they were meant to."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from spatial_health.common.names import is_private, same_columns
from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError

_ALIKE = 0.85


def require_no_typo(options: Options, columns: Sequence[str]) -> None:
    """Raise if a name nearly matches a column. Other misses are fine: datasets may share a list."""
    public = [n for n in columns if not is_private(n, options.private_columns, options.id_column)]
    for name in (n for n in options.private_columns if not same_columns([n], columns)[n]):
        for column in (n for n in public if _is_typo(name.casefold(), n.casefold())):
            raise ConfigError(
                f"private_columns names {name!r}, which is no column; did you mean {column!r}?"
            )


def _is_typo(one: str, other: str) -> bool:
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= _ALIKE


def require_no_expectation(options: Options) -> None:
    """Reject expectations on private columns, whose values a load of changes does not have."""
    for name in options.expectations.row_columns:
        if is_private(name, options.private_columns, options.id_column):
            raise ConfigError(
                f"expect names the private column {name!r}, which a load of changes cannot judge: "
                "its earlier values are not kept"
            )
