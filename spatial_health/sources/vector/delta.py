"""A Delta table at its latest version. Its folder also holds obsolete files, so the log is used."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError, DeltaProtocolError

from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.sources.reading import NotSpatial, Reading
from spatial_health.sources.vector import geoarrow, parquet
from spatial_health.sources.vector.geoarrow import GeometryColumn


def read(reading: Reading) -> Iterator[Chunk]:
    try:
        table = DeltaTable(reading.path)
        files = _live_files(reading, table)
        rows = QueryBuilder().register("delivery", table).execute("SELECT * FROM delivery")
        batches = pa.RecordBatchReader.from_stream(rows)
        column = _geometry_column(reading, batches.schema, files)
        id_column = reading.id_column_among(batches.schema.names)
        batches = geoarrow.or_empty(batches, batches.schema)
        yield from geoarrow.chunks(reading, batches, column, id_column)
    except (DeltaProtocolError, NotSpatial) as error:
        raise ConfigError(
            f"cannot read the Delta table {reading.name}: {first_line(error)}"
        ) from None
    except (DeltaError, OSError, pa.ArrowException) as error:
        raise CouldNotCheck(f"{reading.name} does not open: {first_line(error)}") from None


def _live_files(reading: Reading, table: DeltaTable) -> list[Path]:
    """The table's current files. The log may name any path or URL, so refuse those outside."""
    names = pa.table(table.get_add_actions())["path"].to_pylist()
    for name in map(unquote, names):
        if "://" in name or name.startswith(("/", "file:")) or ".." in name.split("/"):
            raise ConfigError(f"{reading.name} has files outside its folder, which are never read")
    return [reading.path / unquote(name) for name in names]


def _geometry_column(reading: Reading, schema: pa.Schema, files: list[Path]) -> GeometryColumn:
    """The geometry column from the files' GeoParquet metadata, which a Delta schema cannot hold."""
    columns = []
    for path in files:
        with pq.ParquetFile(path) as file:
            declared, primary = parquet.declared_columns(reading, file)
        if declared:
            columns.append(geoarrow.choose_column(reading, schema, declared, primary))
    if len({(column.name, column.declared_crs, column.epoch) for column in columns}) > 1:
        raise ConfigError(f"the files of {reading.name} declare different geometry columns or CRSs")
    return columns[0] if columns else geoarrow.choose_column(reading, schema, {})
