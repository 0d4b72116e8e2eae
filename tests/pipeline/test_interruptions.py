"""Whatever goes wrong around a run, it ends in the right verdict or in "could not check"."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from spatial_health import CouldNotCheck, check
from tests.support import files
from tests.support.database import Database
from tests.support.geometries import BOWTIE, SLIGHT_BOWTIE, parcels
from tests.support.servers import Cluster, free_port, postgres_cluster, running, wait_for

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
PAUSE = "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NEW; END'"


def start(*arguments, **options):
    command = [sys.executable, "-m", "spatial_health", *map(str, arguments)]
    return subprocess.Popen(
        command, text=True, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    )


def waiting_backend(db, event="PgSleep"):
    query = "SELECT max(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = %s"
    return wait_for(lambda: db.value(query, [event]), what=f"a backend in {event}")


def assert_no_verdict(process, number=None):
    out, err = process.communicate(timeout=20)
    if number == signal.SIGKILL:
        assert (process.returncode, out) == (-number, "")
    else:
        assert (process.returncode, out or "", err.count("\n")) == (3, "", 1), err
    return err


@pytest.fixture
def slow_scan(db):
    db.load("stored", parcels(3))
    db.execute("CREATE VIEW t AS SELECT stored.* FROM stored, pg_sleep(60)")
    return start("check", "--dsn", db.dsn, "--table", "t", "--dataset", "t", "--ledger", "runs.db")


def test_the_backend_is_terminated_mid_scan(db, slow_scan):
    db.execute("SELECT pg_terminate_backend(%s)", [waiting_backend(db)])
    assert "terminating connection" in assert_no_verdict(slow_scan)


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_during_a_scan_leaves_no_query_running(cli, db, slow_scan, number):
    waiting_backend(db)
    slow_scan.send_signal(number)
    assert_no_verdict(slow_scan, number)
    db.settle()
    if number != signal.SIGKILL:
        assert f"stopped by {number.name}" in cli("status", "--ledger", "runs.db").out


@pytest.mark.parametrize("number", SIGNALS[:2])
def test_a_signal_during_a_file_scan_leaves_no_temporary_files(tmp_path, number):
    Path("a.csv").write_text("lon,lat\n" + "".join(f"4.{i},45\n" for i in range(2_000_000)))
    subprocess.run([sys.executable, "-m", "zipfile", "-c", "a.zip", "a.csv"], check=True)
    (scratch := tmp_path / "scratch").mkdir()
    process = start("check", "a.zip", env=os.environ | {"TMPDIR": str(scratch)})
    wait_for(lambda: list(scratch.rglob("a.csv")), pause=0.01)
    process.send_signal(number)
    assert (number.name in assert_no_verdict(process), list(scratch.iterdir())) == (True, [])


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_during_a_postgres_ledger_write_records_nothing(db, number):
    path = files.write_csv(Path("a.csv"), parcels(3))
    check(path, ledger=db.dsn, batch_id="first")
    db.execute(
        f"{PAUSE}; CREATE TRIGGER pause BEFORE INSERT ON spatial_health.datasets FOR EACH ROW EXECUTE FUNCTION pause()"
    )
    process = start("check", path, "--ledger", db.dsn, "--batch-id", "second")
    waiting_backend(db)
    process.send_signal(number)
    assert_no_verdict(process, number)
    db.settle()
    db.execute("DROP FUNCTION pause CASCADE")
    check(path, ledger=db.dsn, batch_id="third")
    assert db.value("SELECT array_agg(batch_id ORDER BY id) FROM spatial_health.runs") == [
        "first",
        "third",
    ]


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_during_a_sqlite_ledger_write_records_nothing(number):
    path = files.write_csv(Path("a.csv"), parcels(3))
    check(path, ledger="runs.db", batch_id="first")
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5e6) SELECT max(i) FROM n"
    with closing(sqlite3.connect("runs.db")) as ledger:
        ledger.execute(
            f"CREATE TRIGGER pause BEFORE INSERT ON datasets BEGIN SELECT * FROM ({counting}); END"
        )
    process = start("check", path, "--ledger", "runs.db", "--batch-id", "second")
    wait_for(Path("runs.db-journal").exists, pause=0.005)
    process.send_signal(number)
    assert_no_verdict(process, number)
    with closing(sqlite3.connect("runs.db")) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert ledger.execute("SELECT batch_id FROM runs").fetchall() == [("first",)]


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_during_a_repair_changes_nothing(db, number):
    db.load("t", [SLIGHT_BOWTIE] * 3)
    db.execute(
        f"{PAUSE}; CREATE TRIGGER pause BEFORE UPDATE ON t FOR EACH ROW WHEN (OLD.id = 3) EXECUTE FUNCTION pause()"
    )
    process = start("repair", "--dsn", db.dsn, "--table", "t", "--apply")
    waiting_backend(db)
    process.send_signal(number)
    assert_no_verdict(process, number)
    db.settle()
    assert (
        db.check(table="t").profile.bad_rows,
        db.value("SELECT to_regnamespace('spatial_health')"),
    ) == (3, None)


@pytest.mark.parametrize(
    "flag", ["--ledger=runs.db", "--report=r.html", "--offenders=bad.gpkg", "--textfile=a.prom"]
)
def test_the_disk_is_full(flag):
    """A limit on file size stands in for a full disk: writes fail in the same way."""
    path, output = files.write_csv(Path("a.csv"), parcels(3)), Path(flag.partition("=")[2])
    assert start("check", path, flag, "--batch-id=first").communicate()[1] == ""
    before = {own: own.read_bytes() for own in Path().glob(f"{output}*")}
    process = start(
        "check",
        path,
        flag,
        "--batch-id=second",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert output.name in assert_no_verdict(process)
    # What describes one run must not be left to stand for the next.
    kept = {} if flag.startswith(("--report", "--offenders")) else before
    assert {left: left.read_bytes() for left in Path().iterdir() if left != path} == kept


def test_a_verdict_that_cannot_be_printed_is_no_pass():
    with Path("/dev/full").open("w") as full:
        process = start(
            "check", files.write_csv(Path("a.csv"), parcels(3)), "--format=json", stdout=full
        )
        assert "No space left" in assert_no_verdict(process)


@pytest.mark.slow
def test_sixteen_gates_at_once(gate, db):
    for number in range(16):
        db.load(
            "t",
            parcels(50, y=5_700_001 + number / 16) + [BOWTIE] * (number % 2),
            batch=f"b{number}",
        )
    shared = [
        "check",
        "--dsn",
        db.dsn,
        "--table",
        "t",
        "--ledger",
        gate.url,
        "--load",
        "incremental",
        "--format",
        "json",
    ]
    processes = [start(*shared, "--batch-id", f"b{number}") for number in range(16)]
    assert [json.loads(process.communicate()[0])["verdict"] for process in processes] == [
        "pass",
        "skip",
    ] * 8
    assert (len(gate.listed("runs")), len(gate.listed("quarantine"))) == (16, 8)
    assert gate.cli("baseline", "--format", "json").json["baselines"][1]["features"] == 8 * 50
    db.settle()


def test_rows_that_arrive_during_the_check_do_not_tear_it(db):
    db.load("t", parcels(10))
    db.execute(
        "CREATE VIEW paused AS SELECT t.* FROM t, pg_advisory_xact_lock_shared(7); SELECT pg_advisory_lock(7)"
    )
    with ThreadPoolExecutor(1) as pool:
        during = pool.submit(db.check, table="t", reference_table="paused", offenders="bad.gpkg")
        waiting_backend(db, "advisory")
        db.load("t", [BOWTIE] * 10)
        db.execute("SELECT pg_advisory_unlock(7)")
    assert (during.result().features, during.result().metrics["gis.etl.feature_count_ratio"]) == (
        10,
        1,
    )
    assert db.check(table="t").verdict == "skip"


def test_behind_pgbouncer_in_transaction_mode(db, tmp_path):
    db.load("t", [*parcels(3), SLIGHT_BOWTIE])
    port, server = free_port(), conninfo_to_dict(db.dsn)
    target = " ".join(f"{key}={value}" for key, value in server.items())
    settings = f"listen_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\nauth_type=any\npool_mode=transaction\ndefault_pool_size=1"
    as_user = "\nuser=postgres" if os.geteuid() == 0 else ""
    Path("pool.ini").write_text(
        f"[databases]\n{db.name} = {target}\n[pgbouncer]\n{settings}{as_user}\n"
    )
    pooled = make_conninfo(db.dsn, host="127.0.0.1", port=port)
    with running(
        [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "pool.ini"], tmp_path / "pool.log"
    ):
        wait_for(lambda: "process up" in (tmp_path / "pool.log").read_text())
        for _ in range(7):  # past the count at which psycopg would prepare a statement
            report = check(
                dsn=pooled, table="t", reference_table="t", ledger="runs.db", report="r.html"
            )
            assert (
                report.verdict,
                check(files.write_csv(Path("a.csv"), parcels(1)), ledger=pooled).verdict,
            ) == ("skip", "pass")
        with psycopg.connect(pooled) as connection:
            names = ("statement_timeout", "enable_sort", "transaction_read_only")
            assert [connection.execute(f"SHOW {name}").fetchone()[0] for name in names] == [
                "0",
                "on",
                "off",
            ]
            assert connection.execute(
                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
            ).fetchone() == (0,)


@pytest.mark.slow
@pytest.mark.skipif(
    "SPATIAL_HEALTH_TEST_DSN" in os.environ, reason="a standby needs clusters of the tests' own"
)
def test_on_a_hot_standby():
    with postgres_cluster() as primary:
        with (source := Database(primary.dsn)).connection:
            source.execute("CREATE EXTENSION postgis")
            source.load("t", [*parcels(3), BOWTIE])
        standby = Cluster()
        try:
            standby.run(
                "pg_basebackup", "-d", primary.dsn, "-D", standby.data, "-R", "-c", "fast", "-N"
            )
            standby.start()
            report = check(
                dsn=standby.dsn,
                table="t",
                reference_table="t",
                index_tables=["t"],
                ledger=primary.dsn,
                offenders="bad.gpkg",
            )
            assert [result.verdict for result in report.checks[:5]] == [
                "skip",
                "pass",
                "pass",
                "pass",
                "pass",
            ]
            with pytest.raises(CouldNotCheck, match=r"ledger.*read-only"):
                check(dsn=standby.dsn, table="t", ledger=standby.dsn)
        finally:
            standby.stop()
            shutil.rmtree(standby.folder)
