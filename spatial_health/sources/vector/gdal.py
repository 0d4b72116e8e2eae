"""The formats that GDAL reads well: GeoPackage, Shapefile, FlatGeobuf, File Geodatabase and MapInfo."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyogrio
from pyogrio.errors import CRSError, DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.sources.reading import (
    NotSpatial,
    Reading,
    chunk_rows,
    does_not_open,
    require_column,
)
from spatial_health.sources.vector import geoarrow

# GDAL picks its driver by content. Without this test, a VRT under one of these extensions would
# make it read other files, or the network.
_SIGNATURES = {
    ".gpkg": ("GeoPackage", b"SQLite format 3\0"),
    ".fgb": ("FlatGeobuf", b"fgb\x03fgb"),
    ".shp": ("Shapefile", b"\0\0\x27\x0a"),
}
_WITH_LAYERS = (".gpkg", ".gdb")
GDAL_ERRORS = (
    CRSError,
    DataSourceError,
    DataLayerError,
    OSError,
    ValueError,
    IndexError,
    pa.ArrowException,
)


@contextmanager
def quiet() -> Iterator[None]:
    # GDAL warns of faults that the report counts, and pyogrio of M values that are not judged.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read(
    reading: Reading, hidden: Path | None = None, encoding: str | None = None
) -> Iterator[Chunk]:
    """`hidden` is a companion file that GDAL is not to see. `encoding` overrides the file's own."""
    _require_signature(reading)
    _check_geodatabase_tables(reading)
    opened = False
    with quiet(), _as_gdal_sees_it(reading.path.absolute(), hidden) as path:
        try:
            for chunk in _chunks(reading, path, encoding):
                opened = True
                if chunk:
                    yield chunk
        except GDAL_ERRORS as error:
            cause = first_line(error).replace(str(path), reading.name)
            if not opened:
                cause = "it has no layer" if isinstance(error, IndexError) else cause[-160:]
                raise CouldNotCheck(f"{reading.name} does not open: {cause}") from None
            reading.damaged(f"cannot be read past row {reading.rows_read:,}: {cause}")


@contextmanager
def _as_gdal_sees_it(path: Path, hidden: Path | None) -> Iterator[Path]:
    # pyogrio reads a path as a URI: `a!b.shp` would open `b.shp`.
    if hidden is None and vsi_path(str(path)) == str(path):
        yield path
        return
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        for part in path.parent.iterdir():
            if part.name.startswith(f"{path.stem}.") and part != hidden:
                Path(folder, "data" + part.name.removeprefix(path.stem)).symlink_to(part)
        yield Path(folder, "data" + path.suffix)


def _chunks(reading: Reading, path: Path, encoding: str | None) -> Iterator[Chunk | None]:
    """None once the layer is open, then its chunks."""
    options = reading.options
    layer = None
    if path.suffix.lower() in _WITH_LAYERS:
        spatial = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
        if not spatial:
            raise NotSpatial(f"{reading.name} has no layer with geometry")
        layer = reading.layer = options.choose_layer(spatial, reading.name)
    info = pyogrio.read_info(path, layer=layer, encoding=encoding)
    if info["features"] >= 0:
        reading.rows_declared = info["features"]
    columns = []
    if options.id_column and options.id_column != info["fid_column"]:
        columns = [require_column(options.id_column, list(info["fields"]), reading.name)]

    with pyogrio.open_arrow(
        path,
        layer=layer,
        columns=None if options.attributes else columns,
        encoding=encoding,
        return_fids=True,
        use_pyarrow=True,
        batch_size=chunk_rows(_size(path), reading.rows_declared or 1000),
    ) as (meta, batches):
        name = meta["geometry_name"] or "wkb_geometry"
        if name not in batches.schema.names:
            raise ConfigError(f"{reading.name} has attributes, but no geometry")
        yield None
        column = geoarrow.GeometryColumn(name, "wkb", meta["crs"])
        for batch in batches:
            fid = batch.schema.names[0]
            unnamed_fid = None if fid == options.id_column else fid
            chunk = geoarrow.to_chunk(reading, batch, column, (columns or [fid])[0], unnamed_fid)
            chunk.wkb[~chunk.wkb.astype(bool)] = None  # FlatGeobuf's way to give a missing geometry
            yield chunk


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def _check_geodatabase_tables(reading: Reading) -> None:
    """GDAL gives a table that is cut short of its field definitions as an empty layer."""
    for table in reading.path.glob("*.gdbtable") if reading.path.is_dir() else ():
        with table.open("rb") as file:
            header = file.read(32)
        if len(header) < 32 or table.stat().st_size < int.from_bytes(header[24:], "little"):
            reading.damaged(f"has a table that is cut short, {table.name}")


def _require_signature(reading: Reading) -> None:
    if reading.path.is_dir():
        if not any(reading.path.glob("[aA]00000001.[gG][dD][bB]*")):
            raise CouldNotCheck(f"{reading.name} does not open: it is not a File Geodatabase")
        return
    if reading.path.suffix.lower() not in _SIGNATURES:
        return  # MapInfo's headers are text, and its own reader looks at them
    kind, signature = _SIGNATURES[reading.path.suffix.lower()]
    with reading.path.open("rb") as file:
        # Text formats are recognised by what comes before the first zero byte.
        if not ((start := file.read(16)).startswith(signature) and 0 in start):
            unwritten = signature.startswith(start.rstrip(b"\0"))
            raise does_not_open(reading.name, f"it is not a {kind}", cut_short=unwritten)
