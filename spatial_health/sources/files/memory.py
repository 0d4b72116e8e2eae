"""A GeoDataFrame, a GeoSeries or an Arrow stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health import crs as crs_tools
from spatial_health.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.sources import MAX_CHUNK_ROWS
from spatial_health.sources.files import geoarrow
from spatial_health.sources.files.base import Reading, require_column
from spatial_health.sources.geometry.judging import Chunk


def read(data: Any, reading: Reading) -> Iterator[Chunk]:
    if hasattr(type(data), "geom_type") and hasattr(data, "iloc"):
        return _read_geopandas(data, reading)
    if hasattr(data, "__arrow_c_stream__"):
        return _read_arrow(data, reading)
    kind = type(data).__name__
    raise ConfigError(f"cannot check a {kind}: give a path, a GeoDataFrame or an Arrow stream")


def _read_geopandas(frame: Any, reading: Reading) -> Iterator[Chunk]:
    options, columns = reading.options, [str(name) for name in getattr(frame, "columns", [])]
    try:
        if options.geometry_column:
            series = frame[require_column(options.geometry_column, columns, reading.name)]
        else:
            series = frame.geometry
        crs = crs_tools.from_definition(series.crs.to_wkt() if series.crs else None)
    except AttributeError:
        raise ConfigError(f"{reading.name} has no such geometry column, or no active one") from None
    id_column = options.choose_id_column(columns, reading.name)
    ids = np.asarray(frame[id_column] if id_column else frame.index)
    reading.rows_declared = len(series)
    for start in range(0, len(series), MAX_CHUNK_ROWS):
        part = slice(start, start + MAX_CHUNK_ROWS)
        wkb = shapely.to_wkb(np.asarray(series.values[part]))
        row = reading.next_rows(len(wkb), ids[part].__getitem__)
        yield Chunk(wkb=wkb, row=row, crs=options.or_assumed(crs))


def _read_arrow(stream: Any, reading: Reading) -> Iterator[Chunk]:
    try:
        batches = pa.RecordBatchReader.from_stream(stream)
        schema = batches.schema
        column = geoarrow.choose_column(reading, schema, geoarrow.tagged_columns(schema))
        id_column = reading.options.choose_id_column(schema.names, reading.name)
        for batch in batches:
            for start in range(0, len(batch), MAX_CHUNK_ROWS):
                part = batch.slice(start, MAX_CHUNK_ROWS)
                yield geoarrow.to_chunk(reading, part, column, id_column)
    except (OSError, pa.ArrowException) as error:
        raise CouldNotCheck(f"{reading.name} broke off: {first_line(error)}") from None
