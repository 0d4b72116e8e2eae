"""Excel workbooks. GDAL gives each sheet's cells, which are then read as a CSV file is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from xml.parsers import expat

import pyarrow.csv
import pyogrio

from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.sources.archive import opened_zip
from spatial_health.sources.reading import NotSpatial, Reading, find_name
from spatial_health.sources.vector import delimited, gdal
from spatial_health.sources.vector.xmlstream import safe_parser

# GDAL keeps a whole sheet in memory.
MAX_UNPACKED_BYTES = 1 << 30
_SETTINGS_LOCK = Lock()  # GDAL's settings are the whole process's
_ENCRYPTED_OR_XLS = b"\xd0\xcf\x11\xe0"


def read(reading: Reading) -> Iterator[Chunk]:
    _require_whole(reading)
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        try:
            with gdal.quiet(), _cells_as_text():
                sheets = _as_csv(reading, Path(folder))
        except gdal.GDAL_ERRORS as error:
            cause = first_line(error).replace(f"{folder}/", "")
            raise ConfigError(f"{reading.name} does not open: {cause}; save it as CSV") from None
        spatial, causes = [], []
        for name, path in sheets.items():
            try:
                delimited.layout_of(reading, path, ",")
                spatial.append(name)
            except NotSpatial as cause:  # notes and look-up tables have sheets of their own
                causes.append(cause)
        if not spatial:
            raise causes[0] if causes else NotSpatial(f"{reading.name} has no cells")
        yield from delimited.read_text(reading, sheets[reading.choose_layer(spatial)], ",")


def _require_whole(reading: Reading) -> None:
    """GDAL gives the rows that come before a fault in a sheet as if they were all."""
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


@contextmanager
def _cells_as_text() -> Iterator[None]:
    """As open options, these would apply only to a workbook's first sheet."""
    settings = {"OGR_XLSX_HEADERS": "DISABLE", "OGR_XLSX_FIELD_TYPES": "STRING"}
    with _SETTINGS_LOCK:
        before = {name: pyogrio.get_gdal_config_option(name) for name in settings}
        pyogrio.set_gdal_config_options(settings)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(before)


def _as_csv(reading: Reading, folder: Path) -> dict[str, Path]:
    """By name, each sheet that has cells, or only the one that `layer` names."""
    # Under a plain name, and with its driver named, so that GDAL makes nothing else of it.
    (link := folder / "workbook.xlsx").symlink_to(reading.path.absolute())
    source, sheets = f"XLSX:{link}", {}
    names = [name for name, _ in pyogrio.list_layers(source)]
    chosen = find_name(reading.options.layer or "", names)
    for number, name in enumerate([chosen] if chosen else names):
        _, table = pyogrio.read_arrow(source, layer=name)
        if table.num_rows and table.num_columns:
            sheets[name] = folder / f"{number}.csv"
            options = pyarrow.csv.WriteOptions(include_header=False)
            pyarrow.csv.write_csv(table, sheets[name], options)
    return sheets
