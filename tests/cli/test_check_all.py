import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.archive import EMPTY, HALVED, USUAL, configure, monthly, write
from tests.support.geometries import BOWTIE, parcels
from tests.support.receivers import Webhook


def checked(cli, *arguments):
    listed = cli("check", "--all", *arguments, "--format", "json").json["datasets"]
    return [(each["batch_id"], each["verdict"]) for each in listed]


def test_it_goes_on_after_a_dataset_that_breaks_and_exits_with_the_worst(cli, db):
    db.load("good", parcels(3))
    db.load("held", [BOWTIE])
    added = [
        ("good", {"table": "good"}, 0, "PASS"),
        ("held", {"table": "held"}, 99, "SKIP"),
        ("gone", {"table": "gone"}, 3, "ERROR"),
        ("misspelt", {"table": "good", "id_column": "pn"}, 2, "ERROR"),
        ("empty", {"path": write("empty.parquet", EMPTY)}, 1, "FAIL"),
    ]
    for count, (*_, code, _mark) in enumerate(added, 1):
        configure(**{name: own for name, own, *_ in reversed(added[:count])})
        outcome = cli("check", "--all", "--dsn", db.dsn, "--ledger", "runs.db")
        assert outcome.code == code
    lines = outcome.out.splitlines()
    assert [line.split()[:2] for line in lines if line[:1].isalpha()] == [
        [mark, name] for name, _, _, mark in reversed(added)
    ]
    assert "spatial-health release --dataset held" in outcome.out
    assert lines[-1] == "5 datasets: 1 passed, 1 held, 1 failed, 2 could not be checked"


def test_each_edition_that_has_arrived_is_a_batch_of_its_own(cli):
    configure(wells={"path": "in/wells_*.parquet", "ledger": "runs.db"})
    pattern = "in/wells_{}.parquet"
    _, february = monthly(pattern, USUAL, USUAL)
    assert checked(cli) == checked(cli) == [(february, "pass")]

    march, april, may = monthly(pattern, HALVED, USUAL, USUAL, first=3)
    Path(april).rename("whole")
    Path(april).symlink_to("not yet")
    assert checked(cli) == [(march, "skip"), (april, None)]
    Path("whole").rename(april)
    write(march, USUAL)
    assert checked(cli) == [(march, "pass"), (april, "pass"), (may, "pass")]
    assert checked(cli, "--batch-id", "2026-02-01", "--no-record") == [("2026-02-01", "pass")]


def test_a_glob_of_parts_without_dates_stays_one_batch(cli):
    write("in/a.parquet", USUAL[:20])
    write("in/b_2026-01-01.parquet", USUAL[20:50])
    configure(wells={"path": "in/*.parquet"})
    (report,) = cli("check", "--all", "--format", "json").json["datasets"]
    assert report["features"] == 50


