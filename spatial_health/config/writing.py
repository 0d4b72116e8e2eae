"""Appends datasets to `spatial-health.toml`, one setting per line."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from spatial_health.config.datasets import heading
from spatial_health.model.errors import ConfigError

_NOTE = "# The data met each `expect` when it was written. Delete any that a batch need not meet."


def append(file: Path, datasets: Mapping[str, Mapping[str, Any]]) -> None:
    """Append without changing the existing text. Settings that a dataset inherits are omitted."""
    try:
        before = file.read_text(encoding="utf-8-sig") if file.exists() else ""
        document = tomllib.loads(before)
        sections = [
            section
            for name, own in datasets.items()
            for section in _sections((name,), _not_inherited(own, document))
        ]
        text = ("\n\n" if before else f"{_NOTE}\n\n") + "\n".join(sections)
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


def _sections(place: tuple[str, ...], settings: Mapping[str, Any]) -> Iterator[str]:
    own = {key: value for key, value in settings.items() if key not in ("expect", "layers")}
    lines = [heading(*place), *map(_setting, own.items())]
    if expect := settings.get("expect"):
        lines += [heading(*place, "expect"), *map(_setting, expect.items())]
    yield "".join(f"{line}\n" for line in lines)
    for name, layer in settings.get("layers", {}).items():
        yield from _sections((*place, "layers", _key(name)), layer)


def _setting(pair: tuple[str, Any]) -> str:
    return f"{_key(pair[0])} = {_value(pair[1])}"


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _value(value: Any) -> str:
    """An inline TOML value. tomli_w would put each list item on its own line."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(map(_setting, value.items()))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").removesuffix("\n").replace("${", "$${")
