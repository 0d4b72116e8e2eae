"""CSV with a WKT column or two coordinate columns.

GDAL is not used here: it drops a row that it cannot read without an error.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import marks
from spatial_health.common.arrow import null_if_empty, valid
from spatial_health.common.threads import one_ahead
from spatial_health.geo import crs as crs_tools
from spatial_health.geo import wkt
from spatial_health.geo.arrays import Floats, Indices, Objects
from spatial_health.geo.chunk import Chunk, Columns
from spatial_health.geo.quick_validity import POINT
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import reading as limits
from spatial_health.sources.attributes import Original, named_batch, originals, screened
from spatial_health.sources.reading import NotSpatial, Reading
from spatial_health.sources.text import encoding_of, open_text
from spatial_health.sources.vector.csv_layout import DELIMITERS, Layout, find_layout, stated_crs
from spatial_health.sources.vector.csv_rows import Block, CsvRows
from spatial_health.sources.vector.numbers import NumberStyle

_SAMPLE_CHARACTERS = 256 << 10
_TOTAL = re.compile(r"total|totaal|sum|somme|gesamt", re.IGNORECASE)


def read(reading: Reading) -> Iterator[Chunk]:
    options = reading.options
    reading.encoding = encoding_of(reading.path, options.encoding or options.default_encoding)
    yield from read_text(reading, reading.path, DELIMITERS)


def read_text(reading: Reading, path: Path, delimiters: str) -> Iterator[Chunk]:
    """Read the rows of `reading` from `path`, delimited by one of `delimiters`."""
    layout = layout_of(reading, path, delimiters)
    crs = _crs(reading, layout)
    reading.has_geometry = bool(layout.columns)
    style = _number_style(reading, layout, crs) if len(layout.columns) == 2 else None
    id_name = reading.id_column_among(layout.header)
    id_index = layout.header.index(id_name) if id_name else None
    sums = np.zeros(2)
    last = None
    with (
        open_text(path, reading.encoding) as file,
        closing(one_ahead(CsvRows(reading, file, layout).blocks())) as blocks,
    ):
        for block in blocks:
            cells = [block.columns[i] for i in layout.columns]
            if style:
                wkb, coordinates = _points(cells, style, block.too_wide)
                with np.errstate(all="ignore"):
                    sums += np.nansum(coordinates, axis=1)
                last = block, coordinates[:, -1]
            elif cells:
                wkb = _geometries(reading, cells[0])
                wkb[list(block.too_wide)] = wkt.NOT_A_GEOMETRY
            else:
                wkb = np.full(len(block.lines), None, dtype=object)
            if block.too_wide and not (cells or reading.damage):
                line = block.lines[block.too_wide[0]]
                reading.damaged(f"has more cells than its header in line {line:,}")
            yield Chunk(
                shapes=wkb,
                row=reading.next_rows(len(wkb), partial(_row_id, block, id_index)),
                ids=partial(_row_ids, block, id_index),
                crs=crs,
                attributes=screened(_attributes(block, layout, id_index), reading)
                if reading.options.attributes
                else None,
                originals=partial(_originals, reading, block, layout, id_index),
                other_columns={
                    layout.header[i].strip(): block.columns[i] for i in layout.columns if style
                },
                geometry_column=layout.header[layout.columns[0]].strip()
                if len(cells) == 1
                else None,
                has_geometry=reading.has_geometry,
                untyped=True,
            )
    if not reading.rows_read:
        none = [pa.array([], pa.string())] * len(layout.header)
        header = partial(_originals, reading, Block(none, none, np.arange(0)), layout, id_index)
        yield Chunk(shapes=np.zeros(0, dtype=object), crs=crs, originals=header)
    if last and reading.rows_read > 2 and _ends_with_totals(*last, sums):
        reading.damaged(f"has totals in line {last[0].lines[-1]:,}, which would load as a place")


def _ends_with_totals(block: Block, last_point: Floats, sums: Floats) -> bool:
    """Whether the last row has a label such as Total, and the sums of the other rows' x and y."""
    labelled = any(_TOTAL.search(column[-1].as_py() or "") for column in block.columns)
    return labelled and bool(last_point.any()) and np.allclose(sums / 2, last_point, rtol=1e-4)