def test_an_undated_file_among_editions_is_named_and_a_document_is_not(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    write("in/wells_2026-01-01.parquet", USUAL[:20])
    write("in/wells_2026-02-01.parquet", USUAL[:30])
    (tmp_path / "in/notes.pdf").write_text("about the wells")
    configure(wells={"path": "~/in/*"})
    (report,) = cli("check", "--all", "--format", "json").json["datasets"]
    assert report["features"] == 30

    write("in/wells_latest.parquet", USUAL[:30])
    outcome = cli("check", "--all")
    assert (outcome.code, "wells_latest.parquet with none" in outcome.out + outcome.err) == (
        2,
        True,
    )


@pytest.mark.parametrize("flags", [["a.gpkg"], ["--report", "r.html"]])
def test_what_is_about_one_dataset_is_refused(cli, flags):
    configure(a={"path": "a.gpkg"})
    outcome = cli("check", "--all", *flags)
    assert (outcome.code, "is about one dataset" in outcome.err) == (2, True)


def test_nothing_to_check_is_no_pass(cli):
    assert cli("check", "--all").code == 2
    configure()
    assert cli("check", "--all").code == 2


def test_an_edition_that_comes_late_or_is_corrected_or_released_is_checked(cli):
    configure(wells={"path": "in/wells_*.parquet", "ledger": "runs.db", "diagnose": False})
    pattern = "in/wells_{}.parquet"
    _, february = monthly(pattern, EMPTY, USUAL)
    assert checked(cli) == [(february, "pass")]
    april, may = monthly(pattern, HALVED, USUAL, first=4)
    assert checked(cli) == [(april, "skip"), (may, "pass")]
    (march,) = monthly(pattern, EMPTY, first=3)
    assert checked(cli) == [(march, "fail")]
    write(march, USUAL)
    cli("release", "--batch-id", april, "--reason", "half were closed")
    assert checked(cli) == [(march, "pass"), (april, "pass")]


@pytest.mark.parametrize(
    ("mistake", "is_told"),
    [({"sird": 1}, True), ({"report": "a.parquet"}, True), ({"notify": "none://x"}, False)],
)
def test_a_mistake_in_one_dataset_stops_no_other_and_is_not_hidden(cli, mistake, is_told):
    with Webhook() as webhook:
        shared = {"path": write("a.parquet", USUAL[:9]), "ledger": "runs.db", "notify": webhook.url}
        configure(shared, bad={}, good={})
        assert cli("check", "--all").code == 0
        configure(shared, bad=mistake, good={})
        assert checked(cli) == checked(cli) == [(None, None), (None, "pass")]
        assert webhook.news() == ["bad: a batch could not be checked"] * is_told
    listed = cli("status", "--format", "json").json["datasets"]
    assert [each["state"] for each in listed] == ["could_not_check", "passed"]
    assert cli("show", "--dataset", "good").code == 0


def copied(source, target):
    """As `rsync -a` does, from a server that wrote it long ago."""
    shutil.copyfile(source, target)
    os.utime(target, (1e9, 1e9))


def without_stamps():
    """As a ledger is that an earlier release has written."""
    with closing(sqlite3.connect("runs.db")) as ledger, ledger:
        ledger.execute("DELETE FROM stamps")


@pytest.mark.parametrize("meanwhile", [lambda: None, without_stamps])
def test_a_late_edition_with_an_old_time_is_checked(cli, meanwhile):
    configure(wells={"path": "in/wells_*.parquet", "ledger": "runs.db", "diagnose": False})
    january, march = (write(f"in/wells_2026-0{n}-01.parquet", USUAL) for n in (1, 3))
    assert checked(cli) == [(march, "pass")]
    meanwhile()
    copied(write("late.parquet", HALVED), february := "in/wells_2026-02-01.parquet")
    assert checked(cli) == [(february, "skip")]
    for file in january, february, march:
        Path(file).chmod(0o600)
    os.utime(february)
    assert checked(cli) == [(march, "pass")]
    copied(write("late.parquet", EMPTY), january)
    assert checked(cli) == [(january, "fail")]


def test_a_folder_that_is_moved_into_place_is_checked(cli):
    configure(wells={"path": "in/*/wells.parquet", "ledger": "runs.db", "diagnose": False})
    write("waiting/wells.parquet", HALVED)
    write("in/2026-03-01/wells.parquet", USUAL)
    checked(cli)
    Path("waiting").rename("in/2026-02-01")
    assert checked(cli) == [("in/2026-02-01/wells.parquet", "skip")]


@pytest.mark.parametrize("meanwhile", [lambda: None, without_stamps])
def test_a_new_sidecar_of_the_same_size_and_time_is_checked(cli, meanwhile):
    configure(wells={"path": "in/wells_*.shp", "ledger": "runs.db", "diagnose": False})
    layer = USUAL[["pin", "geometry"]].assign(depth=USUAL.pin + 0.5)
    for month in 1, 2, 3:
        (latest,) = monthly("in/wells_{}.shp", layer, first=month)
        os.utime(latest.replace(".shp", ".dbf"), (1e9, 1e9))
        assert checked(cli) == [(latest, "pass")]
    meanwhile()
    write("other.shp", layer.assign(depth=layer.depth * 100))
    copied("other.dbf", "in/wells_2026-02-01.dbf")
    assert checked(cli) == [("in/wells_2026-02-01.shp", "skip")]


def test_a_ledger_that_cannot_be_read_is_not_taken_for_an_empty_one(cli):
    configure(wells={"path": "in/wells_*.parquet", "ledger": "runs.db"})
    monthly("in/wells_{}.parquet", USUAL)
    Path("runs.db").write_text("no database" * 20)
    assert cli("check", "--all").code == 3


@pytest.fixture
def appended(db, monkeypatch):
    """Adds a batch of new rows, among the earlier ones, to the table of a feed."""
    for name, value in db.libpq_variables.items():
        monkeypatch.setenv(name, value)
    configure(t={"table": "t", "ledger": "runs.db", "load": "incremental", "diagnose": False})
    shifts = iter(range(1, 10))

    def load(batch, *bad, table="t"):
        db.load(table, [*parcels(20, x=500_000 + next(shifts)), *bad], batch=batch)

    return load


def test_a_bad_batch_is_not_lost_among_the_rows_of_an_append_table(cli, db, appended):
    db.load("t", parcels(400), batch="b1")
    Path("spatial-health.toml").unlink()
    assert cli("init", "--table", "t", "--ledger", "runs.db").code == 0
    assert checked(cli) == [("b1", "pass")]
    db.load("t", [BOWTIE], batch="b2")
    assert checked(cli) == [("b2", "skip")]


def test_each_batch_of_a_table_is_checked_when_it_is_new_or_changed_or_released(cli, db, appended):
    appended("b10")
    appended("b9")
    assert checked(cli, "--no-record") == checked(cli) == [("b9", "pass"), ("b10", "pass")]
    assert checked(cli) == [("b10", "pass")]
    appended("b11", BOWTIE)
    appended("b12")
    assert checked(cli) == [("b11", "skip"), ("b12", "pass")]
    db.load("t", [BOWTIE, None], batch="b9")
    cli("release", "--batch-id", "b11", "--reason", "known")
    assert checked(cli) == [("b9", "skip"), ("b11", "pass")]
    db.execute("DELETE FROM t WHERE ingestion_batch_id = 'b9' AND id > 80 + 1")
    db.execute("UPDATE t SET geom = NULL WHERE id = 1")
    assert checked(cli) == [("b9", "pass"), ("b10", "skip")]


def test_batches_that_another_command_has_checked_are_not_new(cli, db, appended):
    for batch in "first", "and then", "at last":
        appended(batch)
    assert cli("check", "--dataset", "t", "--batch-id", "first").code == 0
    assert checked(cli) == [("and then", "pass"), ("at last", "pass")]


def test_rows_without_a_batch_id_are_a_batch(cli, db, appended):
    appended(None)
    assert checked(cli) == [(None, "pass")]
    appended("2026-03-01")
    appended(" ", BOWTIE)
    listed = cli("check", "--all", "--format", "json").json["datasets"]
    assert [(own["batch_id"], own["features"], own["verdict"]) for own in listed] == [
        ("NULL", 41, "skip"),
        ("2026-03-01", 20, "pass"),
    ]
    db.execute("TRUNCATE t")
    assert checked(cli) == [(None, "fail")]


@pytest.mark.parametrize("kind", ["date", "timestamptz"])
def test_batch_ids_of_other_types_in_a_view(cli, db, appended, monkeypatch, kind):
    appended("2026-03-02")
    appended("2026-03-01")
    db.execute(
        f"CREATE VIEW v AS SELECT id, geom, (ingestion_batch_id || ' 12:00+00')::{kind} AS \"Day\" FROM t"
    )
    configure(v={"table": "v", "batch_column": "Day", "ledger": "runs.db", "load": "incremental"})
    first, second = checked(cli)
    assert (first[0][:10], first[1], second[1]) == ("2026-03-01", "pass", "pass")
    monkeypatch.setenv("PGTZ", "Pacific/Auckland")
    assert checked(cli) == [second]


def test_each_batch_of_a_schema_is_a_delivery(cli, db, appended):
    db.execute("CREATE SCHEMA s; CREATE TABLE s.codes AS SELECT 1 AS code")
    feeds = {name: {"load": "incremental"} for name in "ab"}
    configure(s={"schema": "s", "ledger": "runs.db", "layers": feeds, "diagnose": False})
    for batch in "1", "2":
        appended(batch, table="s.a")
        appended(batch, table="s.b")
    assert checked(cli) == [("1", "pass"), ("2", "pass")]
    assert checked(cli) == [("2", "pass")]
    db.load("s.b", [BOWTIE], batch="1")
    assert checked(cli) == [("1", "skip")]


def test_a_table_whose_batches_cannot_be_listed_is_not_checked_whole(cli, appended):
    appended("b1")
    shared = {"table": "t", "ledger": "runs.db", "clean_rows": "t.parquet"}
    configure(shared, t={})
    assert (cli("check", "--all").code, Path("t.parquet").exists()) == (0, True)
    configure(shared, t={"batch_column": "bacth"})
    assert (cli("check", "--all").code, Path("t.parquet").exists()) == (2, False)
    assert cli("status", "--format", "json").json["datasets"][0]["state"] == "could_not_check"


def test_each_load_of_an_overwritten_source_is_one_run(cli):
    def run(layer):
        write("wells.parquet", layer)
        (report,) = cli("check", "--all", "--format", "json").json["datasets"]
        return report["run_id"], report["verdict"]

    configure(wells={"path": "wells.parquet", "ledger": "runs.db", "diagnose": False})
    assert [run(USUAL), run(USUAL), run(HALVED), run(USUAL[1:])] == [
        *((1, "pass"), (1, "pass"), (2, "skip"), (3, "pass"))
    ]
    assert cli("status").code == 0


def test_a_label_for_the_night_brings_no_edition_back(cli):
    configure(wells={"path": "in/wells_*.parquet", "ledger": "runs.db"})
    for month, label in enumerate(("first", "second", "third"), 1):
        monthly("in/wells_{}.parquet", USUAL, first=month)
        assert checked(cli, "--batch-id", label) == [(label, "pass")]
