"""Writes a GeoPackage, and verifies that its values round-trip."""

import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import pyproj
from pyogrio.errors import DataLayerError, DataSourceError, FieldError

from spatial_health.common import marks, times
from spatial_health.common.names import unused_name
from spatial_health.editions.columns import CannotKeep
from spatial_health.geo import wkb

ERRORS = (DataSourceError, DataLayerError, FieldError)
_DIMENSIONS = {0: "", 1: " Z"}
_MOST_COLUMNS = 1999  # SQLite allows 2,000, and one is the FID
Batches = Callable[[], Iterator[pa.RecordBatch]]


def write(
    path: Path,
    schema: pa.Schema,
    batches: Batches,
    *,
    layer: str,
    crs: str | None,
    epoch: float | None,
    type_codes: Collection[int],
    id_column: str | None,
) -> None:
    """The last column is the geometry. `id_column` becomes the FID if it is strictly increasing."""
    _require_storable(schema.names)
    if not (id_column and _is_increasing(batch[id_column] for batch in batches())):
        id_column = unused_name("fid", schema.names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # missing CRSs and bad geometries are expected
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(schema, batches()),
            path,
            layer=layer,
            driver="GPKG",
            geometry_name=schema.names[-1],
            geometry_type=_geometry_type(type_codes),
            crs=_with_epoch(crs, epoch) if crs and epoch else crs,
            layer_options={
                "FID": id_column,
                "GEOMETRY_NAME": schema.names[-1],
                "DESCRIPTION": marks.WRITTEN,
            },
            dataset_options={"VERSION": "1.2"},  # every QGIS opens this without a warning
        )
        _require_round_trip(path, batches)


def _with_epoch(crs: str, epoch: float) -> str:
    """Add the coordinate epoch to a dynamic CRS. GDAL refuses one on a static CRS."""
    text = pyproj.CRS(crs).to_wkt()
    is_dynamic = "DYNAMIC[" in text or 'ENSEMBLE["World Geodetic System 1984' in text
    return f"COORDINATEMETADATA[{text},EPOCH[{epoch}]]" if is_dynamic else crs


def _require_storable(names: list[str]) -> None:
    if len(names) > _MOST_COLUMNS:
        raise CannotKeep(f"a GeoPackage cannot have {len(names):,} columns: write .parquet")
    seen: dict[bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(name.encode().lower(), name)) != name:
            raise CannotKeep(
                f"a GeoPackage cannot have both {other!r} and {name!r}: write .parquet"
            )


def _is_increasing(numbers: Iterator[pa.Array]) -> bool:
    """Whether the values strictly increase. A GeoPackage sorts by FID, so others would reorder rows."""
    last = -1
    for some in numbers:
        if some.null_count or (np.diff(some.to_numpy(), prepend=last) <= 0).any():
            return False
        last = some[-1].as_py()
    return True


def _geometry_type(codes: Collection[int]) -> str:
    dimensions, code = divmod(min(codes, default=0), 1000)
    if len(codes) == 1 and code <= 7 and dimensions in _DIMENSIONS:
        return wkb.TYPE_NAMES[code] + _DIMENSIONS[dimensions]
    return "Unknown"


def _require_round_trip(path: Path, batches: Batches) -> None:
    with pyogrio.open_arrow(
        path, return_fids=True, read_geometry=False, datetime_as_string=True, use_pyarrow=True
    ) as (_, reader):
        stored = reader.schema.empty_table()
        for batch in batches():
            while len(stored) < len(batch):
                if (more := next(reader, None)) is None:
                    raise CannotKeep("a GeoPackage would lose rows: write .parquet")
                stored = pa.concat_tables([stored, pa.table(more)])
            for field, values in zip(list(batch.schema)[:-1], batch.columns, strict=False):
                if field.name not in stored.schema.names:
                    raise CannotKeep(f"a GeoPackage cannot have {field.name!r}: write .parquet")
                _compare(field, values, stored[field.name][: len(batch)].combine_chunks())
            stored = stored.slice(len(batch))


def _compare(field: pa.Field, given: pa.Array, stored: pa.Array) -> None:
    stored = stored.cast(given.type)
    if field.metadata == marks.TIME:
        stored = times.for_gdal(stored)
    elif pa.types.is_floating(given.type):  # SQLite has no NaN
        given = pc.if_else(pc.is_nan(given), pa.scalar(None, given.type), given)
    if not given.equals(stored):
        raise CannotKeep(f"a GeoPackage would change the values of {field.name!r}: write .parquet")
