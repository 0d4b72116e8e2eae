"""### Terrain models from LiDAR tiles

Gates each LAS or LAZ tile under `input`, classifies its ground with SMRF, and publishes a DTM for
it with a manifest. Needs PDAL, and the pool `pdal_pool`.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, Param, task, task_group

from pipelines import delivery, dtm, storage
from pipelines.runs import no_retry_on, param
from spatial_health.airflow import SpatialHealthGate, gate_outcomes

SETTINGS = {"slope": 0.15, "window": 18.0, "threshold": 0.5, "scalar": 1.2, "resolution": 1.0}

with DAG(
    "pdal_tile_dtm",
    schedule=None,
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    max_active_tasks=16,
    default_args={
        "retries": 3,
        "retry_delay": timedelta(seconds=30),
        "retry_exponential_backoff": 2.0,
        "execution_timeout": timedelta(minutes=45),
    },
    params={
        "input": Param(
            storage.default_url("lidar"), type="string", description="The tiles' prefix."
        ),
        "output": Param(
            storage.default_url("dtm"), type="string", description="The rasters' prefix."
        ),
        **{
            name: Param(
                value, type="number", exclusiveMinimum=0, description="Lengths are in metres."
            )
            for name, value in SETTINGS.items()
        },
    },
    tags=["spatial-health"],
    doc_md=__doc__,
) as dag:

    @task
    def discover() -> list[dict[str, str]]:
        with no_retry_on(dtm.UnusableTile):
            rasters = dtm.rasters_of(storage.names_under(param("input")))
        return [
            {"name": n, "url": storage.join(param("input"), n), "raster": r}
            for n, r in rasters.items()
        ]

    @task(pool="pdal_pool")
    def build_dtm(name: str, url: str, raster: str) -> str:
        # PDAL can exit with 0 and write nothing to object storage, so it works on local copies.
        with storage.scratch() as folder, no_retry_on(dtm.UnusableTile):
            tile = storage.download(url, folder / f"tile{name[-4:].lower()}")
            built = dtm.build(tile, {setting: param(setting) for setting in SETTINGS})
            return storage.upload(built, storage.join(param("output"), delivery.STAGING, raster))

    @task_group
    def tile(name: str, url: str, raster: str) -> None:
        gate = SpatialHealthGate(
            path=url, dataset="lidar_tiles", pool="pdal_pool", allow=["validate", "publish"]
        )
        gate >> build_dtm(name, url, raster)

    @task(trigger_rule="all_done")
    def validate(tiles: list[dict[str, str]] | None, **context: Any) -> dict[str, Any]:
        names = [found["name"] for found in tiles or ()]
        held = delivery.held_by(names, gate_outcomes().held)
        delivered = {}
        with no_retry_on(dtm.UnusableTile), no_retry_on(delivery.Incomplete):
            for index in delivery.succeeded(context["ti"], "tile.build_dtm"):
                assert tiles is not None
                staged = storage.join(param("output"), delivery.STAGING, tiles[index]["raster"])
                with storage.scratch() as folder:
                    delivered[names[index]] = dtm.describe(
                        storage.download(staged, folder / tiles[index]["raster"].rpartition("/")[2])
                    )
            delivery.require_accounted_for(names, delivered, held)
        return {"delivered": delivered, "held": held}

    @task
    def publish(tiles: list[dict[str, str]], result: dict[str, Any]) -> str:
        files = {found["name"]: found["raster"] for found in tiles}
        return delivery.publish(param("output"), files, result["delivered"], result["held"])

    tiles: Any = discover()
    validated: Any = validate(tiles)
    tile.expand_kwargs(tiles) >> validated
    publish(tiles, validated)
