"""The formats that GDAL reads well: GeoPackage, Shapefile, FlatGeobuf, File Geodatabase and MapInfo."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyogrio
from pyogrio.errors import CRSError, DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from spatial_health.common import marks
from spatial_health.common.names import unused_name
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk, Columns
from spatial_health.measures.columns import filled
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.sources import text
from spatial_health.sources.attributes import Original, decoded, originals
from spatial_health.sources.formats import is_housekeeping
from spatial_health.sources.reading import (
    NotSpatial,
    Reading,
    chunk_rows,
    does_not_open,
    find_name,
)
from spatial_health.sources.vector import geoarrow

# GDAL picks its driver by content. Without a signature check, a VRT with one of these extensions
# could make it read other files or the network.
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


class _Catalog(NamedTuple):
    """What is known of each layer of a file. With many layers, every opening of it is slow."""

    types: dict[str, str]
    epochs: dict[str | None, float]
    infos: dict[str | None, Any]


@contextmanager
def quiet() -> Iterator[None]:
    # GDAL warns of faults that the report counts, and pyogrio of M values that are not judged.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read(reading: Reading, hidden: Path | None = None, **open_options: str) -> Iterator[Chunk]:
    """`hidden` is a sidecar to hide from GDAL."""
    _require_signature(reading)
    _check_geodatabase_tables(reading)
    opened = False
    with quiet(), _safe_path(reading.path.absolute(), hidden) as path:
        try:
            for chunk in _chunks(reading, path, open_options):
                opened = True
                if chunk is not None:
                    yield chunk
        except GDAL_ERRORS as error:
            cause = first_line(error).replace(str(path), reading.name)
            if not opened:
                cause = "it has no layer" if isinstance(error, IndexError) else cause[-160:]
                raise CouldNotCheck(f"{reading.name} does not open: {cause}") from None
            reading.damaged(f"cannot be read past row {reading.rows_read:,}: {cause}")


@contextmanager
def _safe_path(path: Path, hidden: Path | None) -> Iterator[Path]:
    # pyogrio reads a path as a URI: `a!b.shp` would open `b.shp`.
    if hidden is None and vsi_path(str(path)) == str(path):
        yield path
        return
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        for part in path.parent.iterdir():
            if part.name.startswith(f"{path.stem}.") and part != hidden:
                Path(folder, "data" + part.name.removeprefix(path.stem)).symlink_to(part)
        yield Path(folder, "data" + path.suffix)


def _choose_layer(reading: Reading, path: Path, catalog: _Catalog) -> str | None:
    """None if only the list of layers was asked for."""
    options = reading.options
    lost = _lost_tables(path) if path.is_dir() else {}
    types = catalog.types | dict.fromkeys(lost, "Unknown")
    names = [name for name in types if name == options.layer or not is_housekeeping(name)]
    spatial = [name for name in names if types[name]]
    tables = [name for name in names if not types[name]]
    if not (spatial or (tables and (options.layer or options.lists_layers))):
        raise NotSpatial(f"{reading.name} has no layer with geometry")
    if reading.stops_at(spatial, tables):
        return None
    layer = reading.layer = options.choose_layer(spatial, reading.name, tables)
    reading.has_geometry = layer in spatial
    if layer in lost:
        compressed = lost[layer]
        cause = "compressed: uncompress it in ArcGIS" if compressed else "missing"
        name = f"layer {layer!r} of {reading.name}"
        raise does_not_open(name, f"its table is {cause}", cut_short=not compressed)
    return layer


def _chunks(reading: Reading, path: Path, open_options: dict[str, str]) -> Iterator[Chunk | None]:
    """Yield None once the layer is open, then its chunks."""
    options = reading.options
    layer, catalog = None, _Catalog({}, {}, {})
    if path.suffix.lower() in _WITH_LAYERS:
        catalog = reading.first_pass(
            lambda _: _Catalog(dict(pyogrio.list_layers(path)), _epochs(path), {})
        )
        if (layer := _choose_layer(reading, path, catalog)) is None:
            return
    if layer not in catalog.infos:
        catalog.infos[layer] = pyogrio.read_info(path, layer=layer, **open_options)
    info = catalog.infos[layer]
    if path.is_dir() and not (info["fid_column"] or len(info["fields"]) or reading.damage):
        # GDAL returns a corrupt table as an empty layer. A real one has at least an id column.
        reading.damaged(f"has a table that does not open, that of layer {layer!r}")
    if info["features"] >= 0:
        reading.rows_declared = info["features"]

    # pyogrio decodes names as Latin-1 unless GDAL recoded them, so encoding restores the bytes.
    def names_of(fields: Iterable[str]) -> list[str]:
        return [text.decode(name.encode(info["encoding"]), reading.encoding) for name in fields]

    names = names_of(info["fields"])
    id_column = None
    fid_name = info["fid_column"]
    if options.id_column and find_name(options.id_column, [fid_name, *names]) != fid_name:
        id_column = reading.id_column_among(names)

    columns = None
    if not options.attributes:
        columns = [info["fields"][names.index(id_column)]] if id_column else []

    with pyogrio.open_arrow(
        path,
        layer=layer,
        return_fids=True,
        datetime_as_string=True,  # keeps each value's own time zone
        use_pyarrow=True,
        # Doubling the size halves the rows per batch, because GDAL buffers several batches.
        batch_size=chunk_rows(2 * _size(path), reading.rows_declared or 1000),
        columns=columns,
        **open_options,
    ) as (meta, batches):
        names = names_of(meta["fields"] if columns is None else columns)
        if reading.has_geometry and len(batches.schema) < len(names) + 2 and info["features"]:
            raise ConfigError(f"{reading.name} has attributes, but no geometry")
        yield None
        stores_ids = layer is not None
        # GDAL's default names for the FID and geometry must not shadow a real column.
        fid = unused_name(info["fid_column"] or "OGC_FID", names)
        column = geoarrow.GeometryColumn(
            unused_name(meta["geometry_name"] or "wkb_geometry", names),
            "wkb",
            meta["crs"],
            epoch=catalog.epochs.get(layer) if options.attributes else None,
        )
        for batch in geoarrow.or_empty(batches, batches.schema):
            batch = batch.rename_columns([fid, *names, column.name][: batch.num_columns])
            chunk = geoarrow.to_chunk(
                reading,
                _with_timestamps(batch, in_utc=path.suffix.lower() == ".gpkg"),
                column,
                id_column or fid,
                None if fid == options.id_column else fid,
            )
            if not (present := filled(chunk.arrow_wkb)).all():  # FlatGeobuf has b"" for a null
                chunk = replace(chunk, shapes=np.where(present, chunk.wkb, np.array(None)))
            kept = batch.select(range(not stores_ids, len(names) + 1))
            yield replace(chunk, originals=partial(_originals, reading, kept, stores_ids))


def _epochs(path: Path) -> dict[str | None, float]:
    """The coordinate epochs of a GeoPackage's layers, which pyogrio does not give."""
    if path.suffix.lower() != ".gpkg":
        return {}
    query = """
        SELECT table_name, epoch FROM gpkg_spatial_ref_sys JOIN gpkg_geometry_columns USING (srs_id)
        WHERE typeof(epoch) = 'real'
    """
    with (
        suppress(sqlite3.Error),  # usually no such column
        closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as file,
    ):
        return dict(file.execute(query))
    return {}


