"""Finds a CSV file's delimiter, its header line and the columns that have the geometry."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from spatial_health.geo.crs import horizontal
from spatial_health.geo.wkt import looks_like_geometry
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources.formats import document_words
from spatial_health.sources.reading import NotSpatial, Reading, find_name
from spatial_health.sources.sidecars import prj_crs
from spatial_health.sources.text import UNDECODED

DELIMITERS = "\t;,|"
TITLE_LINES = 30
_LONGEST_NAME = 200
_NUMBER = re.compile(r"\W?\d[\d\W]*")
_DECIMAL = re.compile(r"-?\d+\.\d+")
_COORDINATE = re.compile(r"[-+]?\d[\d.,]*")
_GEOMETRY_NAMES = {
    "wkt",
    "ewkt",
    "wkb",
    "geometry",
    "geom",
    "the geom",
    "wkb geometry",
    "geography",
}
_DEGREES = {
    "longitude": "latitude",
    "lon": "lat",
    "long": "lat",
    "lng": "lat",
    "decimallongitude": "decimallatitude",
}
_PLANAR = {"x": "y", "easting": "northing", "eastings": "northings", "xcoord": "ycoord"}


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_row: int
    """How many records come before the header."""
    header: list[str]
    columns: tuple[int, ...]
    """One column of WKT, or x and y. A plain table has none."""
    sample: list[list[str]]
    """The first records after the header."""

    @property
    def in_degrees(self) -> bool:
        """Whether the columns are named like longitude and latitude."""
        return self.columns in _pairs(self.header, _DEGREES)


def find_layout(reading: Reading, lines: list[str], delimiters: str) -> Layout:
    """Detect the layout from `lines`, the first lines of the file."""
    candidates = [own for mark in delimiters if (own := _with_geometry(reading, lines, mark))]
    if not candidates:
        first = next((line.strip() for line in lines if line.strip()), "")
        if _may_be_lost_data(reading, first):
            raise ConfigError(_explain(reading, first))
        table = _table(lines, delimiters)
        if table and _may_be_table(reading):
            return table
        columns = table.header if table and is_look_up(table.header, table.sample) else ()
        raise NotSpatial(_explain(reading, first), columns)
    layouts = max(candidates, key=lambda own: len(own[0].header))
    if len(layouts) > 1:
        names = (" and ".join(repr(own.header[i]) for i in own.columns) for own in layouts)
        raise ConfigError(
            f"{reading.name} has several geometries ({'; '.join(names)}): "
            "pick one with geometry_column, or x_column and y_column"
        )
    return layouts[0]


def _with_geometry(reading: Reading, lines: list[str], delimiter: str) -> list[Layout]:
    """The equally good layouts under the first record that names geometry columns."""
    records = _records(lines, delimiter)
    for number, header in enumerate(records[:TITLE_LINES]):
        if any(map(_is_geometry, header)):
            break
        sample = records[number + 1 :]
        if options := _geometry_columns(reading, header, sample):
            # Prose may mention column names, but has no values under them.
            if reading.path.suffix.lower() == ".txt" and not _has_numbers(options[0], sample):
                break
            above = takewhile(any, reversed(records[:number]))  # a blank line ends a title
            if any(len(row) == len(header) and is_placed(options[0], row) for row in above):
                raise ConfigError(f"{reading.name} has rows of data above its header")
            return [Layout(delimiter, number, header, columns, sample) for columns in options]
    return []


def _records(lines: list[str], delimiter: str) -> list[list[str]]:
    records: list[list[str]] = []
    with suppress(csv.Error):
        records.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return records


def _may_be_table(reading: Reading) -> bool:
    options = reading.options
    return options.may_be_table and not (options.x_column or options.geometry_column)


def _table(lines: list[str], delimiters: str) -> Layout | None:
    """A plain table's layout, by the delimiter that gives most rows one width. Skips titles."""
    found = []
    for delimiter in delimiters:
        records = _records(lines, delimiter)
        named = [sum(bool(cell.strip()) for cell in record) for record in records[:TITLE_LINES]]
        if any(named):
            widths = Counter(len(record) for record in records if record)
            width, rows = max(widths.items(), key=lambda item: (item[1], item[0]))
            number = next(n for n, cells in enumerate(named) if 2 * cells > max(named))
            layout = Layout(delimiter, number, records[number], (), records[number + 1 :])
            found.append(((width > 1, rows, width), layout))
    return max(found, key=lambda each: each[0])[1] if found else None


