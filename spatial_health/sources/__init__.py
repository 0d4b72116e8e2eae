"""Sources: each reads a batch once, into a profile."""

from collections.abc import Callable
from dataclasses import dataclass

from spatial_health.profile import Crs

Progress = Callable[[str, int, int | None], None]
"""Told what is being read, how many rows are done, and how many there are, if that is known."""


def no_progress(label: str, done: int, total: int | None) -> None:
    """The `Progress` of a run that nobody watches."""


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What a scan measures only on request, because it costs time."""

    frame: Crs | None = None
    """Rows in another CRS are measured in this one too."""
    checksum: bool = False


# Columns that identify a row where there is no primary key, best first.
ID_COLUMNS = ("id", "fid", "gid", "ogc_fid", "objectid")

CHUNK_BYTES = 4 << 20
MAX_CHUNK_ROWS = 16_384