def _with_timestamps(batch: pa.RecordBatch, *, in_utc: bool) -> pa.RecordBatch:
    """Parse datetime columns to UTC timestamps. A column with an invalid date stays text."""
    for index, field in enumerate(batch.schema):
        if marks.TIME.items() <= (field.metadata or {}).items():
            from spatial_health.common import times  # lazy: Arrow's kernels load slowly

            with suppress(pa.ArrowInvalid):
                stamps = times.in_utc(batch.column(index))
                stamps = stamps if in_utc else stamps.cast(pa.timestamp("ms"))
                batch = batch.set_column(index, field.name, stamps)
    return batch


def _originals(reading: Reading, batch: pa.RecordBatch, has_fid: bool, indices: Indices) -> Columns:
    """The columns of `batch`, with GDAL's metadata. If `has_fid`, the first is the FID."""
    found = [
        Original(field.name, decoded(values.take(indices), reading), field.metadata or {})
        for field, values in zip(batch.schema, batch.columns, strict=True)
    ]
    if has_fid:
        found[0] = found[0]._replace(marks={**found[0].marks, **marks.ROW_ID})
    return originals(reading, found)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def _lost_tables(geodatabase: Path) -> dict[str, bool]:
    """Catalog tables whose file is missing, which GDAL omits, and whether each is compressed."""
    _, catalog = pyogrio.read_arrow(geodatabase, layer="GDB_SystemCatalog", return_fids=True)
    present = {file.name.lower() for file in geodatabase.iterdir()}
    return {
        name: f"{file}.cdf" in present
        for number, name in zip(catalog[0].to_pylist(), catalog["Name"].to_pylist(), strict=True)
        if name and (file := f"a{number:08x}.gdbtable") not in present
    }


def _check_geodatabase_tables(reading: Reading) -> None:
    """Report truncated tables, which GDAL would return as empty layers."""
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
        return  # MapInfo headers are text, checked by its own reader
    kind, signature = _SIGNATURES[reading.path.suffix.lower()]
    with reading.path.open("rb") as file:
        # Require a NUL too: GDAL detects text formats from the bytes before the first one.
        if not ((start := file.read(16)).startswith(signature) and 0 in start):
            unwritten = signature.startswith(start.rstrip(b"\0"))
            raise does_not_open(reading.name, f"it is not a {kind}", cut_short=unwritten)
