"""### PVDAQ solar readings

For each system: fetches the day's readings, adds its location from the catalogue, gates the
GeoParquet against the service area, and uploads it. With a project, BigQuery gets a table over it.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, CronDataIntervalTimetable, Param, task, task_group
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from pipelines import pvdaq, storage
from pipelines.runs import day, no_retry_on, param
from spatial_health.airflow import SpatialHealthGate, gate_outcomes


def _staged(name: str) -> str:
    return storage.join(param("staging"), str(day()), name)


with DAG(
    "oedi_pv_ingestion",
    # A run's logical date is the day that has just ended, whose file is whole.
    schedule=CronDataIntervalTimetable("@daily", timezone="UTC"),
    start_date=datetime(2006, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=4,
    default_args={
        "retries": 2,
        "retry_delay": timedelta(seconds=30),
        "retry_exponential_backoff": 2.0,
    },
    params={
        "systems": Param(
            [1430, 1431, 1432, 1433],
            type="array",
            items={"type": "integer"},
            minItems=1,
            uniqueItems=True,
        ),
        "source": Param(
            pvdaq.SOURCE, type="string", description="Where the catalogue and pvdata/ are."
        ),
        "staging": Param(storage.default_url("pv_staging"), type="string"),
        "bucket": Param(
            storage.default_url("pv_readings"), type="string", description="Such as gs://bucket/pv."
        ),
        "service_area": Param(
            [-170, 17, -64, 72],
            type="array",
            items={"type": "number"},
            minItems=4,
            maxItems=4,
            description="West, south, east, north: the United States.",
        ),
        "bigquery_project": Param(None, type=["null", "string"]),
        "bigquery_table": Param("pvdaq.readings", type="string", description="dataset.table"),
    },
    tags=["spatial-health"],
    doc_md=__doc__,
) as dag:

    @task
    def prepare() -> list[dict[str, Any]]:
        catalogue = pvdaq.fetch_csv(storage.join(param("source"), pvdaq.CATALOGUE), "system_id")
        if catalogue is None:
            raise AirflowFailException(f"{param('source')} has no {pvdaq.CATALOGUE}")
        storage.write(_staged("systems.csv"), catalogue)
        area = storage.write(
            _staged("service_area.geojson"), pvdaq.service_area(param("service_area"))
        )
        return [{"system_id": system_id, "area": area} for system_id in param("systems")]

    @task
    def fetch(system_id: int) -> str:
        with no_retry_on(pvdaq.UnusableSystem):
            readings = pvdaq.fetch_day(param("source"), system_id, day())
        if readings is None:
            raise AirflowSkipException(f"system {system_id} has no readings for {day()}")
        return storage.write(_staged(f"{system_id}.csv"), readings)

    @task
    def add_location(system_id: int, readings: str) -> str:
        with storage.scratch() as folder, no_retry_on(pvdaq.UnusableSystem):
            location = pvdaq.locate(storage.read(_staged("systems.csv")), system_id)
            pvdaq.to_geoparquet(storage.read(readings), location, folder / "day.parquet")
            return storage.upload(folder / "day.parquet", _staged(f"{system_id}.parquet"))

    @task
    def upload(system_id: int, staged: str) -> str:
        return storage.copy(
            staged, storage.join(param("bucket"), pvdaq.partition(system_id, day()))
        )

    @task_group
    def system(system_id: int, area: str) -> None:
        readings: Any = fetch(system_id)
        staged: Any = add_location(system_id, readings)
        gate = SpatialHealthGate(
            path=staged,
            reference=area,
            load="incremental",
            srid=4326,
            dataset="pvdaq_readings",
            allow=["register_table"],
        )
        gate >> upload(system_id, staged)

    @task(trigger_rule="none_failed")
    def register_table() -> None:
        if not (param("bigquery_project") and gate_outcomes().passed):
            raise AirflowSkipException("no BigQuery project is set, or nothing was uploaded")
        with no_retry_on(pvdaq.UnusableSystem):
            pvdaq.create_external_table(
                param("bigquery_project"), param("bigquery_table"), param("bucket")
            )

    system.expand_kwargs(prepare()) >> register_table()
