"""The three pipelines under a real scheduler, each with a good and a bad item, and run twice."""

import io
import json
import os
import subprocess
from datetime import date
from pathlib import Path

import geopandas
import laspy
import numpy as np
import pytest

from pipelines import samples
from tests.support import clouds
from tests.support.airflow import ROOT
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow


def contents(folder):
    return {
        str(file.relative_to(folder)): file.read_bytes()
        for file in Path(folder).rglob("*")
        if file.is_file()
    }


def published(files):
    return {name for name in files if "_staging" not in name}


def test_lidar_tiles_on_s3(airflow, tmp_path):
    samples.write_all(tmp_path, date(2026, 6, 1))
    samples.write_tile(tmp_path / "lidar/more/no crs.laz", srid=None)
    with clouds.s3(tmp_path) as s3:
        for name, data in contents(tmp_path / "lidar").items():
            s3.put_object(Bucket="data", Key=f"tiles/{name}", Body=data)
        s3.put_object(Bucket="data", Key="dtm/east.tif", Body=b"from a run in which it passed")

        def outputs():
            run = airflow.trigger(
                "pdal_tile_dtm", input="s3://data/tiles", output="s3://data/dtm/"
            ).wait()
            assert (run.states["publish"], run.tasks["tile.build_dtm[2]"]["pool"]) == (
                "success",
                "pdal_pool",
            )
            keys = [
                item["Key"] for item in s3.list_objects_v2(Bucket="data", Prefix="dtm/")["Contents"]
            ]
            return {key: s3.get_object(Bucket="data", Key=key)["Body"].read() for key in keys}

        first = outputs()
        assert outputs() == first
    assert published(first) == {"dtm/_MANIFEST.json", "dtm/west.tif"}
    manifest = json.loads(first["dtm/_MANIFEST.json"])
    assert (manifest["complete"], [item["file"] for item in manifest["delivered"]]) == (
        False,
        ["west.tif"],
    )
    why = {item["name"]: item["why"] for item in manifest["held"]}
    assert ("truncated" in why["east.las"], "no CRS" in why["more/no crs.laz"]) == (True, True)


@pytest.mark.parametrize("problem", ["no tiles", "no ground"])
def test_nothing_is_published_unless_every_tile_is_delivered_or_held(airflow, tmp_path, problem):
    (tmp_path / "in").mkdir()
    if problem == "no ground":
        tile = laspy.read(samples.write_tile(tmp_path / "in/a.las"))
        tile.classification = np.full(len(tile), 7)
        tile.write(tmp_path / "in/a.las")
    run = airflow.trigger("pdal_tile_dtm", input=tmp_path / "in", output=tmp_path / "out").wait()
    assert (run.state, (tmp_path / "out").exists()) == ("failed", False)


def test_a_tile_that_does_not_open_is_held_once_its_gate_has_given_up(airflow, tmp_path):
    whole = samples.write_tile(tmp_path / "in/b.las")
    (tmp_path / "in/a.las").write_bytes(whole.read_bytes()[:100])  # it may still be arriving
    run = airflow.trigger("pdal_tile_dtm", input=tmp_path / "in", output=tmp_path / "out")
    wait_for(
        lambda: run.states.get("tile.spatial_health_gate.check[0]") == "up_for_retry", 60, pause=0.4
    )
    run.mark("tile.spatial_health_gate.check/0", "failed")  # rather than wait out the backoff
    run.wait()
    manifest = json.loads((tmp_path / "out/_MANIFEST.json").read_text())
    assert ([item["name"] for item in manifest["delivered"]], manifest["complete"]) == (
        ["b.las"],
        False,
    )
    assert "does not open" in manifest["held"][0]["why"]


def test_watersheds(airflow, tmp_path):
    samples.write_basins(tmp_path / "in/2026-06-02")
    folders = {"input": f"file://{tmp_path}/in", "output": f"file://{tmp_path}/out"}
    run = airflow.trigger("batch_watershed_delineation", "2026-06-02T00:00:00Z", **folders).wait()
    first = contents("out/2026-06-02")
    assert (run.state, published(first)) == (
        "success",
        {"_MANIFEST.json", "010100020101/catchment.gpkg"},
    )
    manifest = json.loads(first["_MANIFEST.json"])
    assert (manifest["complete"], "undeclared nodata" in manifest["held"][0]["why"]) == (
        False,
        True,
    )
    catchment = geopandas.read_file("out/2026-06-02/010100020101/catchment.gpkg").iloc[0]
    # The valley above the outlet is 1.9 km². Its two lowest corners drain past the outlet.
    assert (catchment.huc_id, 1.3 < catchment.area_km2 < 1.9) == ("010100020101", True)
    assert (run.clear("wait_for_delivery").state, contents("out/2026-06-02")) == ("success", first)


def test_the_sensor_frees_its_slot_while_it_waits(airflow, tmp_path):
    run = airflow.trigger("batch_watershed_delineation", input=tmp_path)
    assert wait_for(lambda: run.states["wait_for_delivery"] == "up_for_reschedule", 60, pause=0.4)
    airflow.call("PATCH", run.url, state="failed")


def test_pv_readings_from_http_to_gcs_and_bigquery(airflow, tmp_path):
    samples.write_pvdaq(tmp_path / "source", date(2026, 6, 3))
    source = contents("source")

    def answer(_, path, __):
        return (200, source[path[1:]]) if path[1:] in source else (404, b"<Error>NoSuchKey</Error>")

    with (
        clouds.http_server(answer) as url,
        clouds.gcs(tmp_path) as bucket,
        clouds.bigquery() as created,
    ):
        conf = {
            "source": url,
            "staging": tmp_path / "staging",
            "bucket": "gs://data/pv",
            "bigquery_project": "solar",
        }
        run = airflow.trigger("oedi_pv_ingestion", "2026-06-03T00:00:00Z", **conf).wait()
        first = bucket()
        assert (run.state, run.clear("prepare").state, bucket()) == ("success", "success", first)

    assert first.keys() == {
        f"pv/system_id={system}/day=2026-06-03/readings.parquet" for system in (1430, 1431)
    }
    assert set(geopandas.read_parquet(io.BytesIO(min(first.items())[1])).geometry.to_wkt()) == {
        "POINT (-105.18 39.74)"
    }
    assert run.states["system.fetch[3]"] == run.states["system.upload[2]"] == "skipped"
    assert "wrong sign on every longitude" in run.log("system.spatial_health_gate.check")
    path, table = created[0]
    assert (path, table["tableReference"]["tableId"], len(created)) == (
        "/bigquery/v2/projects/solar/datasets/pvdaq/tables",
        "readings",
        2,
    )
    assert table["externalDataConfiguration"] == {
        "sourceFormat": "PARQUET",
        "sourceUris": ["gs://data/pv/*"],
        "hivePartitioningOptions": {"mode": "AUTO", "sourceUriPrefix": "gs://data/pv"},
    }


@pytest.mark.parametrize(
    ("dag_id", "result"),
    [
        ("pdal_tile_dtm", "dtm/west.tif"),
        ("batch_watershed_delineation", "catchments/2026-06-01/010100020101/catchment.gpkg"),
        ("oedi_pv_ingestion", "pv_readings/system_id=1430/day=2026-06-01/readings.parquet"),
    ],
)
def test_each_runs_out_of_the_box_by_the_documented_command(tmp_path, dag_id, result):
    env = os.environ | clouds.VARIABLES | {"PIPELINE_HOME": str(tmp_path)}
    subprocess.run([ROOT / "scripts/run-pipeline", dag_id], env=env, check=True)
    assert (tmp_path / "data" / result).exists()
