"""What the OpenLineage provider sends for a gate, to a file."""

import json

import pytest

from tests.airflow.conftest import GATE, ROWS
from tests.support.geometries import BOWTIE, parcels
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow


def last_event(run, gate=GATE):
    def events():
        lines = (run.airflow.home / "lineage.jsonl").read_text().split("\n")[:-1]
        return [
            event
            for event in (json.loads(line) for line in lines if run.run_id in line)
            if event["job"]["name"].endswith(gate) and event["eventType"] != "START"
        ]

    return wait_for(events, what="the gate's event")[-1]


def failures(dataset):
    assertions = dataset["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert {"validity", "crs", "duplicates"} <= {a["assertion"] for a in assertions}
    assert "consistency" not in {a["assertion"] for a in assertions}  # it was not evaluated
    return {a["assertion"]: a["severity"] for a in assertions if not a["success"]}


@pytest.mark.parametrize(
    ("verdict", "kind", "failed"),
    [
        ("pass", "COMPLETE", {}),
        ("skip", "COMPLETE", {"validity": "error"}),
        ("fail", "FAIL", {"crs": "error"}),
    ],
)
def test_a_file_and_its_checks_are_reported(start, tmp_path, verdict, kind, failed):
    event = last_event(start("lineage_of_files", verdict).wait())
    (dataset,) = event["inputs"]
    assert (event["eventType"], dataset["namespace"], dataset["name"]) == (
        kind,
        "file",
        str(tmp_path / "batch.csv"),
    )
    assert failures(dataset).items() >= failed.items()
    assert bool(failures(dataset)) == bool(failed)
    assert dataset["inputFacets"]["dataQualityMetrics"]["rowCount"] == len(ROWS[verdict])
    assert [output["name"] for output in event["outputs"]] == ["/published/parcels.gpkg"]


@pytest.mark.parametrize(("answer", "severity"), [("Approve", "warn"), ("Reject", "error")])
def test_a_reviewed_table_is_reported_without_passwords(airflow, start, db, answer, severity):
    db.load("t", [BOWTIE, *parcels(3)])
    airflow.client.delete("/api/v2/variables/ledger")
    airflow.call("POST", "variables", key="ledger", value=db.dsn)
    run = start("lineage_of_a_table", conn_id=airflow.connect(db.name, db.dsn))
    (dataset,) = last_event(run.answer(GATE, answer).wait())["inputs"]
    server = db.connection.info
    assert dataset["namespace"] == f"postgres://{server.host}:{server.port}"
    assert (dataset["name"], failures(dataset)) == (f"{db.name}.public.t", {"validity": severity})
    assert "hunter2" not in (airflow.home / "lineage.jsonl").read_text() + run.log(GATE)
