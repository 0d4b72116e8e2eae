"""MapInfo TAB and MIF. GDAL reads them, and the component files are cross-checked.

GDAL alone would read `abc` as 0, and stop silently at a bad record.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path

from spatial_health.geo.chunk import Chunk
from spatial_health.geo.wkt import DECIMAL, NOT_A_GEOMETRY
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.sources import reading as limits
from spatial_health.sources.reading import NotSpatial, Reading, does_not_open
from spatial_health.sources.sidecars import sidecar
from spatial_health.sources.vector import gdal
from spatial_health.sources.vector.dbf import read_header

_HEADER_CHARACTERS = 1 << 20
_NAMES_OTHER_TABLES = re.compile(
    r"^\s*(open\s+table|create\s+view)|\\IsSeamless\W+true", re.I | re.M
)
_OBJECTS = "none point line pline region arc text rect roundrect ellipse multipoint collection"
_STYLES = "pen brush symbol smooth center font spacing justify angle label"
_NUMBER = re.compile(DECIMAL)
_POSITION = re.compile(rf"\s*{DECIMAL}\s+{DECIMAL}\s*")


def read(reading: Reading) -> Iterator[Chunk]:
    with reading.path.open(encoding="latin-1") as file:
        header = file.read(_HEADER_CHARACTERS)
    is_tab = reading.path.suffix.lower() == ".tab"
    # GDAL picks its driver by content, and would accept a VRT after the first line.
    if not re.match(r"\W*(table|version)\b", header, re.I) or re.search(r"<\w", header[:2048]):
        raise does_not_open(reading.name, "it is not a MapInfo file", cut_short=len(header) < 8)
    contents = _survey_tab(reading, header) if is_tab else _survey_mif(reading, header)
    for chunk in gdal.read(reading):
        first = reading.rows_read - len(chunk)
        wkb = chunk.wkb.copy()
        unreadable = [i - first for i in contents.unreadable if first <= i < reading.rows_read]
        wkb[unreadable] = NOT_A_GEOMETRY
        yield replace(chunk, shapes=wkb)
    reading.rows_declared = contents.rows


@dataclass
class _Contents:
    rows: int = 0
    unreadable: set[int] = field(default_factory=set)


def _part(reading: Reading, *suffixes: str) -> Path:
    if part := next(filter(None, (sidecar(reading.path, suffix) for suffix in suffixes)), None):
        return part
    raise CouldNotCheck(f"{reading.name} does not open: its {suffixes[0]} file is missing")


def _survey_tab(reading: Reading, header: str) -> _Contents:
    if _NAMES_OTHER_TABLES.search(header) or len(header) == _HEADER_CHARACTERS:
        raise ConfigError(f"{reading.name} is a view of other tables: check those")
    if re.search(r'^\s*type\s+"?raster', header, re.I | re.M):
        raise NotSpatial(f"{reading.name} only georeferences a raster, and has no vector data")
    shapes, index = _part(reading, ".map"), _part(reading, ".id")
    table = read_header(dat := _part(reading, ".dat", ".dbf"))
    if dat.stat().st_size < table.file_bytes or not table.row_bytes:
        reading.damaged("has a .dat file that is cut short")
        return _Contents()
    with dat.open("rb") as file:
        file.seek(table.header_bytes)
        deleted = sum(file.read(table.row_bytes).startswith(b"*") for _ in range(table.rows))
    # A .map file is written in whole blocks.
    if index.stat().st_size < 4 * table.rows or shapes.stat().st_size % 512:
        reading.damaged("has a .map or .id file that is cut short")
    return _Contents(table.rows - deleted)


def _survey_mif(reading: Reading, header: str) -> _Contents:
    contents = _Contents()
    parts_to_come = 0
    objects, styles = _OBJECTS.split(), _STYLES.split()
    with reading.path.open(encoding="latin-1") as file:
        lines = iter(lambda: file.readline(limits.MAX_GEOMETRY_BYTES).lower(), "")
        if not any(line.strip() == "data" for line in lines):
            raise CouldNotCheck(f"{reading.name} does not open: it has no Data section")
        for line in filterfalse(_POSITION.fullmatch, lines):
            words = re.sub(r'".*"|\(.*|\bmultiple\b|,', " ", line).split()
            if not words or words[0] in styles:
                continue
            if words[0] in objects:
                kind = words.pop(0)
                contents.rows += not parts_to_come
                parts_to_come = max(0, parts_to_come - 1)
                if kind == "collection":
                    parts_to_come = int(words[0]) if words and words[0] in ("1", "2") else 3
            if not all(map(_NUMBER.fullmatch, words)):
                contents.unreadable.add(contents.rows - 1)
    if not re.search(r"^\s*columns\s+0\b", header, re.I | re.M):
        _compare_with_mid(reading, header, contents.rows)
    return contents


def _compare_with_mid(reading: Reading, header: str, objects: int) -> None:
    delimiter = re.search(r'^\s*delimiter\s+"([^"\n])"', header, re.I | re.M)
    with _part(reading, ".mid").open(encoding="latin-1", newline="") as file:
        try:
            rows = [
                bool(row) for row in csv.reader(file, delimiter=delimiter[1] if delimiter else "\t")
            ]
        except csv.Error as error:
            reading.damaged(f"has a .mid file that cannot be read: {error}")
            return
    # A blank line is either the end of the file, or a row of one empty cell.
    if not sum(rows) <= objects <= len(rows):
        reading.damaged(f"has {objects:,} objects but {sum(rows):,} rows in its .mid file")
