"""Hive partitions: folders such as `year=2024`, whose names give the rows in them a column."""

import re
from pathlib import Path
from urllib.parse import unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def values_of(file: Path, root: Path) -> dict[str, str | int | None]:
    """Only folders below `root` count. One that the user names is the batch, and not a part of it."""
    folders = file.parent.relative_to(root).parts if file.parent.is_relative_to(root) else ()
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(name): _value(text) for name, equals, text in pairs if name and equals}


def _value(text: str) -> str | int | None:
    return None if text == _NULL else int(text) if _INTEGER.fullmatch(text) else unquote(text)
