import signal
import subprocess
import sys
import tomllib

import psycopg
import pytest

from spatial_health import CouldNotCheck, Options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from tests.support.geometries import BOWTIE, parcels
from tests.support.servers import wait_for


def indexes(db):
    query = "SELECT indexrelid::regclass::text, indisvalid FROM pg_index WHERE indexrelid::regclass::text LIKE 't_geom%%'"
    return dict(db.execute(query).fetchall())


def start_reindex(db):
    command = [
        sys.executable,
        "-m",
        "spatial_health",
        "reindex",
        "--dsn",
        db.dsn,
        "--table",
        "t",
        "--apply",
    ]
    return subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_an_invalid_index_is_rebuilt_only_with_apply(cli, db):
    db.load("t", parcels(3))
    db.execute("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 't_geom_idx'::regclass")
    assert (
        "REINDEX INDEX CONCURRENTLY t_geom_idx;"
        in cli("reindex", "--dsn", db.dsn, "--table", "t").out
    )
    assert indexes(db) == {"t_geom_idx": False}
    assert cli("reindex", "--dsn", db.dsn, "--table", "t", "--apply").code == 0
    assert db.check(table="t", index_tables=["t"]).verdict == "pass"


def test_a_rebuild_is_not_offered_for_a_missing_or_bypassed_index(cli, db):
    db.load("t", parcels(10_000))
    db.execute(
        "ANALYZE t; DO $$ BEGIN FOR i IN 1..1100 LOOP PERFORM FROM t WHERE id + 0 = 1 LIMIT 1; END LOOP; END $$"
    )
    db.settle()
    bypassed = cli("reindex", "--dsn", db.dsn, "--table", "t", "--apply").out
    db.execute("DROP INDEX t_geom_idx")
    missing = cli("reindex", "--dsn", db.dsn, "--table", "t", "--apply").out
    assert ("Find the queries" in bypassed, "CREATE INDEX" in missing) == (True, True)
    assert "REINDEX INDEX" not in bypassed + missing


def test_a_rebuild_waits_for_a_running_check(db):
    db.load("t", parcels(3))
    with Inputs(Options(dsn=db.dsn, table="t"), Caller()) as running_check:
        running_check.indexes()
        rebuild = start_reindex(db)
        wait_for(
            lambda: db.value(
                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            )
        )
        assert indexes(db) == {"t_geom_idx": True}
    assert rebuild.communicate(timeout=30)[0].endswith("Done.\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_check_starts_during_a_rebuild_and_an_interrupted_one_is_cleaned_up(cli, db, number):
    db.load("t", parcels(3))
    with psycopg.connect(db.dsn) as writer:
        writer.execute("UPDATE t SET id = id")  # the rebuild waits for this, with its copy made
        rebuild = start_reindex(db)
        assert any("waiting for writers" in line for line in rebuild.stderr)
        assert indexes(db) == {"t_geom_idx": True, "t_geom_idx_ccnew": False}
        with pytest.raises(CouldNotCheck, match="rebuilding an index of t"):
            db.check(table="t")
        rebuild.send_signal(number)
        wait_for(lambda: not db.value("SELECT count(*) FROM pg_stat_progress_create_index"))
    rebuild.communicate(timeout=30)
    db.settle()
    if number == signal.SIGKILL:
        assert "DROP INDEX" in cli("reindex", "--dsn", db.dsn, "--table", "t", "--apply").out
    assert indexes(db) == {"t_geom_idx": True}


def test_too_little_history_gets_a_message(gate):
    for _ in range(9):
        gate.check(parcels(3))
    outcome = gate.cli("tune")
    assert (outcome.code, outcome.out, "9 accepted batches" in outcome.err) == (2, "", True)


def test_thresholds_are_proposed_from_accepted_batches_and_replayed(gate):
    loose = {"max_invalid_ratio": 0.03}
    for bad in (1, 2, 3) * 4:
        gate.check(parcels(100 - bad) + [BOWTIE] * bad, thresholds=loose, load="snapshot")
    gate.check(parcels(96) + [BOWTIE] * 4, "a little more", thresholds=loose, load="snapshot")
    gate.check(parcels(50) + [BOWTIE] * 50, "far more", thresholds=loose, load="snapshot")
    out = gate.cli("tune", "--dataset", "parcels").out
    proposed = tomllib.loads(out)["datasets"]["parcels"]["thresholds"]
    # Typically 0.02, and twice the way from there to the second highest. The others never varied.
    assert (
        proposed.items()
        >= {
            "max_invalid_ratio": 0.04,
            "max_drift_meters": 1,
            "count_tolerance": 0.01,
            "max_region_missing_ratio": 0.025,
        }.items()
    )
    assert proposed["max_stacked_ratio"] > 0.03  # three of the rows are at one place
    assert out.endswith("1 would change verdict:\n#   a little more: skip -> pass\n")
    assert (
        gate.check([BOWTIE] * 4 + parcels(97)[1:], thresholds=proposed, load="snapshot").verdict
        == "pass"
    )