def _geometry_columns(
    reading: Reading, header: list[str], sample: list[list[str]]
) -> list[tuple[int, ...]]:
    """The equally good candidates for the geometry columns, assuming `header` is the header."""
    options = reading.options
    named = [options.x_column, options.y_column] if options.x_column else [options.geometry_column]
    if named[0]:
        found = [find_name(str(name), header) for name in named]
        return [] if None in found else [tuple(header.index(str(name)) for name in found)]

    # A title has fewer cells than the rows below it, or blank ones where they have geometry.
    rows = [row for row in sample[:TITLE_LINES] if any(row)]
    has_text = bool(rows) and len(rows[0]) == len(header) and any(map(_is_geometry, rows[0]))
    by_content = [
        i for i in range(len(header)) if any(i < len(row) and _is_geometry(row[i]) for row in rows)
    ]
    by_name = [i for i, cell in enumerate(header) if " ".join(_words(cell)) in _GEOMETRY_NAMES]
    degrees, planar = _pairs(header, _DEGREES), _pairs(header, _PLANAR)
    pairs = planar if planar and degrees and _is_projected(reading) else (degrees or planar)
    confirmed = [i for i in by_name if i in by_content] or (by_content if has_text else [])
    return [(i,) for i in confirmed] or pairs or [(i,) for i in by_name]


def stated_crs(reading: Reading) -> Crs:
    """The CRS from the first of: a `.prj` file, `assume_srid`, `srid`."""
    declared = reading.options.or_assumed(prj_crs(reading.path))
    return declared if declared != NO_CRS else reading.options.expected_crs or NO_CRS


def _is_projected(reading: Reading) -> bool:
    return bool((crs := stated_crs(reading)).definition) and horizontal(crs).is_projected


def _has_numbers(columns: tuple[int, ...], sample: list[list[str]]) -> bool:
    cells = (row[i].strip() for row in sample for i in columns if i < len(row))
    return any(_is_geometry(cell) or _NUMBER.fullmatch(cell) for cell in cells)


def is_placed(columns: tuple[int, ...], row: list[str]) -> bool:
    """Whether the row is no comment, and has a geometry, or numbers for x and y, in `columns`."""
    fits = _COORDINATE.fullmatch if columns[1:] else _is_geometry
    return not row[0].startswith("# ") and all(fits(row[i].strip()) for i in columns)


def _is_geometry(cell: str) -> bool:
    return looks_like_geometry(cell.strip())


def _words(cell: str) -> tuple[str, ...]:
    plain = re.sub(r"[(\[].*?[)\]]", " ", unicodedata.normalize("NFKC", cell[:_LONGEST_NAME]))
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold()))


def _pairs(header: list[str], y_for_x: dict[str, str]) -> list[tuple[int, ...]]:
    """Columns whose names differ in a word, like `site_lon` and `site_lat`. Plain names win."""
    names = [_words(cell) for cell in header]
    places: dict[tuple[str, ...], list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault(name, []).append(index)
    y_names = (tuple(y_for_x.get(word, word) for word in name) for name in names)
    pairs: list[tuple[int, ...]] = [
        (x, y)
        for x, y_name in enumerate(y_names)
        if y_name != names[x]
        for y in places.get(y_name, [])[:2]
    ]
    return [pair for pair in pairs if len(names[pair[0]]) == 1] or pairs


def _is_data(cells: Iterable[str]) -> bool:
    """Whether the cells have a geometry or two decimal numbers, as a row with a location does."""
    cells = [cell.strip() for cell in cells]
    decimals = (word for cell in cells for word in cell.split() if _DECIMAL.fullmatch(word))
    return len([*decimals]) > 1 or any(map(_is_geometry, cells))


def is_look_up(header: Sequence[str], sample: Iterable[Sequence[str]]) -> bool:
    """Whether it has several full rows and no locations. An error message has one row at most."""
    rows = [row for row in sample if any(row)]
    is_regular = all(len(row) == len(header) > 1 for row in rows)
    return len(rows) > 1 and is_regular and not any(map(_is_data, rows))


def _may_be_lost_data(reading: Reading, first: str) -> bool:
    """Whether a file with no usable header may be broken data, rather than a table or prose."""
    is_markup = first.startswith(("<", "{")) and reading.path.suffix.lower() != ".txt"
    is_broken = _is_data(re.split(r'[\t,;|"]', first)) or is_markup or "\0" in first
    return is_broken and not document_words(reading.path)


def _explain(reading: Reading, first: str) -> str:
    """Errors reach the ledger and the notifications, so never quote `first`: it may be a row."""
    if "\0" in first:
        return f"{reading.name} is not text: save it as CSV, or set encoding"
    if UNDECODED.search(first):
        return f"no geometry column was found, and {reading.needs_encoding(None, first)}"
    options = reading.options
    if wanted := [*filter(None, (options.x_column, options.y_column, options.geometry_column))]:
        names = " and ".join(map(repr, wanted))
        return f"{reading.name} has no header with {names}"
    return (
        f"{reading.name} has no header with a WKT column or coordinate columns: "
        "name them with geometry_column, or x_column and y_column"
    )
