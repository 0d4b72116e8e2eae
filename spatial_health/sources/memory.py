"""A GeoDataFrame, a GeoSeries or an Arrow stream."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.arrays import Indices
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.base import Request
from spatial_health.measures.condition import Condition
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.model.profile import Profile, Stored
from spatial_health.sources import MAX_CHUNK_ROWS, Progress
from spatial_health.sources.attributes import exact_batch, named_batch, record_batch
from spatial_health.sources.local import LocalSource, measure_stream
from spatial_health.sources.reading import Reading, ReadOptions, require_column
from spatial_health.sources.vector import geoarrow


@dataclass
class MemorySource(LocalSource):
    data: Any
    options: ReadOptions
    progress: Progress
    read_again: bool = False
    """Whether the run reads the rows twice. The first read then copies them, as the data may change."""
    _kept: Any = None

    engine, storage = "shapely", None
    crs_of = staticmethod(crs_tools.from_srid)

    @property
    def label(self) -> str:
        return type(self.data).__name__

    @property
    def stored(self) -> Stored:
        return Stored(format=self.label)

    @property
    def identity(self) -> str:
        return self.label

    @property
    def repeatable(self) -> bool:
        return self.read_again or not self._is_stream

    @property
    def _is_stream(self) -> bool:
        return hasattr(type(self.data), "read_next_batch")

    def measure(self, request: Request) -> Profile:
        return measure_stream(self.chunks(attributes=request.reads_attributes), request)

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> Generator[Chunk, None, None]:
        if hasattr(type(self.data), "geom_type") and hasattr(self.data, "iloc"):
            read = _read_geopandas
        elif hasattr(self.data, "__arrow_c_stream__"):
            read = _read_arrow
        else:
            raise ConfigError(
                f"cannot check a {self.label}: give a path, a GeoDataFrame or an Arrow stream"
            )
        reading = Reading(Path(), f"the {self.label}", replace(self.options, attributes=attributes))
        if self.read_again and self._kept is None:
            with _breaking_off(reading):
                self._kept = self.data.copy() if read is _read_geopandas else _whole(self.data)
        for chunk in read(self.data if self._kept is None else self._kept, reading):
            yield chunk
            self.progress(reading.name, reading.rows_read, reading.rows_declared)


def _whole(stream: Any) -> pa.Table:
    return pa.RecordBatchReader.from_stream(stream).read_all()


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
        attributes, originals = None, None
        if options.attributes:
            some = frame.iloc[part]
            others = [(str(n), v) for n, v in (some.items() if columns else ()) if n != series.name]
            attributes = record_batch(others)
            levels = [name for name in some.index.names if name and str(name) not in columns]
            index = [(str(n), some.index.get_level_values(n).to_series()) for n in levels]
            originals = partial(_originals, reading, [*index, *others])
        yield Chunk(
            shapes=wkb,
            row=row,
            crs=options.or_assumed(crs),
            attributes=attributes,
            originals=originals,
            geometry_column=series.name,
        )


def _originals(
    reading: Reading, columns: list[tuple[str, Any]], indices: Indices
) -> pa.RecordBatch:
    fields, arrays = [], []
    for name, values in columns:
        values = values.iloc[indices]
        if values.dtype == object:
            objects = values.where(values.notna(), None).tolist()
            batch = exact_batch([(name, objects)], reading)
        elif values.dtype.name == "geometry":
            crs, shapes = values.values.crs, shapely.to_wkb(np.asarray(values), flavor="iso")
            column = geoarrow.GeometryColumn(name, "wkb", crs and crs.to_wkt())
            field = pa.field(name, pa.binary(), metadata=column.mark)
            batch = pa.record_batch([pa.array(shapes, pa.binary())], pa.schema([field]))
        else:
            batch = record_batch([(name, values)])
        fields.append(batch.schema.field(0))
        arrays.append(batch.column(0))
    names = named_batch(arrays, [field.name for field in fields]).schema.names
    return pa.record_batch(arrays, pa.schema(map(pa.Field.with_name, fields, names)))


def _read_arrow(stream: Any, reading: Reading, /) -> Iterator[Chunk]:
    with _breaking_off(reading):
        batches = pa.RecordBatchReader.from_stream(stream)
        schema = batches.schema
        column = geoarrow.choose_column(reading, schema, geoarrow.tagged_columns(schema))
        id_column = reading.options.choose_id_column(schema.names, reading.name)
        for batch in batches:
            for start in range(0, len(batch), MAX_CHUNK_ROWS):
                part = batch.slice(start, MAX_CHUNK_ROWS)
                yield geoarrow.to_chunk(reading, part, column, id_column)


@contextmanager
def _breaking_off(reading: Reading) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise CouldNotCheck(f"{reading.name} stopped before its end: {first_line(error)}") from None
