"""Appends datasets to `spatial-health.toml`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from spatial_health.config.variables import escaped
from spatial_health.model.errors import ConfigError

_NOTE = "# The data met each `expect` when it was written. Delete any that a batch need not meet."


def append(file: Path, datasets: Mapping[str, Mapping[str, Any]]) -> None:
    """Append without changing the existing text. Settings that a dataset inherits are omitted."""
    try:
        before = file.read_text(encoding="utf-8-sig") if file.exists() else ""
        document = tomllib.loads(before)
        own = {name: _not_inherited(settings, document) for name, settings in datasets.items()}
        text = ("\n\n" if before else f"{_NOTE}\n\n") + tomli_w.dumps({"datasets": escaped(own)})
        tomllib.loads(before + text)
        with file.open("ab") as toml:
            toml.write(text.encode())
    except OSError as error:
        raise ConfigError(f"cannot write {file}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeEncodeError) as error:
        raise ConfigError(f"cannot add to {file}: {error}") from None


def _not_inherited(settings: Mapping[str, Any], document: dict[str, Any]) -> dict[str, Any]:
    inherited = document.get("defaults", {})
    owner = settings.get("owner", inherited.get("owner"))
    inherited = inherited | document.get("owners", {}).get(owner, {})
    return {key: value for key, value in settings.items() if inherited.get(key) != value}