def layout_of(reading: Reading, path: Path, delimiters: str) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_GEOMETRY_BYTES))
    with open_text(path, reading.encoding) as file:
        lines = io.StringIO(sample := file.read(_SAMPLE_CHARACTERS), newline="").readlines()
    if not lines:
        error = NotSpatial if path.suffix.lower() == ".txt" else CouldNotCheck
        raise error(f"{reading.name} does not open: it is empty")
    # Drop a truncated last line, unless the sample has too few lines to spare it.
    cut = len(sample) == _SAMPLE_CHARACTERS and len(lines) > 40
    return find_layout(reading, lines[:-1] if cut else lines, delimiters)


def _crs(reading: Reading, layout: Layout) -> Crs:
    stated = stated_crs(reading)
    return crs_tools.from_srid(4326) if stated == NO_CRS and layout.in_degrees else stated


def _number_style(reading: Reading, layout: Layout, crs: Crs) -> NumberStyle:
    if crs_tools.horizontal(crs).is_geographic if crs.definition else layout.in_degrees:
        return NumberStyle.of_degrees()
    columns = [[row[i] for row in layout.sample if i < len(row)] for i in layout.columns]
    style = NumberStyle.of(columns, comma_is_likely_decimal=layout.delimiter == ";")
    if style.undecided:
        raise ConfigError(
            f"{reading.name}: the {'comma' if ',' in style.undecided else 'point'} in "
            f"{style.undecided!r} may mark decimals or thousands; "
            "save the coordinates with a decimal point and no thousands separator"
        )
    return style


def _points(
    cells: list[pa.Array], style: NumberStyle, too_wide: Sequence[int]
) -> tuple[Any, Floats]:
    """The points as WKB, and their coordinates as a (2, n) array."""
    points = np.ones(len(cells[0]), POINT)  # 1 means both little-endian and Point
    (points["x"], has_x), (points["y"], has_y) = map(style.parse_column, cells)
    fixed = pa.Array.from_buffers(
        pa.binary(POINT.itemsize), len(points), [None, pa.py_buffer(points)]
    )
    wkb = fixed.cast(pa.large_binary())
    if (unread := ~(has_x & has_y)).any() or too_wide:
        is_blank = ~(valid(cells[0]) | valid(cells[1]))
        unread[list(too_wide)], is_blank[list(too_wide)] = True, False
        in_place = pa.array([wkt.NOT_A_GEOMETRY] * unread.sum(), wkb.type, mask=is_blank[unread])
        wkb = pc.replace_with_mask(wkb, unread, in_place)
    return wkb, np.array([points["x"], points["y"]])


def _geometries(reading: Reading, cells: pa.Array) -> Objects:
    texts = cells.to_pylist()
    most = limits.MAX_TEXT_VERTICES
    if cells.nbytes > most and any(text and text.count(",") > most for text in texts):
        raise limits.too_large(reading.name)
    return np.array(wkt.to_wkb(texts), dtype=object)


def _row_id(block: Block, id_index: int | None, row: int) -> str:
    own = None if id_index is None else block.columns[id_index][row].as_py()
    return own or f"line {block.lines[row]}"


def _row_ids(block: Block, id_index: int | None, rows: Indices) -> pa.Array:
    lines = pc.binary_join_element_wise("line", pa.array(block.lines[rows]).cast(pa.string()), " ")
    return lines if id_index is None else pc.coalesce(block.columns[id_index].take(rows), lines)


def _attributes(block: Block, layout: Layout, id_index: int | None) -> pa.RecordBatch:
    kept = [
        i
        for i, name in enumerate(layout.header)
        if name.strip() and (i not in layout.columns or i == id_index)
    ]
    return named_batch([block.columns[i] for i in kept], [layout.header[i].strip() for i in kept])


def _originals(
    reading: Reading, block: Block, layout: Layout, id_index: int | None, indices: Indices
) -> Columns:
    """The cells as written, including coordinates and unnamed columns that have values."""
    kept = [
        i
        for i, name in enumerate(layout.header)
        if ((i,) != layout.columns or i == id_index)
        and (name.strip() or block.columns[i].null_count < len(block.lines))
    ]
    names = [layout.header[i].strip() or f"{marks.SPARE_NAME}field_{i + 1}" for i in kept]
    cells = [null_if_empty(block.untrimmed[i].take(indices)) for i in kept]
    return originals(reading, [*map(Original, names, cells)])
