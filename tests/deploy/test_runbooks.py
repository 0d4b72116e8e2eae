"""Each runbook's commands, run as printed against the trouble that the runbook is for."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from spatial_health import checks
from tests.support.exporter import exporter
from tests.support.geometries import SLIGHT_BOWTIE, parcels, points
from tests.support.servers import free_port
from tests.support.shell import bash

PAGE = (Path(__file__).parents[2] / "docs/runbooks.md").read_text()
RUNBOOKS = {
    part.split()[0]: "".join(re.findall(r"```sh\n(.*?)```", part, re.S)).splitlines()
    for part in PAGE.split("\n## ")[1:]
}
GOOD = parcels(40)
# By alert: the latest batch, and for each command its exit code and a part of what it prints.
CASES = {
    "SpatialCrsMismatch": (GOOD[1:] + points((4, 45)), [(0, "fail  crs"), (1, "not recorded")]),
    "SpatialEmptyBatch": ([], [(0, "fail  volume"), (0, "good")]),
    "SpatialInvalidGeometries": (
        [SLIGHT_BOWTIE, *GOOD[1:]],
        [(0, "self-intersection"), (99, "not recorded"), (0, "--apply"), (0, "--undo")],
    ),
    "SpatialExtentDrift": (parcels(40, x=600_000), [(0, "ST_Translate"), (0, "Released")]),
    "SpatialVolumeAnomaly": (
        parcels(60),
        [(0, "skip  volume"), (0, "In quarantine"), (0, "count_tolerance = ")],
    ),
    "SpatialIndexUnhealthy": (GOOD, [(0, "warn  index"), (0, "CREATE INDEX")]),
    "SpatialCheckBreached": (GOOD + GOOD[:6], [(0, "skip  duplicates"), (0, "Rejected")]),
    "SpatialGateSilent": (GOOD, [(0, "passed"), (0, "test_"), (0, "No data found")]),
    "SpatialGateNeverRan": (GOOD, [(2, "its datasets: the parcels")]),
    "SpatialLedgerDown": (GOOD, [(3, "the ledger cannot be used")]),
    "SpatialExporterDown": (
        [SLIGHT_BOWTIE, *GOOD[1:]],
        [(0, "quarantined"), (0, "gis_ledger_up 1")],
    ),
}
LIBPQ = {
    "host": "PGHOST",
    "port": "PGPORT",
    "user": "PGUSER",
    "password": "PGPASSWORD",
    "dbname": "PGDATABASE",
}


def test_every_runbook_starts_from_show_and_every_check_has_one():
    assert all(commands[0].startswith("spatial-health show") for commands in RUNBOOKS.values())
    with_own_alert = {"validity", "crs", "extent", "volume", "index"}
    assert set(checks.BUILT_IN) - with_own_alert <= {*re.findall(r"\| `(\w+)` \|", PAGE)}


@pytest.mark.parametrize(
    "alert",
    [
        pytest.param(name, marks=[pytest.mark.slow, pytest.mark.live_airflow] * ("Silent" in name))
        for name in RUNBOOKS
    ],
)
def test_its_commands_run(alert, db, request, tmp_path):
    rows, expected = CASES[alert]
    for number in range(11 if alert == "SpatialVolumeAnomaly" else 1):  # tune needs a history
        db.load("t", GOOD, batch=f"good {number}")
    db.load("t", rows, batch="the latest")
    if alert == "SpatialIndexUnhealthy":
        db.execute("DROP INDEX t_geom_idx")
    # As in a DAG: no config file tells on-call of these options.
    gate = {
        "table": "t",
        "dataset": "the parcels",
        "load": "snapshot",
        "srid": 25832,
        "ledger": db.dsn,
    }
    for (batch_id,) in db.execute(
        "SELECT DISTINCT ingestion_batch_id FROM t WHERE ingestion_batch_id LIKE 'good%'"
    ):
        db.check(batch_id=batch_id, **gate)
    db.check(batch_id="the latest", **gate)

    variables = {
        LIBPQ[key]: value for key, value in conninfo_to_dict(db.dsn).items() if key in LIBPQ
    }
    variables |= {
        "SPATIAL_HEALTH_LEDGER": db.dsn,
        "DATASET": "the parcels",
        "BATCH": "the latest",
        "TABLE": "t",
    }
    with ExitStack() as stack:
        if alert == "SpatialGateSilent":
            airflow = request.getfixturevalue("airflow")
            variables |= airflow.variables | {
                "DAG": airflow.trigger("reviewed_without_ledger", path="a").wait().dag_id
            }
        elif alert == "SpatialGateNeverRan":
            variables["DATASET"] = "parcels"
        elif alert == "SpatialLedgerDown":
            variables["SPATIAL_HEALTH_LEDGER"] = make_conninfo(db.dsn, port=free_port())
        elif alert == "SpatialExporterDown":
            port = stack.enter_context(exporter(tmp_path, "--ledger", db.dsn)).port
            variables |= {"EXPORTER": f"127.0.0.1:{port}", "no_proxy": "127.0.0.1"}
        for command, (code, says) in zip(RUNBOOKS[alert], expected, strict=True):
            done = bash(command, **variables)
            output = done.stdout + done.stderr
            assert (done.returncode, says in output) == (code, True), f"{command}\n{output}"
