"""A copy of a file as a GeoPackage, with its invalid geometries repaired as they would be in a table."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import faults, wkb
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError
from spatial_health.remedies.repair_outcome import Outcome
from spatial_health.sources.discovery import format_of
from spatial_health.sources.file_source import FileSource
from spatial_health.sources.reading import Reading

_GEOMETRY = "spatial_health_geometry"
_MULTI = {4: shapely.multipoints, 5: shapely.multilinestrings, 6: shapely.multipolygons}


def repair(source: FileSource, max_area_change: float, output: Path | None) -> Outcome:
    profile = source.measure(Request((COUNTS, FAULTS, PLACES)))
    if len(source.readings) != 1 or len(profile.groups) > 1 or profile.tiles:
        raise ConfigError("repair takes one vector file, in one CRS")
    if profile.damage:
        raise ConfigError(f"a repair cannot bring back lost rows: {profile.damage[0]}")
    (reading,) = source.readings
    stem = Path(source.patterns[0])
    output = output or stem.with_name(f"{stem.name.partition('.')[0]}_repaired.gpkg")
    if output.suffix.lower() != ".gpkg" or output.exists():
        raise ConfigError(
            f"--output must name a .gpkg file that does not exist yet, unlike {output}"
        )

    outcome = Outcome(source.label, applied=True)
    if not profile.bad_rows:
        return outcome
    geometries = (
        geometry
        for rows in on_all_cores(assess, source.chunks())
        for geometry in _repair_chunk(rows, max_area_change, outcome)
    )
    crs = profile.groups[0].crs.definition if profile.groups else None
    with (
        atomic_write(output, DataSourceError, DataLayerError, pa.ArrowException) as draft,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # of the faults that are left
        written = 0
        for batch in _attributes(reading):
            values = pa.array([next(geometries, None) for _ in range(batch.num_rows)], pa.binary())
            pyogrio.write_arrow(
                pa.table(batch).append_column(_GEOMETRY, values),
                draft,
                layer=reading.layer or reading.path.stem,
                geometry_name=_GEOMETRY,
                geometry_type="Unknown",
                crs=crs,
                append=draft.exists(),
                GEOMETRY_NAME="geom",
                SPATIAL_INDEX=faults.NON_FINITE not in profile.faults,  # it cannot take those
            )
            written += batch.num_rows
        if written != profile.features:
            raise ConfigError(
                f"the attributes of {reading.name} cannot be matched to its rows: convert it first"
            )
    outcome.next_step = f"Wrote {output}. The original is unchanged."
    return outcome


def _attributes(reading: Reading) -> Iterator[pa.RecordBatch]:
    """Every column but the geometry. Geometries come from the gate's own reader, which drops none."""
    if format_of(reading.path) == "vector.parquet":
        with pq.ParquetFile(reading.path) as file:
            names = [name for name in file.schema_arrow.names if name != reading.geometry_column]
            yield from file.iter_batches(columns=names)
        return
    # Named, so that GDAL does not pick a driver by content.
    driver = {"vector.geojson": "GeoJSON:", "vector.delimited": "CSV:"}.get(
        format_of(reading.path) or "", ""
    )
    if reading.path.suffix.lower() not in (".geojson", ".json") and driver == "GeoJSON:":
        driver = "GeoJSONSeq:"
    source = reading.gdal_path or f"{driver}{reading.path}"
    keep_ids = reading.layer is not None  # only the formats with layers store their rows' ids
    with pyogrio.open_arrow(
        source, layer=reading.layer, return_fids=keep_ids, use_pyarrow=True, **reading.open_options
    ) as (meta, batches):
        for batch in batches:
            yield batch.drop_columns(
                [n for n in batch.schema.names if n == (meta["geometry_name"] or "wkb_geometry")]
            )


def _repair_chunk(rows: Rows, max_area_change: float, outcome: Outcome) -> list[bytes | None]:
    if rows.chunk.spherical:
        raise ConfigError(
            "a GeoPackage cannot keep spherical edges: load the file as geography, and repair that"
        )
    values = [*map(rows.iso_wkb, range(len(rows.codes)))]
    for index, (reason, _) in sorted(rows.faults.items()):
        left_for, change = "no_coordinates", 0.0
        if rows.located[index] and (value := values[index]):
            repaired, left_for, change = _repair(
                value, int(rows.codes[index]), reason, max_area_change
            )
            values[index] = value if left_for else shapely.to_wkb(repaired, flavor="iso")
        outcome.add(rows.chunk.row(index).id, reason, left_for or None, area_change=change)
    return values


def _repair(value: bytes, code: int, reason: str, max_area_change: float) -> tuple[Any, str, float]:
    """The repaired geometry, why it must be left if it must, and the share by which its area changes."""
    try:
        original = shapely.from_wkb(value, on_invalid="fix") if code <= 7 else None
        valid = shapely.make_valid(original)
    except (NotImplementedError, shapely.errors.GEOSException):
        original = None
    if original is None:
        return None, "collapses" if reason == faults.TOO_FEW_POINTS else "special", 0
    if wkb.TYPE_NAMES[code] != "GeometryCollection":
        dimension = shapely.get_dimensions(original)
        parts = shapely.get_parts(shapely.get_parts(valid))
        parts = parts[shapely.get_dimensions(parts) == dimension]
        if not len(parts):
            return None, "collapses", 0
        valid = parts[0] if len(parts) == 1 and code <= 3 else _MULTI[4 + dimension](parts)
    if original.has_m and not valid.has_m:
        return None, "loses_measures", 0
    change = float(np.ptp([valid.area, original.area]) / (max(valid.area, original.area) or 1))
    return valid, "area" if change > max_area_change else "", change
