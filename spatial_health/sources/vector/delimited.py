"""CSV with a WKT column or two coordinate columns.

GDAL is not used here: it drops a row that it cannot read without an error.
"""

import csv
import io
import struct
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import numpy as np

from spatial_health.geo import crs as crs_tools
from spatial_health.geo import wkt
from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS
from spatial_health.sources import reading as limits
from spatial_health.sources.attributes import record_batch
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector.csv_layout import Layout, find_layout
from spatial_health.sources.vector.numbers import NumberStyle
from spatial_health.sources.vector.shapefile import prj_crs

_SAMPLE_CHARACTERS = 256 << 10
_POINT = struct.Struct("<BI2d")

# A row's id, and its cells: None if the row has more of them than the header.
_Record = tuple[str, list[str] | None]


def read(reading: Reading) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_GEOMETRY_BYTES))
    # Geometry is ASCII, so accents in any encoding cannot change the result.
    with reading.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        if not (lines := _sample(file)):
            raise CouldNotCheck(f"{reading.name} does not open: it is empty")
        layout = find_layout(reading, lines)
        style = _number_style(reading, layout) if len(layout.columns) == 2 else None
        crs = _crs(reading, layout)
        roles = ("X", "Y") if style else ("GEOM",)
        names = (layout.header[i] for i in layout.columns)
        reading.open_options = {f"{r}_POSSIBLE_NAMES": n for r, n in zip(roles, names, strict=True)}
        reading.open_options["KEEP_GEOM_COLUMNS"] = "NO"
        file.seek(0)
        records: list[_Record] = []
        size = 0
        for record in _records(reading, file, layout):
            records.append(record)
            size += sum(map(len, record[1] or ()))
            if size > CHUNK_BYTES or len(records) >= MAX_CHUNK_ROWS:
                yield _chunk(reading, records, layout, style, crs)
                records, size = [], 0
        if records:
            yield _chunk(reading, records, layout, style, crs)


def _sample(file: TextIO) -> list[str]:
    """The first lines. One that is cut short is kept only if there is little else to go by."""
    lines = io.StringIO(file.read(_SAMPLE_CHARACTERS), newline="").readlines()
    return lines[:-1] if len(lines) > 40 else lines


def _crs(reading: Reading, layout: Layout) -> Crs:
    if (declared := reading.options.or_assumed(prj_crs(reading.path))) != NO_CRS:
        return declared
    implied = crs_tools.from_srid(4326) if layout.in_degrees else NO_CRS
    return reading.options.expected_crs or implied


def _number_style(reading: Reading, layout: Layout) -> NumberStyle:
    style = NumberStyle.of(row[i] for row in layout.sample for i in layout.columns if i < len(row))
    if style.undecided and layout.delimiter != ";" and not layout.in_degrees:
        raise ConfigError(
            f"{reading.name}: the comma in {style.undecided!r} may mark decimals or thousands; "
            "save the coordinates with a decimal point and no thousands separator"
        )
    return style


def _records(reading: Reading, file: TextIO, layout: Layout) -> Iterator[_Record]:
    last_line, exhausted = "", False

    def lines() -> Iterator[str]:
        nonlocal last_line, exhausted
        while line := file.readline(limits.MAX_GEOMETRY_BYTES):
            if len(line) == limits.MAX_GEOMETRY_BYTES:
                raise limits.too_large(reading.name)
            yield (last_line := line)
        exhausted = True

    rows = csv.reader(lines(), delimiter=layout.delimiter, skipinitialspace=True)
    id_name = reading.options.choose_id_column(layout.header, reading.name)
    id_index = layout.header.index(id_name) if id_name else None
    width = len(layout.header)
    named = max(i for i, name in enumerate(layout.header) if name.strip()) + 1
    cells = line = 0
    try:
        for row in islice(rows, layout.header_row + 1, None):
            # A record that only the end of the file closed has swallowed every line after it.
            if exhausted:
                reading.damaged(f"has a quote that never closes, after line {line:,}")
            cells, line = len(row), rows.line_num
            if not "".join(row).strip():
                # Where there is nothing but geometry, a row of empty cells is a missing one.
                if not (cells == width and named == len(layout.columns) and last_line.strip()):
                    continue
            elif cells == 1 < width and row[0].startswith("#"):
                continue
            shifted = cells > width and any(cell.strip() for cell in row[width:])
            row += [""] * (width - cells)
            identifier = (id_index is not None and row[id_index].strip()) or f"line {line}"
            yield identifier, None if shifted else row
    except csv.Error as error:
        reading.damaged(f"cannot be read past line {line:,}: {error}")
    if 0 < cells < named and last_line.strip() and not last_line.endswith(("\n", "\r")):
        reading.damaged(f"ends in the middle of line {line:,}")


def _point(cells: list[str], style: NumberStyle) -> bytes | None:
    x, y = style.parse(cells[0]), style.parse(cells[1])
    if x is not None and y is not None:
        return _POINT.pack(1, 1, x, y)
    return wkt.NOT_A_GEOMETRY if "".join(cells).strip() else None


def _chunk(
    reading: Reading, records: list[_Record], layout: Layout, style: NumberStyle | None, crs: Crs
) -> Chunk:
    rows = [cells for _, cells in records]
    if style:
        x, y = layout.columns
        values = [_point([cells[x], cells[y]], style) if cells else None for cells in rows]
    else:
        values = wkt.to_wkb([cells[layout.columns[0]] if cells else None for cells in rows])
    wkb = np.array(values, dtype=object)
    wkb[[cells is None for cells in rows]] = wkt.NOT_A_GEOMETRY
    attributes = None
    if reading.options.attributes:
        attributes = record_batch(
            (name.strip(), [(cells and cells[i].strip()) or None for cells in rows])
            for i, name in enumerate(layout.header)
            if name.strip() and i not in layout.columns
        )
    row = reading.next_rows(len(records), lambda i: records[i][0])
    return Chunk(wkb=wkb, row=row, crs=crs, attributes=attributes)
