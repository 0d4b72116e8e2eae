"""`record=False` judges as a recorded run would, and leaves no trace."""

from pathlib import Path

import pytest
from psycopg.conninfo import make_conninfo

from spatial_health import CouldNotCheck, check
from tests.support import files
from tests.support.geometries import BOWTIE, parcels
from tests.support.ledger import Gate
from tests.support.otlp import otlp_receiver

HERE, FAR = parcels(20), parcels(20, x=600_000)


def test_history_holds_and_releases_apply_and_nothing_is_written(gate):
    gate.check(HERE, "good", load="snapshot")
    gate.check(FAR, "held", load="snapshot")
    gate.check([BOWTIE, *HERE], "released")
    gate.release("released")
    before = gate.dump()

    def look(rows, batch_id, **options):
        return gate.check(rows, batch_id, record=False, **options)

    new = look(parcels(20, x=700_000), "new", load="snapshot")
    assert (new.verdict, new.reference, new.release_command) == (
        "skip",
        "the baseline (batch good)",
        None,
    )
    assert "this run was not recorded" in new.warnings
    assert "held earlier" in look(FAR, "held", on_breach={"extent": "warn"}).why
    assert look([BOWTIE, *HERE], "released").release.reason == "an annexation"
    assert look(HERE, "held", load="snapshot", report="r.html").verdict == "pass"
    assert gate.dump() == before


def test_a_ledger_that_does_not_exist_is_not_created(gate, tmp_path):
    files.write_csv(Path("a.csv"), HERE)
    outcome = gate.cli("check", "a.csv", "--load", "snapshot", "--no-record", "--report", "r.html")
    assert (outcome.code, "no history of dataset a" in outcome.out) == (0, True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.csv", "r.html"]
    assert gate.url.startswith("sqlite") or gate.dump() == {}


def test_a_ledger_that_could_not_be_created_is_still_an_error():
    with pytest.raises(CouldNotCheck, match="ledger"):
        check(files.write_csv(Path("a.csv"), HERE), ledger="no/such/folder.db", record=False)


def test_a_ledger_of_an_earlier_format_is_read_and_not_migrated(gate):
    gate.load_format(1)
    before = gate.dump()
    report = gate.check(FAR, load="snapshot", record=False)
    assert (report.verdict, report.reference) == ("skip", "the baseline (batch clean)")
    assert gate.dump() == before


def test_a_role_that_may_only_read_can_look(db, cli):
    db.load("t", HERE, batch="good")
    db.load("t", FAR, batch="far")
    options, role = {"table": "t", "load": "snapshot"}, f"{db.name}_reader"
    db.check(batch_id="good", ledger=db.dsn, **options)
    db.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2' IN ROLE pg_read_all_data;"
        f"ALTER ROLE {role} SET default_transaction_read_only = on"
    )
    try:
        dsn = make_conninfo(db.dsn, user=role, password="hunter2")
        assert check(dsn=dsn, ledger=dsn, batch_id="far", record=False, **options).verdict == "skip"
        assert Gate(dsn, cli).show()["batch_id"] == "good"
    finally:
        db.execute(f"DROP ROLE {role}")


def test_on_call_hears_nothing_of_it(monkeypatch):
    path = files.write_csv(Path("a.csv"), HERE)
    with otlp_receiver() as collector:
        for name, value in collector.variables("http/protobuf").items():
            monkeypatch.setenv(name, value)
        for record in (False, True):
            check(path, textfile="m.prom", record=record)
            heard = Path("m.prom").exists(), bool(collector.spans), bool(collector.metrics)
            assert heard == (record,) * 3


def test_the_outputs_of_a_configured_dataset_are_left_as_its_last_run_wrote_them(cli):
    files.write_csv(Path("a.csv"), [BOWTIE])
    Path("spatial-health.toml").write_text('[datasets.a]\npath = "a.csv"\nreport = "r.html"')
    cli("check")
    before = Path("r.html").read_text()
    files.write_csv(Path("a.csv"), HERE)
    assert (
        cli("check", "--no-record").code
        == cli("check", "--no-record", "--report", "mine.html").code
        == 0
    )
    assert (Path("r.html").read_text(), Path("mine.html").exists()) == (before, True)


def test_so_are_its_clean_rows_and_its_table_of_offenders(db):
    db.load("t", [BOWTIE, *HERE])
    outputs = 'clean_rows = "clean.gpkg"\noffenders_table = "offenders"'
    Path("spatial-health.toml").write_text(f'[datasets.t]\ntable = "t"\n{outputs}')
    db.check(dataset="t", batch_id="b1")
    clean = Path("clean.gpkg").read_bytes()
    db.execute("DELETE FROM t WHERE id < 3")
    assert db.check(dataset="t", batch_id="b1", record=False).verdict == "pass"
    assert (Path("clean.gpkg").read_bytes(), db.value("SELECT count(*) FROM offenders")) == (
        clean,
        1,
    )
