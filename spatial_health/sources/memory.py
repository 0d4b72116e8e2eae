"""A GeoDataFrame, a GeoSeries or an Arrow stream."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.base import Request
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.model.profile import Profile
from spatial_health.sources import MAX_CHUNK_ROWS, Progress
from spatial_health.sources.attributes import record_batch
from spatial_health.sources.local import measure_stream
from spatial_health.sources.reading import Reading, ReadOptions, require_column
from spatial_health.sources.vector import geoarrow


@dataclass
class MemorySource:
    data: Any
    options: ReadOptions
    progress: Progress

    engine, storage = "shapely", None
    crs_of = staticmethod(crs_tools.from_srid)

    @property
    def label(self) -> str:
        return type(self.data).__name__

    @property
    def identity(self) -> str:
        return self.label

    @property
    def repeatable(self) -> bool:
        return not hasattr(type(self.data), "read_next_batch")  # a stream is spent once it is read

    def measure(self, request: Request) -> Profile:
        return measure_stream(self.chunks(attributes=request.reads_attributes), request)

    def chunks(self, *, attributes: bool = False, share: float = 1) -> Generator[Chunk, None, None]:
        if hasattr(type(self.data), "geom_type") and hasattr(self.data, "iloc"):
            read = _read_geopandas
        elif hasattr(self.data, "__arrow_c_stream__"):
            read = _read_arrow
        else:
            raise ConfigError(
                f"cannot check a {self.label}: give a path, a GeoDataFrame or an Arrow stream"
            )
        reading = Reading(Path(), f"the {self.label}", replace(self.options, attributes=attributes))
        for chunk in read(self.data, reading):
            yield chunk
            self.progress(reading.name, reading.rows_read, reading.rows_declared)


def _read_geopandas(frame: Any, reading: Reading, /) -> Iterator[Chunk]:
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
        attributes = None
        if options.attributes:
            others = frame.iloc[part].items() if columns else ()
            attributes = record_batch((str(n), values) for n, values in others if n != series.name)
        yield Chunk(wkb=wkb, row=row, crs=options.or_assumed(crs), attributes=attributes)


def _read_arrow(stream: Any, reading: Reading, /) -> Iterator[Chunk]:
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
