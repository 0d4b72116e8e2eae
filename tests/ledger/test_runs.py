import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from psycopg.conninfo import make_conninfo

from spatial_health import CouldNotCheck, check
from spatial_health.ledger import migrations
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points
from tests.support.ledger import Gate
from tests.support.servers import free_port

HERE, FAR = parcels(20), parcels(20, x=600_000)


def test_without_a_ledger_nothing_is_written(tmp_path):
    check(files.write_csv(tmp_path / "a.csv", HERE), load="snapshot", dataset="parcels")
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]


def test_history_lists_runs_and_the_quarantine(gate):
    for rows in (HERE, [BOWTIE], []):
        gate.check(rows)
    assert gate.listed("runs") == [("b3", "fail"), ("b2", "skip"), ("b1", "pass")]
    assert gate.listed("quarantine") == [("b2", "skip")]
    assert "validity: 1 of 1 feature" in gate.cli("history").out.partition("In quarantine")[2]


def test_a_retry_does_not_count_twice_and_a_mended_batch_leaves_quarantine(gate):
    for rows in ([BOWTIE], [BOWTIE], HERE):
        gate.check(rows, "b1", load="incremental")
    gate.check(HERE[::-1], "b1", ids=range(20, 0, -1), load="incremental")
    assert (gate.listed("runs"), gate.listed("quarantine")) == (
        [("b1", "pass"), ("b1", "skip")],
        [],
    )
    assert gate.cli("baseline", "--format", "json").json["baselines"][1]["features"] == 20


def test_concurrent_gates_lose_nothing_on_first_use(gate):
    def one(number):
        return gate.feed(HERE, f"b{number % 12}", f"{number}.csv").verdict

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(one, range(16))) == {"pass"}
    assert len(gate.listed("runs")) == 16
    assert gate.cli("baseline", "--format", "json").json["baselines"][1]["features"] == 16 * 20


def test_a_record_that_cannot_be_written_is_no_verdict_and_leaves_nothing(gate):
    gate.check(HERE)
    gate.execute("ALTER TABLE datasets RENAME TO elsewhere")  # the last thing that a run writes
    with pytest.raises(CouldNotCheck, match="ledger"):
        gate.check(HERE)
    gate.execute("ALTER TABLE elsewhere RENAME TO datasets")
    assert gate.listed("runs") == [("b1", "pass")]


@pytest.mark.parametrize(
    "url", ["no/such/folder.db", "batch.csv", "postgresql://u:hunter2@127.0.0.1:{port}/x"]
)
def test_an_unreachable_ledger_could_not_check(cli, url):
    files.write_csv(Path("batch.csv"), HERE)
    outcome = cli("check", "batch.csv", "--ledger", url.format(port=free_port()))
    assert (outcome.code, "ledger" in outcome.err, "hunter2" in outcome.err) == (3, True, False)


def test_a_newer_format_is_refused(gate):
    gate.execute("INSERT INTO ledger_format VALUES (999)")
    with pytest.raises(CouldNotCheck, match=r"format 999.*upgrade"):
        gate.check(HERE)
    assert gate.cli("history").code == 3


def test_an_older_format_is_migrated_whole_or_not_at_all(gate, monkeypatch):
    gate.check(HERE)
    scripts, step = migrations.scripts(), "ALTER TABLE runs ADD COLUMN note text;\n"
    monkeypatch.setattr(migrations, "scripts", lambda: [*scripts, step + "not sql;\n"])
    assert gate.cli("history").code == 3
    monkeypatch.setattr(migrations, "scripts", lambda: [*scripts, step])
    assert gate.listed("runs") == [("b1", "pass")]
    assert gate.execute("SELECT note FROM runs") == [(None,)]


def test_a_postgres_ledger_keeps_to_its_schema_and_needs_no_other_right(db, cli):
    role = f"{db.name}_gate"
    db.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2'; CREATE SCHEMA spatial_health AUTHORIZATION {role}"
    )
    try:
        gate = Gate(make_conninfo(db.dsn, user=role, password="hunter2"), cli)
        assert gate.cli("history").out == "Latest runs: none\nIn quarantine: none\n"
        gate.check([BOWTIE])
        assert db.value(
            "SELECT array_agg(DISTINCT schemaname) FROM pg_tables WHERE tableowner = %s", [role]
        ) == ["spatial_health"]
        assert "hunter2" not in db.value("SELECT report FROM spatial_health.runs")
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_ledger_alone_turns_the_comparison_on(gate):
    assert [gate.check(rows).verdict for rows in (HERE, FAR, HERE[:2])] == ["pass", "skip", "skip"]


