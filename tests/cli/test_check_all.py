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


@pytest.mark.parametrize("flags", [["a.gpkg"], ["--dataset", "a"], ["--report", "r.html"]])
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
    assert [name for name, _ in checked(cli, "--batch-id", "2026-06-01")] == [may]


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
