"""Shapefiles. GDAL reads them, and the component files are cross-checked.

GDAL alone would return a bad record as a null geometry, and ignore a missing `.dbf`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import text
from spatial_health.sources.reading import Reading
from spatial_health.sources.sidecars import prj_crs, sidecar
from spatial_health.sources.vector import gdal
from spatial_health.sources.vector.dbf import read_header

_HEADER_BYTES = 100
_MULTIPOINT_TYPES = (8, 18, 28)
_UTF_8 = re.compile(r"utf.?8|65001", re.IGNORECASE)
_ANSI = 0x57  # a .dbf language id; GDAL reads it as Latin-1, which has no euro sign


def read(reading: Reading) -> Iterator[Chunk]:
    if (shx := sidecar(reading.path, ".shx")) is None:
        raise CouldNotCheck(f"{reading.name} does not open: its .shx file is missing")
    missing = 0
    for chunk in _chunks(reading):
        missing += chunk.arrow_wkb.null_count
        yield chunk

    records = (shx.stat().st_size - _HEADER_BYTES) // 8
    for part in (reading.path, shx):
        with part.open("rb") as file:
            declared = 2 * int.from_bytes(file.read(28)[24:])
            size = part.stat().st_size
        if size < declared:
            reading.damaged(
                f"has {size:,} of the {declared:,} bytes that its {part.suffix} declares"
            )
    _check_dbf(reading, records)
    if missing and not reading.damage and (lost := missing - _blank_records(reading.path, shx)) > 0:
        reading.damaged(f"has {lost:,} unreadable of its {records:,} records")
    # The declared count includes rows that the .dbf marks as deleted, so do not compare it.
    reading.rows_declared = None


def _chunks(reading: Reading) -> Iterator[Chunk]:
    # GDAL ignores or fails on a .prj that it cannot parse. That is a CRS fault, which `assume_srid`
    # must not hide.
    prj = prj_crs(reading.path)
    if prj != NO_CRS:
        reading.options = replace(reading.options, assumed_crs=prj)
    hidden = sidecar(reading.path, ".prj")
    if hidden and _is_for_gdal(text.decode(hidden.read_bytes(), "utf-8-sig"), prj):
        hidden = None
    settings = {"ADJUST_TYPE": "YES"}  # or a field of 19 digits would be rounded to a double
    if encoding := _encoding(reading):
        reading.encoding = None if encoding == "utf-8" else encoding
        settings["ENCODING"] = ""  # GDAL then returns the raw bytes
    return gdal.read(reading, hidden, **settings)


def _is_for_gdal(stated: str, prj: Crs) -> bool:
    """Whether GDAL should read the .prj: it identifies EPSG codes in WKT, and parses ArcInfo keywords."""
    is_wkt = bool(prj.definition and re.match(r"\s*\w+\[", stated))
    is_arcinfo = stated.lower().startswith("projection")
    return (is_wkt or is_arcinfo) and not text.UNDECODED.search(stated)


def _encoding(reading: Reading) -> str | None:
    """The encoding from the options, the .cpg or the .dbf. None leaves the code page to GDAL."""
    options, cpg, dbf = reading.options, *(sidecar(reading.path, end) for end in (".cpg", ".dbf"))
    if options.encoding:
        return options.encoding
    if cpg and (stated := cpg.read_text("latin-1").strip()):
        return "utf-8" if _UTF_8.search(stated) else None
    language = read_header(dbf).language if dbf else 0
    if language == _ANSI:
        return options.default_encoding or "cp1252"
    return None if language else options.default_encoding or "utf-8"


def _check_dbf(reading: Reading, records: int) -> None:
    if (dbf := sidecar(reading.path, ".dbf")) is None:
        reading.damaged("has no .dbf file, so its attributes are lost")
        return
    header = read_header(dbf)
    if dbf.stat().st_size < header.file_bytes:
        reading.damaged("has a .dbf file that is cut short")
    elif header.rows != records:
        reading.damaged(f"has {records:,} shapes but {header.rows:,} rows in its .dbf file")


def _blank_records(shp: Path, shx: Path) -> int:
    """The number of records that are null or empty shapes, rather than unreadable."""
    with shp.open("rb") as shapes, shx.open("rb") as index:
        index.seek(_HEADER_BYTES)
        entries = iter(lambda: index.read(8), b"")
        return sum(_is_blank(shapes, 2 * int.from_bytes(entry[:4])) for entry in entries)


def _is_blank(shapes: BinaryIO, offset: int) -> bool:
    shapes.seek(offset)
    record = shapes.read(52)
    if len(record) < 12 or not any(record[:8]):  # zeroed bytes are damage, not a null shape
        return False
    shape_type = int.from_bytes(record[8:12], "little")
    points = record[44:48] if shape_type in _MULTIPOINT_TYPES else record[48:52]
    return shape_type == 0 or (shape_type % 10 != 1 and points == bytes(4))