def test_a_snapshot_is_compared_with_the_latest_accepted_batch(gate):
    first = gate.check(HERE, load="snapshot")
    assert (first.verdict, first.check("extent").verdict) == ("pass", None)
    verdicts = [gate.check(rows, load="snapshot").verdict for rows in (FAR, FAR, HERE)]
    assert verdicts == ["skip", "skip", "pass"]  # the held batch never became the baseline
    assert gate.check(HERE, load="snapshot").reference == "the baseline (batch b4)"
    assert gate.check(FAR, load="snapshot", dataset="other").verdict == "pass"


def test_a_file_that_is_overwritten_each_day_needs_no_batch_id(gate):
    def daily(rows):
        return check(
            files.write_csv(Path("daily.csv"), rows), ledger=gate.url, load="snapshot"
        ).verdict

    assert [daily(HERE), daily(HERE), daily(FAR)] == ["pass", "pass", "skip"]
    assert gate.release("daily.csv").code == 0
    assert daily(FAR) == "pass"


def test_an_old_batch_that_is_run_again_neither_is_held_nor_moves_the_baseline(gate):
    gate.check(HERE, "old", load="snapshot")
    gate.check(FAR, "new", load="snapshot", on_breach={"extent": "warn"})
    assert gate.check(HERE, "old", load="snapshot").verdict == "pass"
    assert gate.check(FAR, load="snapshot").verdict == "pass"


def test_a_union_only_warns_until_it_has_stopped_growing(gate):
    def extent(rows):
        return gate.feed(rows).check("extent").verdict

    growing = [extent(parcels(20, x=500_000 + 1000 * step)) for step in range(8)]
    assert growing == [None] + ["warn"] * 7
    assert [extent(HERE) for _ in range(5)] == ["pass"] * 5
    assert [extent(FAR), extent(FAR), extent(parcels(5, x=503_500))] == ["skip", "skip", "pass"]

    gate.release("b14")
    held = range(14 * 10**6, 14 * 10**6 + 20)
    assert gate.check(FAR, "b14", ids=held, load="incremental").verdict == "pass"
    # It adds its own place, and not the space between.
    assert [extent(parcels(5, x=x)) for x in (600_000, 590_000, 700_000)] == [
        "pass",
        "skip",
        "skip",
    ]


def test_the_tiles_of_one_batch_cannot_settle_the_union(gate):
    for number, rows in enumerate([*(parcels(20, x=500_000 + n) for n in range(8)), FAR]):
        assert gate.check(rows, "survey", f"{number}.csv", load="incremental").verdict == "pass"


def test_data_that_is_held_on_a_second_look_leaves_the_baseline(gate):
    gate.check(HERE, load="incremental")
    gate.check([*FAR, BOWTIE], "lax", load="incremental", thresholds={"max_invalid_ratio": 0.5})
    gate.check([*FAR, BOWTIE], "lax", load="incremental")
    assert [
        row["features"] for row in gate.cli("baseline", "--format", "json").json["baselines"]
    ] == [20, 20]


def test_a_baseline_can_be_reset(gate):
    gate.check(HERE, load="snapshot")
    assert "500000 5700000" in gate.cli("baseline", "--dataset", "parcels").out
    assert gate.cli("baseline", "--dataset", "parcles", "--reset", "--reason", "r").code == 2
    assert "empty" in gate.cli("baseline", "--dataset", "parcels", "--reset", "--reason", "r").out
    assert "none is left in its baseline" in gate.check(FAR, "anew", load="snapshot").why
    gate.release("anew")
    verdicts = [gate.check(FAR, "anew", load="snapshot"), gate.check(HERE, load="snapshot")]
    assert [report.verdict for report in verdicts] == ["pass", "skip"]
    assert len(gate.listed("runs")) == 4


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
def test_a_large_reference_is_profiled_once(gate, db, load):
    db.load("master", HERE)
    arguments = ["--dataset", "parcels", "--dsn", db.dsn, "--reference-table", "master"]
    assert gate.cli("baseline", *arguments, "--from-reference").code == 0
    scans = db.scans("master")
    assert gate.check(FAR, load=load).verdict == "skip"
    assert gate.check(FAR, load=load, dsn=db.dsn, reference_table="master").verdict == "skip"
    assert gate.check(HERE, load=load).verdict == "pass"
    assert db.scans("master") == scans


