"""Writes the rows that broke nothing, with their attributes, as GeoPackage or GeoParquet."""

import json
import pickle
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyogrio
import pyproj
from pyogrio.errors import DataLayerError, DataSourceError, FieldError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.geo import wkb
from spatial_health.geo.arrays import Mask
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import Rows
from spatial_health.measures.column_types import Types, as_type
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.model.places import Crs

_UNNAMED_ROW_NUMBER = "OGC_FID"
_DIMENSIONS = {0: "", 1: " Z"}


class CleanRows:
    """Keeps the rows in a temporary file until all are in, and the type of each column is known."""

    def __init__(self, spool: IO[bytes], crs: Crs, *, geopackage: bool) -> None:
        self._spool, self._crs, self._geopackage = spool, crs, geopackage
        self._types, self._chunks, self._spherical = Types(), 0, False
        self._codes: set[int] = set()

    def add(self, rows: Rows, clean: Mask) -> None:
        for crs in (crs for crs, indices in rows.by_crs.items() if clean[indices].any()):
            if self._codes and not in_frame(crs, self._crs):
                raise ConfigError(
                    f"the clean rows are in both {self._crs.label} and {crs.label}: set srid"
                )
            self._crs = crs
        indices = np.flatnonzero(clean & (rows.codes > 0))
        geometries = rows.chunk.wkb[indices]
        heads = geometries.astype("S5").view(np.uint8).reshape(-1, 5)
        for i in np.flatnonzero((heads[:, 0] != 1) | (heads[:, 4] != 0)):  # not ISO's own form
            geometries[i] = wkb.to_iso(geometries[i])
        self._codes |= {
            int.from_bytes(value[1:5], "little" if value[0] else "big") for value in geometries
        }

        columns = {
            name: values.take(indices)
            for name, values in rows.columns.items()
            if name != _UNNAMED_ROW_NUMBER
        }
        kinds = {
            name: pa.large_string()
            if self._geopackage and not _fits_geopackage(values)
            else values.type
            for name, values in columns.items()
        }
        self._types = self._types.merge(Types(by_name=kinds))
        self._spherical |= rows.chunk.spherical
        pickle.dump((pa.array(geometries, pa.binary()), columns), self._spool)
        self._chunks += 1

    def write(self, path: Path, layer: str) -> None:
        kinds = {
            name: pa.string() if kind == pa.null() else kind
            for name, kind in self._types.by_name.items()
        }
        geometry = _unused("geom" if self._geopackage else "geometry", kinds)
        schema = pa.schema([*kinds.items(), (geometry, pa.binary())])
        if self._geopackage:
            self._write_geopackage(path, layer, schema)
            return
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": [], "crs": None}
        if self._crs.definition:
            column["crs"] = pyproj.CRS(self._crs.definition).to_json_dict()
        column |= {"edges": "spherical"} if self._spherical else {}
        geo = {"version": "1.1.0", "primary_column": geometry, "columns": {geometry: column}}
        with pq.ParquetWriter(path, schema.with_metadata({"geo": json.dumps(geo)})) as writer:
            for batch in self._batches(schema):
                writer.write_batch(batch)

    def _batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        self._spool.seek(0)
        for _ in range(self._chunks):
            geometries, columns = pickle.load(self._spool)
            missing = pa.nulls(len(geometries))
            values = [_converted(columns.get(f.name, missing), f.type) for f in list(schema)[:-1]]
            yield pa.record_batch([*values, geometries], schema=schema)

    def _write_geopackage(self, path: Path, layer: str, schema: pa.Schema) -> None:
        if len({name.lower() for name in schema.names}) < len(schema):
            raise ConfigError(
                "a GeoPackage cannot have columns that differ only in case: write the clean rows as .parquet"
            )
        kind = "Unknown"
        if (
            len(self._codes) == 1
            and (code := min(self._codes)) % 1000 <= 7
            and code // 1000 in _DIMENSIONS
        ):
            kind = wkb.TYPE_NAMES[code % 1000] + _DIMENSIONS[code // 1000]
        # A column `fid` is the GeoPackage's own row number only if it is fit to be one.
        own_numbers = "fid" in schema.names and schema.field("fid").type == pa.int64()
        if own_numbers:
            numbers = pa.chunked_array(
                [batch["fid"] for batch in self._batches(schema)], pa.int64()
            )
            own_numbers = pc.count_distinct(
                numbers.filter(pc.greater_equal(numbers, 0))
            ).as_py() == len(numbers)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL warns of a missing CRS, which the report shows
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(schema, self._batches(schema)),
                path,
                layer=layer,
                driver="GPKG",
                geometry_name=schema.names[-1],
                geometry_type=kind,
                crs=self._crs.definition,
                layer_options={
                    "FID": "fid" if own_numbers else _unused("fid", schema.names),
                    "GEOMETRY_NAME": schema.names[-1],
                },
                dataset_options={"VERSION": "1.2"},
            )


def _unused(name: str, taken: Iterable[str]) -> str:
    folded = {other.lower() for other in taken}
    return _unused(name + "_", folded) if name in folded else name


def _fits_geopackage(values: Any) -> bool:
    """What does not is written as text, which keeps every digit."""
    kind = values.type
    if pa.types.is_timestamp(kind):
        to_milliseconds = values.cast(pa.timestamp("ms", kind.tz), safe=False).cast(kind)
        return bool(values.equals(to_milliseconds))
    if pa.types.is_decimal(kind):
        return bool(kind.precision <= 15)
    return not (
        kind == pa.uint64()
        or pa.types.is_nested(kind)
        or pa.types.is_duration(kind)
        or pa.types.is_time(kind)
    )


def _converted(values: Any, kind: Any) -> Any:
    if pa.types.is_nested(values.type) and not pa.types.is_nested(kind):
        return pa.array(
            [v if v is None else json.dumps(v, default=str) for v in values.to_pylist()], kind
        )
    try:
        return as_type(values, kind)
    except pa.ArrowException as error:
        raise ConfigError(
            f"a column of the clean rows would lose values: {first_line(error)}"
        ) from None


@contextmanager
def clean_rows(path: Path, main_crs: Crs) -> Iterator[CleanRows]:
    with TemporaryFile() as spool:
        yield (rows := CleanRows(spool, main_crs, geopackage=path.suffix.lower() == ".gpkg"))
        with atomic_write(
            path, DataSourceError, DataLayerError, FieldError, pa.ArrowException
        ) as draft:
            rows.write(draft, path.stem)
