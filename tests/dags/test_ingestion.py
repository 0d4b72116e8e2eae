"""`dags/spatial_ingestion_health_checks.py`, on real Airflow and PostGIS."""

import json
import subprocess

import pytest
from psycopg.conninfo import conninfo_to_dict

from spatial_health.common import statements
from tests.support import airflow as support
from tests.support.shell import bash

pytestmark = pytest.mark.slow
DAG, GATE = "spatial_ingestion_health_checks", "spatial_health_gate.check"


@pytest.fixture
def warehouse(db):
    db.execute(statements.read("demo/schema"))
    return db


@pytest.fixture
def deliver(airflow, warehouse):
    airflow.connect("gis_warehouse", warehouse.dsn)
    return lambda delivery: airflow.trigger(DAG, delivery=delivery).wait()


def published(warehouse):
    query = "SELECT ingestion_batch_id, count(*) FROM validated_master_layer WHERE layer_type = 'cadastral' GROUP BY 1"
    return dict(warehouse.execute(query).fetchall())


def test_a_bowtie_batch_is_held_and_the_next_batch_is_published(deliver, warehouse):
    bad = deliver("bowtie")
    assert bad.states == {
        "ingest": "success",
        GATE: "skipped",
        "transform": "skipped",
        "publish": "skipped",
    }
    assert published(warehouse) == {None: 200}

    good = deliver("clean")
    assert published(warehouse) == {good.run_id: 200}
    good.clear("ingest")
    assert published(warehouse) == {good.run_id: 200}
    assert warehouse.value("SELECT count(*) FROM raw_ingestion_layer") == 400
    assert warehouse.value("SELECT count(*) FROM spatial_health.runs") == 2


def test_one_stray_parcel_is_left_out_and_the_rest_are_published(deliver, warehouse):
    run = deliver("stray")
    assert published(warehouse) == {run.run_id: 199}
    listed = "SELECT parcel_id, check_name FROM ingestion_offenders JOIN raw_ingestion_layer ON row_id = id::text"
    assert warehouse.execute(listed).fetchall() == [(45, "extent")]


def test_a_mixed_srid_batch_fails_on_its_first_try(deliver):
    run = deliver("mixed_srid")
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("failed", 1)
    assert run.states["transform"] == run.states["publish"] == "upstream_failed"
    assert [
        line for line in run.log(GATE).splitlines() if '"critical"' in line and "EPSG:4326" in line
    ]


def test_a_released_annexation_is_published(deliver, warehouse):
    run = deliver("annexation")
    assert run.clear(GATE).states["publish"] == "skipped"
    # The connection's password is not in the command.
    password = conninfo_to_dict(warehouse.dsn).get("password", "")
    done = bash(
        run.xcom(GATE, "report")["release_command"] + " --reason annexed", PGPASSWORD=password
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert run.clear(GATE).states["publish"] == "success"
    assert published(warehouse) == {run.run_id: 260}
    assert "annexed" in run.log(GATE)


def test_rows_that_were_reloaded_after_the_gate_are_not_published(deliver, warehouse):
    run = deliver("clean")
    warehouse.execute("DELETE FROM raw_ingestion_layer WHERE parcel_id > 150")
    states = run.clear("transform").states
    assert (states[GATE], states["transform"], run.state) == ("success", "failed", "failed")
    assert "The staged rows are not accepted" in run.log("transform")
    assert published(warehouse) == {run.run_id: 200}
    assert len(run.xcom(GATE, "report")["fingerprint"]) >= 16


def test_it_runs_without_a_scheduler(warehouse, tmp_path):
    connection = json.dumps(support.connection_json(warehouse.dsn))
    env = support.environment(tmp_path, AIRFLOW_CONN_GIS_WAREHOUSE=connection)
    for arguments in (["db", "migrate"], ["dags", "test", DAG]):
        subprocess.run([support.AIRFLOW, *arguments], env=env, check=True)
    assert None not in published(warehouse)
