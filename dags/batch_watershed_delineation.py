"""### Watersheds from DEMs

Waits for the day's `_SUCCESS` under `input`, then for each basin in `basins.csv` gates its DEM,
delineates the catchment above its outlet, and gates that too.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, Param, task, task_group

from pipelines import delivery, storage, watershed
from pipelines.runs import day, no_retry_on, param
from spatial_health.airflow import SpatialHealthGate, gate_outcomes

AT_A_TIME = 4


def _todays(folder: str, *parts: str) -> str:
    return storage.join(param(folder), str(day()), *parts)


def _file_of(huc_id: str) -> str:
    return f"{huc_id}/catchment.gpkg"


with DAG(
    "batch_watershed_delineation",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args={
        "retries": 2,
        "retry_delay": timedelta(seconds=30),
        "retry_exponential_backoff": 2.0,
    },
    params={
        "input": Param(
            storage.default_url("basins"), type="string", description="Has a folder for each day."
        ),
        "output": Param(storage.default_url("catchments"), type="string"),
        "snap_cells": Param(
            3, type="integer", minimum=0, description="How far an outlet may be off its stream."
        ),
    },
    tags=["spatial-health"],
    doc_md=__doc__,
) as dag:

    @task.sensor(mode="reschedule", poke_interval=5 * 60, timeout=6 * 3600)
    def wait_for_delivery() -> bool:
        return storage.exists(_todays("input", "_SUCCESS"))

    @task
    def read_manifest() -> list[dict[str, Any]]:
        with no_retry_on(watershed.UnusableBasin):
            listed = watershed.read_manifest(storage.read(_todays("input", "basins.csv")))
        return [found | {"dem": _todays("input", f"{found['huc_id']}.tif")} for found in listed]

    @task(max_active_tis_per_dagrun=AT_A_TIME, multiple_outputs=True)
    def delineate(huc_id: str, outlet: list[float], dem: str) -> dict[str, Any]:
        with storage.scratch() as folder, no_retry_on(watershed.UnusableBasin):
            local, result = storage.download(dem, folder / "dem.tif"), folder / "catchment.gpkg"
            facts = watershed.delineate(
                local, huc_id, (outlet[0], outlet[1]), param("snap_cells"), result
            )
            staged = storage.upload(result, _todays("output", delivery.STAGING, _file_of(huc_id)))
        return {"path": staged, "facts": facts}

    @task_group
    def basin(huc_id: str, outlet: list[float], dem: str) -> None:
        shared: dict[str, Any] = {"allow": ["collect"], "max_active_tis_per_dagrun": AT_A_TIME}
        catchment: Any = delineate(huc_id, outlet, dem)
        SpatialHealthGate("dem_gate", path=dem, dataset="basin_dems", **shared) >> catchment
        SpatialHealthGate("catchment_gate", path=catchment["path"], dataset="catchments", **shared)

    @task(trigger_rule="all_done")
    def collect(basins: list[dict[str, Any]] | None, **context: Any) -> str:
        names = [found["huc_id"] for found in basins or ()]
        dems, catchments = gate_outcomes("basin.dem_gate"), gate_outcomes("basin.catchment_gate")
        delivered = {
            names[item["map_index"]]: context["ti"].xcom_pull(
                "basin.delineate", key="facts", map_indexes=item["map_index"]
            )
            for item in catchments.passed
        }
        held = delivery.held_by(names, dems.held, catchments.held)
        with no_retry_on(delivery.Incomplete):
            return delivery.publish(
                _todays("output"), {name: _file_of(name) for name in names}, delivered, held
            )

    basins: Any = read_manifest()
    wait_for_delivery() >> basins
    basin.expand_kwargs(basins) >> collect(basins)
