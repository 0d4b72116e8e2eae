"""Shapefiles: GDAL reads them, and their parts are compared with each other.

GDAL gives a record that it cannot read as a missing geometry, and does without the `.dbf`.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import BinaryIO

import numpy as np

from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.places import NO_CRS
from spatial_health.sources.reading import Reading
from spatial_health.sources.sidecars import prj_crs, sidecar
from spatial_health.sources.vector import gdal

_HEADER_BYTES = 100
_MULTIPOINT_TYPES = (8, 18, 28)


def read(reading: Reading) -> Iterator[Chunk]:
    if (shx := sidecar(reading.path, ".shx")) is None:
        raise CouldNotCheck(f"{reading.name} does not open: its .shx file is missing")
    missing = 0
    for chunk in _chunks(reading):
        missing += int(np.equal(chunk.wkb, np.array(None)).sum())
        yield chunk

    records = (shx.stat().st_size - _HEADER_BYTES) // 8
    for part in (reading.path, shx):
        with part.open("rb") as file:
            declared, size = 2 * int.from_bytes(file.read(28)[24:]), part.stat().st_size
        if size < declared:
            reading.damaged(
                f"has {size:,} of the {declared:,} bytes that its {part.suffix} declares"
            )
    _check_dbf(reading, records)
    if missing and not reading.damage and (lost := missing - _blank_records(reading.path, shx)) > 0:
        reading.damaged(f"has {lost:,} unreadable of its {records:,} records")
    # Rows that the .dbf marks as deleted are declared, but rightly not read.
    reading.rows_declared = None


def _chunks(reading: Reading) -> Iterator[Chunk]:
    # GDAL drops or chokes on a .prj that it cannot read. That is a CRS fault, which assume_srid
    # must not paper over.
    prj = prj_crs(reading.path)
    if prj != NO_CRS:
        reading.options = replace(reading.options, assumed_crs=prj)
    # pyogrio refuses a field name that is not in the encoding that the file declares, as when it
    # was cut in the middle of a letter. In Latin-1, any bytes are text.
    hidden = [None] if prj == NO_CRS else [None, sidecar(reading.path, ".prj")]
    *ways, last_way = product(hidden, [None, "ISO-8859-1"])
    for way in ways:
        with suppress(CouldNotCheck):  # raised only before the first row
            yield from gdal.read(reading, *way)
            return
    yield from gdal.read(reading, *last_way)


def _check_dbf(reading: Reading, records: int) -> None:
    if (dbf := sidecar(reading.path, ".dbf")) is None:
        reading.damaged("has no .dbf file, so its attributes are lost")
        return
    with dbf.open("rb") as file:
        rows, header_bytes, row_bytes = struct.unpack("<4xIHH", file.read(12).ljust(12, b"\xff"))
    if dbf.stat().st_size < header_bytes + rows * row_bytes:
        reading.damaged("has a .dbf file that is cut short")
    elif rows != records:
        reading.damaged(f"has {records:,} shapes but {rows:,} rows in its .dbf file")


def _blank_records(shp: Path, shx: Path) -> int:
    """How many records really have no geometry."""
    with shp.open("rb") as shapes, shx.open("rb") as index:
        index.seek(_HEADER_BYTES)
        entries = iter(lambda: index.read(8), b"")
        return sum(_is_blank(shapes, 2 * int.from_bytes(entry[:4])) for entry in entries)


def _is_blank(shapes: BinaryIO, offset: int) -> bool:
    shapes.seek(offset)
    record = shapes.read(52)
    if len(record) < 12 or not any(record[:8]):  # a zeroed stretch is damage, not a null shape
        return False
    shape_type = int.from_bytes(record[8:12], "little")
    points = record[44:48] if shape_type in _MULTIPOINT_TYPES else record[48:52]
    return shape_type == 0 or (shape_type % 10 != 1 and points == bytes(4))
