"""The header of a dBASE table, which holds the attributes of a Shapefile or a MapInfo TAB."""

import struct
from pathlib import Path
from typing import NamedTuple


class Header(NamedTuple):
    rows: int
    header_bytes: int
    row_bytes: int
    language: int
    """The id of its code page, or 0."""

    @property
    def file_bytes(self) -> int:
        """The smallest size of a complete file."""
        return self.header_bytes + self.rows * self.row_bytes


def read_header(path: Path) -> Header:
    """A truncated header is padded with 0xFF, so that the file is smaller than it declares."""
    with path.open("rb") as file:
        start = file.read(30)
    return Header(*struct.unpack("<4xIHH17xB", start.ljust(12, b"\xff").ljust(30, b"\0")))
