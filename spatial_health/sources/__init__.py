"""Sources: each reads a batch once, into a profile."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Told what is being read, how many rows are done, and how many there are, if that is known."""


def no_progress(label: str, done: int, total: int | None) -> None:
    """The `Progress` of a run that nobody watches."""


# Columns that identify a row where there is no primary key, best first.
ID_COLUMNS = ("id", "fid", "gid", "ogc_fid", "objectid")
