"""Globbing that works the same on disk, in object storage and on the web.

The standard library and fsspec silently skip a folder that they cannot list, so a batch would pass
without it. This module raises instead.
"""

import glob
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple


class Entry(NamedTuple):
    name: str
    """Relative to the folder that lists it. An index page may link to a file further down."""
    address: str
    is_folder: bool
    size: int | None = None


ListFolder = Callable[[str], Iterable[Entry]]
_Pattern = tuple[str, ...]
"""A glob's path segments."""


def split(pattern: str, is_wild: Callable[[str], bool] = glob.has_magic) -> tuple[str, str]:
    """Split a glob into its literal folder prefix (with the trailing slash) and the rest."""
    names = pattern.split("/")
    first = next((n for n, name in enumerate(names) if is_wild(name)), len(names) - 1)
    return "".join(f"{name}/" for name in names[:first]), "/".join(names[first:])


def expand(folder: str, pattern: str, list_folder: ListFolder) -> Iterator[Entry]:
    """Yield the matches below `folder`. A matching folder is yielded whole, not descended into."""

    def below(address: str, patterns: set[_Pattern]) -> Iterator[Entry]:
        for entry in list_folder(address):
            left = patterns
            for name in entry.name.split("/"):
                left = {rest for names in left for rest in _left_after(name, names)}
            if () in left or (entry.is_folder and ("**",) in left):
                yield entry
            elif left and entry.is_folder:
                yield from below(entry.address, left)

    return below(folder, {tuple(filter(None, pattern.split("/")))})


def _left_after(name: str, pattern: _Pattern) -> Iterator[_Pattern]:
    """The possible remainders of `pattern` after it matches the segment `name`."""
    if not pattern:
        return
    first = pattern[0]
    rest = pattern[1:]
    hidden = name.startswith(".")
    if first == "**":
        yield from _left_after(name, rest)
        if not hidden:
            yield pattern if rest else ()
    elif fnmatchcase(name, first) and (first.startswith(".") or not hidden):
        yield rest
