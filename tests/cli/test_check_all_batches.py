"""Which batches `check --all` takes, and what it leaves in the output files."""

from pathlib import Path

import pyogrio
import pytest

from tests.cli.test_check_all import checked
from tests.support.archive import HALVED, USUAL, configure, monthly, write
from tests.support.geometries import BOWTIE, parcels
from tests.support.lots import lots

WELLS = {"path": "in/wells_*.parquet", "ledger": "runs.db"}
PATTERN = "in/wells_{}.parquet"


@pytest.mark.parametrize(("srid", "verdict"), [(25833, "fail"), (25832, "pass")])
def test_a_date_is_due_until_all_of_its_files_are_checked(cli, srid, verdict):
    configure(wells=WELLS | {"load": "incremental", "diagnose": False})
    write("in/wells_2026-03-01.parquet", lots())
    checked(cli)
    one = write("in/wells_a_2026-03-02.parquet", lots(1, first=200))
    other = lots(2, first=400).set_crs(srid, allow_override=True)
    write("in/wells_b_2026-03-02.parquet", other)
    assert cli("check", one).code == 0
    write("in/wells_2026-03-03.parquet", lots(3, first=600))
    assert [own for _, own in checked(cli)] == [verdict, "pass"]


@pytest.mark.parametrize(
    "glob", [[], ["in/wells_*_2026-01-01.parquet", "--batch-id", "2026-01-01"]]
)
def test_a_date_that_was_checked_whole_by_hand_is_not_due(cli, glob):
    configure(wells=WELLS)
    parts = [write(f"in/wells_{n}_2026-01-01.parquet", USUAL[n::2]) for n in (0, 1)]
    assert cli("check", *glob or parts, "--dataset", "wells").code == 0
    (later,) = monthly(PATTERN, USUAL, first=2)
    assert checked(cli) == [(later, "pass")]


def test_a_date_without_a_file_is_no_pass(cli):
    configure(wells=WELLS)
    monthly(PATTERN, USUAL)
    assert cli("check", "--all", "--batch-id", "2026-01-01T02:00").code == 0
    missing = cli("check", "--all", "--batch-id", "2026-02-01")
    assert (missing.code, "no file has the date" in missing.out) == (3, True)


def test_an_error_in_listing_leaves_no_earlier_outputs(cli):
    configure(wells=WELLS | {"report": "r.html", "clean_rows": "clean.parquet"})
    monthly(PATTERN, USUAL, USUAL)
    assert (cli("check", "--all").code, Path("clean.parquet").exists()) == (0, True)
    write("in/wells_old.parquet", USUAL)
    assert (cli("check", "--all").code, Path("clean.parquet").exists()) == (2, False)
    assert "<title>PASS" not in Path("r.html").read_text()


def test_the_outputs_are_those_of_the_held_batch(cli):
    configure(wells=WELLS | {"report": "r.html", "changes": "changes.gpkg"})
    monthly(PATTERN, USUAL)
    checked(cli)
    monthly(PATTERN, HALVED, USUAL[1:], first=2)
    assert [verdict for _, verdict in checked(cli)] == ["skip", "pass"]
    assert "<title>SKIP" in Path("r.html").read_text()
    assert pyogrio.read_info("changes.gpkg", layer="changes")["features"] > 1


def test_two_datasets_do_not_share_an_output(cli):
    sources = {name: {"path": write(f"{name}.parquet", USUAL[: ord(name)])} for name in "ab"}
    configure({"clean_rows": "clean.gpkg"}, **sources)
    assert checked(cli) == [(None, "pass"), (None, None)]
    assert pyogrio.read_info("clean.gpkg")["features"] == ord("a")
    assert cli("check", "--all", "--no-record").code == 0


def test_a_held_batch_does_not_keep_the_next_from_its_clean_rows(cli):
    configure(wells=WELLS | {"clean_rows": "clean.parquet", "diagnose": False})
    monthly(PATTERN, USUAL)
    checked(cli)
    (held,) = monthly(PATTERN, HALVED, first=2)
    assert checked(cli) == checked(cli) == [(held, "skip")]
    (good,) = monthly(PATTERN, USUAL, first=3)
    assert (checked(cli), Path("clean.parquet").exists()) == ([(good, "pass")], True)


def test_a_released_batch_with_an_undated_id_is_checked_again(cli):
    configure(wells=WELLS | {"diagnose": False})
    for month, layer in enumerate((USUAL, HALVED), 1):
        monthly(PATTERN, layer, first=month)
        checked(cli, "--batch-id", f"run{month}")
    assert cli("release", "--dataset", "wells", "--reason", "half were closed").code == 0
    monthly(PATTERN, HALVED[1:], first=3)
    assert checked(cli, "--batch-id", "run3") == [("run2", "pass"), ("run3", "pass")]


def test_held_rows_without_a_batch_id_stay_held(cli, db):
    configure(t={"table": "t", "dsn": db.dsn, "ledger": "runs.db", "load": "incremental"})
    db.load("t", parcels(20), batch="b1")
    checked(cli)
    db.load("t", [BOWTIE], batch=None)
    assert checked(cli) == checked(cli) == [("NULL", "skip")]


def test_all_with_a_dataset_says_which_to_drop(cli):
    configure(wells=WELLS)
    refused = cli("check", "--all", "--dataset", "wells")
    assert (refused.code, "give just --dataset" in refused.err) == (2, True)


def test_a_mistake_in_a_named_dataset_is_told(cli, webhook):
    configure(wells=WELLS | {"notify": webhook.url, "sird": 1})
    assert cli("check", "--dataset", "wels").code == 2
    assert webhook.news() == []
    assert cli("check", "--dataset", "wells").code == 2
    assert webhook.news() == ["wells: a batch could not be checked"]
