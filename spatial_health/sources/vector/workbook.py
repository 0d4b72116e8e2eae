"""Excel workbooks. Each sheet's cells become text, and are then read as a CSV file is."""

import csv
import pickle
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from xml.parsers import expat
from zipfile import ZipFile

import openpyxl

from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.sources.archive import opened_zip
from spatial_health.sources.reading import NotSpatial, Reading, find_name
from spatial_health.sources.vector import delimited
from spatial_health.sources.vector.csv_layout import TITLE_LINES, Layout, is_placed
from spatial_health.sources.vector.workbook_cells import cell_text
from spatial_health.sources.vector.xmlstream import safe_parser

# openpyxl keeps all of a workbook's shared strings in memory.
MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 200_000_000
_MOST_ROWS = 1 << 20  # as in Excel
_STRICT = b'"http://purl.oclc.org/ooxml/'
_STRICT_NAMESPACE = re.compile(b"=" + re.escape(_STRICT) + rb"(\w+)/")
_USUAL_NAMESPACE = rb'="http://schemas.openxmlformats.org/\1/2006/'
_ENCRYPTED_OR_XLS = b"\xd0\xcf\x11\xe0"


def read(reading: Reading) -> Iterator[Chunk]:
    options, converted = reading.options, partial(_sheets, reading)
    with converted() if options.layer else options.reusing(reading.path, converted) as sheets:
        layouts, causes = {}, []
        for name, path in sheets.items():
            try:
                if (layout := delimited.layout_of(reading, path, ",")).columns:
                    layouts[name] = layout
            except NotSpatial as cause:  # notes and look-up tables have sheets of their own
                causes.append(cause)
        # A sheet without geometry is a layer only if it is requested, or no sheet has geometry.
        named = [name for name in sheets if find_name(name, options.named_layers)]
        spatial = list(dict.fromkeys([*layouts, *named]))
        if options.may_be_table and (options.layer or not spatial):
            spatial = list(sheets)
        if not spatial:
            message = str(causes[0]) if causes else f"{reading.name} has no cells"
            raise causes[0] if len(causes) == 1 else NotSpatial(message)
        reading.unread = [name for name in sheets if name not in spatial]
        for name, (other, layout) in product(reading.unread, layouts.items()):
            if _is_misspelt(sheets[name], layout):
                raise ConfigError(
                    f"sheet {name!r} of {reading.name} has nearly the columns of {other!r}, but no "
                    f"geometry: correct its header, or pick a sheet with {options.layer_option}"
                )
        if not reading.stops_at(spatial):
            yield from delimited.read_text(reading, sheets[reading.choose_layer(spatial)], ",")


def _is_misspelt(sheet: Path, like: Layout) -> bool:
    """Whether the sheet has most of another's column names, and coordinates in the same columns."""
    with sheet.open(encoding="utf-8", newline="") as file:
        rows = [
            row for row in islice(csv.reader(file), TITLE_LINES) if len(row) == len(like.header)
        ]
    has_names = any(2 * len({*row} & {*like.header} - {""}) > len(row) for row in rows)
    return has_names and any(is_placed(like.columns, row) for row in rows)


@contextmanager
def _sheets(reading: Reading) -> Iterator[dict[str, Path]]:
    _require_readable(reading)
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # unsupported styles and extensions
                sheets = _as_csv(reading, Path(folder))
        except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
            if getattr(error, "errno", None):  # an I/O error, not a bad workbook
                raise
            cause = first_line(error)
            raise ConfigError(f"{reading.name} does not open: {cause}; save it as CSV") from None
        yield sheets


def _require_readable(reading: Reading) -> None:
    """Refuse encrypted, oversized or corrupt workbooks before openpyxl parses them."""
    with reading.path.open("rb") as file:
        if file.read(4) == _ENCRYPTED_OR_XLS:
            raise ConfigError(f"{reading.name} has a password or is an old .xls: save it as .xlsx")
    with opened_zip(reading.path, reading.name) as zipped:
        parts = [part for part in zipped.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise ConfigError(
                f"{reading.name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB, past the limit"
            )
        for part in parts:
            try:
                with zipped.open(part) as file:
                    safe_parser(reading.name).ParseFile(file)
            except (expat.ExpatError, ValueError, LookupError) as error:
                raise ConfigError(
                    f"{reading.name} is corrupt in {part.filename}: {error}"
                ) from None


def _as_csv(reading: Reading, folder: Path) -> dict[str, Path]:
    """Write each non-empty sheet, or only the one that `layer` names, as CSV. Returns paths by name."""
    sheets = {}
    with (
        _as_usual_xlsx(reading.path, folder).open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        names = [sheet.title for sheet in book.worksheets]
        chosen = find_name(reading.options.layer or "", names)
        for number, name in enumerate([chosen] if chosen else names):
            book[name].reset_dimensions()  # some programs state them wrongly
            if _write_sheet(reading, book[name].iter_rows(), path := folder / f"{number}.csv"):
                sheets[name] = path
    return sheets


def _as_usual_xlsx(path: Path, folder: Path) -> Path:
    """Convert "Strict Open XML" to the usual namespaces, or openpyxl would find no sheet."""
    with ZipFile(path) as strict:
        if "_rels/.rels" not in strict.namelist() or _STRICT not in strict.read("_rels/.rels"):
            return path
        with ZipFile(folder / "usual.xlsx", "w") as usual:
            for name in (name for name in strict.namelist() if name.endswith((".xml", ".rels"))):
                usual.writestr(name, _STRICT_NAMESPACE.sub(_USUAL_NAMESPACE, strict.read(name)))
    return folder / "usual.xlsx"


def _write_sheet(reading: Reading, rows: Iterable[Iterable[Any]], path: Path) -> bool:
    """Pad rows to equal width, so that a note beside the table makes no row ragged. False if empty."""
    width = height = 0
    with TemporaryFile() as spool:
        for number, row in enumerate(rows, 1):
            cells = [*map(cell_text, row)]
            while cells and not cells[-1]:
                cells.pop()
            pickle.dump(cells, spool)
            width = max(width, len(cells))
            height = number if cells else height
            if number > _MOST_ROWS or width * height > MAX_CELLS:
                raise ConfigError(f"{reading.name} has a sheet past the limit: save it as CSV")
        spool.seek(0)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            for cells in (pickle.load(spool) for _ in range(height)):
                writer.writerow(cells + [""] * (width - len(cells)))
    return height > 0
