"""A day of one PVDAQ system as GeoParquet, and a BigQuery table over such days."""

import csv
import io
import json
import os
from datetime import date
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

SOURCE = "https://oedi-data-lake.s3.amazonaws.com/pvdaq/csv"
CATALOGUE = "systems_20250729.csv"
_TIMEOUT_SECONDS = 60


class UnusableSystem(ValueError):
    """Trying again cannot help."""


def day_path(system_id: int, day: date) -> str:
    folders = f"pvdata/system_id={system_id}/year={day.year}/month={day.month}/day={day.day}"
    return f"{folders}/system_{system_id}__date_{day:%Y_%m_%d}.csv"


def fetch_csv(url: str, required_column: str) -> bytes | None:
    """None if there is no such file. Raises if what arrives is not the CSV, such as an error page."""
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read()
    except HTTPError as error:
        error.close()
        if error.code == 404:
            return None
        raise
    except URLError as error:
        if isinstance(error.reason, FileNotFoundError):
            return None
        raise
    first_line = content[:65536].decode("utf-8-sig", errors="replace").splitlines()[:1]
    if required_column not in next(csv.reader(first_line), []):
        raise OSError(
            f"{url} is not a CSV with a column {required_column}: it starts {content[:60]!r}"
        )
    return content


def locate(catalogue: bytes, system_id: int) -> tuple[float, float]:
    """Longitude and latitude, as the catalogue has them. A system may be listed more than once."""
    rows = csv.DictReader(io.StringIO(catalogue.decode("utf-8-sig", errors="replace")))
    try:
        places = {
            (float(r["longitude"]), float(r["latitude"]))
            for r in rows
            if r["system_id"] == str(system_id)
        }
    except (TypeError, ValueError):
        raise UnusableSystem(
            f"the catalogue has no readable location for system {system_id}"
        ) from None
    if len(places) != 1:
        raise UnusableSystem(f"the catalogue has {len(places)} locations for system {system_id}")
    return places.pop()


def to_geoparquet(readings: bytes, location: tuple[float, float], output: Path) -> None:
    """One row for each reading. Systems have different sensors, so columns become rows."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq
    import shapely

    # The times are local, with no zone, so they stay text rather than be taken for UTC.
    types = pa.csv.ConvertOptions(column_types={"measured_on": pa.string()})
    wide = pa.csv.read_csv(io.BytesIO(readings), convert_options=types)
    sensors = [name for name in wide.column_names if name not in ("measured_on", "system_id")]
    point = shapely.Point(location).wkb
    schema = pa.schema(
        {
            "measured_on": pa.string(),
            "sensor": pa.string(),
            "value": pa.float64(),
            "text": pa.string(),
            "geometry": pa.binary(),
        }
    )
    column = {"encoding": "WKB", "geometry_types": ["Point"]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    with pq.ParquetWriter(output, schema.with_metadata({"geo": json.dumps(geo)})) as writer:
        for name in sensors:
            values, none = wide[name], pa.nulls(len(wide))
            numeric = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
            pair = [values.cast(pa.float64(), safe=False), none] if numeric else [none, values]
            writer.write_table(
                pa.table(
                    [
                        wide["measured_on"],
                        pa.repeat(name, len(wide)),
                        *pair,
                        pa.repeat(point, len(wide)),
                    ],
                    schema.names,
                ).cast(schema)
            )


def service_area(box: list[float]) -> bytes:
    """GeoJSON of the box in which systems are expected, as the gate's reference."""
    west, south, east, north = box
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return json.dumps({"type": "Polygon", "coordinates": [ring]}).encode()


def partition(system_id: int, day: date) -> str:
    return f"system_id={system_id}/day={day}/readings.parquet"


def create_external_table(project: str, table: str, prefix: str) -> None:
    """`table` is `dataset.table`. One that exists is left: it already sees every day under `prefix`."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    if not prefix.startswith("gs://"):
        raise UnusableSystem(f"a BigQuery external table needs its files in GCS, not in {prefix}")
    prefix = "gs://" + prefix.removeprefix("gs://").split("@", 1)[-1].rstrip("/")
    definition = bigquery.Table(f"{project}.{table}")
    definition.external_data_configuration = bigquery.ExternalConfig.from_api_repr(
        {
            "sourceFormat": "PARQUET",
            "sourceUris": [f"{prefix}/*"],
            "hivePartitioningOptions": {"mode": "AUTO", "sourceUriPrefix": prefix},
        }
    )
    anonymous = AnonymousCredentials()  # type: ignore[no-untyped-call]
    with bigquery.Client(
        project, anonymous if "BIGQUERY_EMULATOR_HOST" in os.environ else None
    ) as client:
        # Airflow retries the task. The client's own retries would hang it for ten minutes.
        client.create_table(definition, exists_ok=True, retry=None, timeout=_TIMEOUT_SECONDS)
