"""Expands `${NAME}` environment variables in the config file. `$${` escapes a literal `${`."""

import os
import re
from typing import Any

from spatial_health.common.dates import without_dates
from spatial_health.model import secrets
from spatial_health.model.errors import ConfigError

_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)\}")
_NEEDED_ON_USE = "dsn", "notify"
"""These may have unset variables until they are used: not every user has every team's secrets."""
_MAY_HAVE_SECRETS = re.compile(r"dsn|notify|sql|\w+_where")
_SECRET_NAME = re.compile(r"secret|token|password|api_?key", re.IGNORECASE)
# A shorter value would be masked wherever it occurs by chance.
_SHORTEST_SECRET = 8
_UNSET = re.compile(r"\$\{(\w+) is not set\}")
"""What such a variable expands to. An escaped `${NAME}` is not mistaken for it."""


def expanded(value: Any, key: str = "") -> Any:
    """A TOML value with its variables expanded. `key` is the key that it belongs to."""
    if isinstance(value, dict):
        return {name: expanded(own, name) for name, own in value.items()}
    if isinstance(value, list):
        return [expanded(own, key) for own in value]
    if not isinstance(value, str):
        return value
    used: dict[str, str] = {}

    def filled(found: re.Match[str]) -> str:
        if not (name := found[1]):
            return "${"
        if own := os.environ.get(name):
            return used.setdefault(name, own)
        if key in _NEEDED_ON_USE:
            return f"${{{name} is not set}}"
        raise _unset(key, name)

    text = _VARIABLE.sub(filled, value)
    for name, own in used.items():
        is_suspect = "://" in text or _MAY_HAVE_SECRETS.fullmatch(key) or _SECRET_NAME.search(name)
        if is_suspect and len(without_dates(own, "")) >= _SHORTEST_SECRET:
            secrets.add(name, own)
    return text


def escaped(value: Any) -> Any:
    """The TOML value that expands to `value`."""
    if isinstance(value, dict):
        return {name: escaped(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return [*map(escaped, value)]
    return value.replace("${", "$${") if isinstance(value, str) else value


def require_set(key: str, *texts: str | None) -> None:
    """Raise if a variable in these texts is unset. For the options in `_NEEDED_ON_USE`."""
    for name in (name for text in texts for name in _UNSET.findall(text or "")):
        raise _unset(key, name)


def _unset(key: str, name: str) -> ConfigError:
    return ConfigError(f"{key} names the variable {name}, which is not set or is empty")
