"""Globs, alike on disk, in object storage and on the web.

The standard library and fsspec both leave out a folder that they fail to list, and a batch would
then pass without it. Here the failure is raised.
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
"""The names in a glob, between its slashes."""


def split(pattern: str, is_wild: Callable[[str], bool] = glob.has_magic) -> tuple[str, str]:
    """The folder in which a glob starts, with its last slash, and the rest of the glob."""
    names = pattern.split("/")
    first = next((n for n, name in enumerate(names) if is_wild(name)), len(names) - 1)
    return "".join(f"{name}/" for name in names[:first]), "/".join(names[first:])


def expand(folder: str, pattern: str, list_folder: ListFolder) -> Iterator[Entry]:
    """What matches below `folder`. A folder that matches stands for all that is in it."""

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
    """Each way in which `pattern` can go on after it has matched `name`."""
    if not pattern:
        return
    first, rest, hidden = pattern[0], pattern[1:], name.startswith(".")
    if first == "**":
        yield from _left_after(name, rest)
        if not hidden:
            yield pattern if rest else ()
    elif fnmatchcase(name, first) and (first.startswith(".") or not hidden):
        yield rest
