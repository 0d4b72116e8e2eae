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
from spatial_health.geo.chunk import Chunk, Columns
from spatial_health.measures.condition import Condition
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.model.profile import Stored
from spatial_health.sources import MAX_CHUNK_ROWS, Progress
from spatial_health.sources.attributes import Original, exact, normalized, originals, record_batch
from spatial_health.sources.local import LocalSource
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

    @property
    def label(self) -> str:
        return type(self.data).__name__

    @property
    def stored(self) -> Stored:
        return Stored(format=self.label)

    @property
    def repeatable(self) -> bool:
        is_stream = hasattr(type(self.data), "read_next_batch")
        return self.read_again or not is_stream

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> Generator[Chunk, None, None]:
        yield from filter(len, self._chunks(attributes))

    def without_rows(self) -> list[Chunk]:
        return [*self._chunks(attributes=True)]

    def _chunks(self, attributes: bool) -> Iterator[Chunk]:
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
    options = reading.options
    columns = [str(name) for name in getattr(frame, "columns", [])]
    try:
        if options.geometry_column:
            series = frame[require_column(options.geometry_column, columns, reading.name)]
        else:
            series = frame.geometry
        crs = crs_tools.from_definition(series.crs.to_wkt() if series.crs else None)
    except AttributeError:
        raise ConfigError(f"{reading.name} has no such geometry column, or no active one") from None
    id_column = reading.id_column_among(columns)
    ids = np.asarray(frame[id_column] if id_column else frame.index)
    reading.rows_declared = len(series)
    for start in range(0, len(series) or 1, MAX_CHUNK_ROWS):
        part = slice(start, start + MAX_CHUNK_ROWS)
        wkb = shapely.to_wkb(np.asarray(series.values[part]))
        row = reading.next_rows(len(wkb), ids[part].__getitem__)
        attributes = exact_values = None
        if options.attributes:
            some = frame.iloc[part]
            others = [(str(n), v) for n, v in (some.items() if columns else ()) if n != series.name]
            attributes = record_batch(others)
            levels = [name for name in some.index.names if name and str(name) not in columns]
            index = [(str(n), some.index.get_level_values(n).to_series()) for n in levels]
            exact_values = partial(_originals, reading, [*index, *others])
        yield Chunk(
            shapes=wkb,
            row=row,
            crs=options.or_assumed(crs),
            attributes=attributes,
            originals=exact_values,
            geometry_column=series.name,
        )


def _originals(reading: Reading, columns: list[tuple[str, Any]], indices: Indices) -> Columns:
    def original(name: str, values: Any) -> Original:
        if values.dtype == object:
            return exact(reading, name, values.where(values.notna(), None).tolist())
        if values.dtype.name != "geometry":
            return Original(name, normalized(values))
        crs = values.values.crs
        shapes = shapely.to_wkb(np.asarray(values), flavor="iso")
        column = geoarrow.GeometryColumn(name, "wkb", crs and crs.to_wkt())
        return Original(name, pa.array(shapes, pa.binary()), column.mark)

    return originals(reading, [original(name, values.iloc[indices]) for name, values in columns])


def _read_arrow(stream: Any, reading: Reading, /) -> Iterator[Chunk]:
    with _breaking_off(reading):
        batches = pa.RecordBatchReader.from_stream(stream)
        schema = batches.schema
        column = geoarrow.choose_column(reading, schema, geoarrow.tagged_columns(schema))
        id_column = reading.id_column_among(schema.names)
        yield from geoarrow.chunks(reading, geoarrow.or_empty(batches, schema), column, id_column)


@contextmanager
def _breaking_off(reading: Reading) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise CouldNotCheck(f"{reading.name} stopped before its end: {first_line(error)}") from None
