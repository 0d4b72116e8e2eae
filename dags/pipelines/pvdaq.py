"""A day of one PVDAQ system as GeoParquet, and a BigQuery table over such days."""

import csv
import io
import json
import os
from datetime import date, timedelta
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import urlopen

SOURCE = "https://oedi-data-lake.s3.amazonaws.com/pvdaq/csv"
CATALOGUE = "systems_20250729.csv"
_TIMEOUT_SECONDS = 60
_DAYS_LOOKED_BACK = 31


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


def has_day_files(source: str, system_id: int) -> bool | None:
    """Whether a system has any day at all. None if the source cannot be listed."""
    folder = f"{source.rstrip('/')}/pvdata/system_id={system_id}/"
    parts = urlsplit(folder)
    if parts.scheme == "file":
        return any(Path(unquote(parts.path)).rglob("*.csv"))
    query = urlencode({"list-type": 2, "max-keys": 1, "prefix": parts.path.lstrip("/")})
    try:  # as S3 lists a public bucket
        with urlopen(
            f"{parts.scheme}://{parts.netloc}/?{query}", timeout=_TIMEOUT_SECONDS
        ) as reply:
            listing = reply.read(65536)
    except HTTPError as error:
        error.close()
        if error.code >= 500:
            raise
        return None
    return b"<Key>" in listing if b"<ListBucketResult" in listing else None


def fetch_day(source: str, system_id: int, day: date) -> bytes | None:
    """None if that day is missing. Raises if the system has no day files, as most homes do not."""

    def readings(of: date) -> bytes | None:
        return fetch_csv(f"{source.rstrip('/')}/{day_path(system_id, of)}", "measured_on")

    if (found := readings(day)) is not None:
        return found
    listed = has_day_files(source, system_id)
    earlier = (day - timedelta(days) for days in range(1, _DAYS_LOOKED_BACK + 1))
    if listed or (listed is None and any(map(readings, earlier))):
        return None
    span = "at all" if listed is False else f"in the {_DAYS_LOOKED_BACK} days before {day} either"
    raise UnusableSystem(f"system {system_id} has no day files {span}: remove it from `systems`")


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