def test_a_release_passes_the_batch_and_moves_the_baseline(gate):
    gate.check(HERE, load="snapshot")
    assert "--batch-id 'b 2'" in gate.check(FAR, "b 2", load="snapshot").release_command
    assert gate.release("b 2", "--by", "the surveyor").code == 0
    assert gate.listed("quarantine") == []
    for _ in range(2):
        report = gate.check(FAR, "b 2", load="snapshot")
        assert (report.verdict, report.release.by, report.release.reason) == (
            "pass",
            "the surveyor",
            "an annexation",
        )
    assert [gate.check(rows, load="snapshot").verdict for rows in (HERE, FAR)] == ["skip", "pass"]


@pytest.mark.parametrize("in_table", [False, True])
def test_a_release_covers_only_the_data_that_was_judged(gate, db, in_table):
    def judged(rows, batch_id="b1", ids=None):
        if not in_table:
            return gate.check(rows, batch_id, ids=ids).verdict
        db.execute("DROP TABLE IF EXISTS t")
        db.load("t", rows, batch=batch_id)
        return db.check(table="t", batch_id=batch_id, ledger=gate.url).verdict

    rows = [BOWTIE, *HERE]
    judged(rows)
    gate.release("b1")
    # The same count, extent and faults: only one vertex has moved.
    changed = [BOWTIE, HERE[0], HERE[1].replace("500030 5700010", "500029 5700009"), *HERE[2:]]
    reordered = judged(rows[::-1], ids=range(len(rows), 0, -1))
    assert [reordered, judged(changed), judged(rows, "b2")] == ["pass", "skip", "pass"]


def test_a_release_does_not_cover_a_breach_that_came_later(gate):
    gate.check([BOWTIE, *HERE], "b1")
    gate.release("b1")
    reference = files.write_csv(Path("reference.csv"), FAR)
    assert gate.check([BOWTIE, *HERE], "b1", reference=reference).verdict == "skip"
    assert gate.check([BOWTIE, *HERE], "b1", srid=4326).verdict == "fail"


def test_one_item_of_a_batch_can_be_released(gate):
    for name in ("1.csv", "11.csv"):
        gate.check([BOWTIE], "survey", name, [name])
    assert gate.release("survey", "--item", "1.csv").out.count("Released") == 1
    assert [
        gate.check([BOWTIE], "survey", name, [name]).verdict for name in ("1.csv", "11.csv")
    ] == [
        "pass",
        "skip",
    ]


def test_what_cannot_be_released_says_why(gate):
    gate.check(HERE, "good")
    gate.check(HERE + points((4, 45)), "mixed")
    gate.check([BOWTIE], "twice")
    gate.check([BOWTIE], "twice", dataset="roads")
    for batch_id, why in (
        ("good", "passed"),
        ("mixed", "must be fixed"),
        ("x", "no batch 'x'"),
        ("twice", "parcels, roads"),
    ):
        outcome = gate.release(batch_id)
        assert (outcome.code, why in outcome.err) == (2, True)
    assert (
        gate.cli("release", "--batch-id", "twice", "--dataset", "roads", "--reason", " ").code == 2
    )


def test_the_ledger_may_come_from_the_config_or_the_environment(cli, monkeypatch):
    files.write_csv(Path("a.csv"), HERE)
    Path("etc").mkdir()
    Path("etc/gate.toml").write_text('[datasets.p]\npath = "../a.csv"\nledger = "runs.db"')
    cli("check", "--config", "etc/gate.toml")
    assert len(cli("history", "--config", "etc/gate.toml", "--format", "json").json["runs"]) == 1
    monkeypatch.setenv("SPATIAL_HEALTH_LEDGER", "etc/runs.db")
    cli("check", "a.csv")
    with closing(sqlite3.connect("etc/runs.db")) as ledger:
        assert ledger.execute("SELECT dataset FROM runs ORDER BY id").fetchall() == [("p",), ("a",)]
