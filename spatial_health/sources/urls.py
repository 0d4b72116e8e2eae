"""Telling URLs from paths, and naming them without their secrets."""

import re
from collections.abc import Callable
from typing import Any

OpenStore = Callable[[str], tuple[Any, str]]
"""Gives the fsspec filesystem of an object storage URL, and its key there."""


def is_url(path: str) -> bool:
    return "://" in path


def is_web(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def public_name(path: str) -> str:
    """A URL without its query and its password, which may be new on every run. A path stays."""
    if is_web(path):
        return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", path)[0], count=1)
    if is_url(path):  # a lone `?` is a glob here, and `name@` a connection or a container
        return re.sub(r"(://[^/:@]*):[^@]*@", r"\1@", re.sub(r"\?[^/]*=.*", "", path), count=1)
    return path
