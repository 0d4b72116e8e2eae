"""What the commands take from the config file, and which files they replace."""

from pathlib import Path

import pytest

from tests.support.archive import configure
from tests.support.exporter import exporter
from tests.support.lots import lots, save

TOML = Path("spatial-health.toml")
EARLIEST_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


def test_the_exporter_leaves_out_the_datasets_of_another_ledger(cli, tmp_path):
    source = {"path": str(save(lots(), "a.gpkg"))}
    configure(source, a={"ledger": "a.db"}, b={"ledger": "b.db"}, new={"ledger": "a.db"})
    assert cli("check", "--dataset", "a").code == 0
    with exporter(tmp_path, "--ledger", "a.db") as scrape:
        assert {sample.labels.get("dataset") for sample in scrape().all} == {None, "a", "new"}


def test_status_prints_one_object_if_its_page_is_refused(cli):
    cli("check", save(lots(), "a.gpkg"), "--ledger", "runs.db")
    refused = cli("status", "--ledger", "runs.db", "--format", "json", "--report", "a.gpkg")
    assert (refused.code, refused.json["verdict"]) == (2, None)


def test_an_escaped_variable_in_a_receiver_is_literal(cli, webhook):
    configure(a={"path": str(save(lots(), "a.gpkg")), "notify": webhook.url + "$${x}"})
    assert cli("check").code == 0


def test_init_reads_with_the_default_crs(cli):
    TOML.write_text("[defaults]\nassume_srid = 25832\n")
    added = cli("init", save(lots().set_crs(None, allow_override=True), "a.parquet"))
    assert (added.code, "assume_srid" in added.out) == (0, False)
    assert TOML.read_text().count("assume_srid") == 1


def test_a_baseline_of_no_dataset_keeps_no_private_column(cli):
    TOML.write_text('[defaults]\nprivate_columns = ["price"]\n')
    where = "--dataset", "b", "--ledger", "runs.db"
    reference = save(lots(), "b.gpkg")
    assert cli("baseline", *where, "--from-reference", "--reference", reference).code == 0
    TOML.unlink()
    later = cli(
        "check", save(lots().assign(price=1.0), "b.gpkg"), "--ledger", "runs.db", "--format", "json"
    )
    assert later.json["changes"]["edited"] == 0


@pytest.mark.parametrize(
    ("flag", "name", "text", "is_replaced"),
    [
        ("--report", "index.html", "<!doctype html><h1>My site</h1>", False),
        ("--report", "index.html", EARLIEST_PAGE, True),
        ("--textfile", "a.prom", "# HELP backup_ok Whether it ran.\nbackup_ok 1\n", False),
        ("--textfile", "a.prom", "# HELP gis_threshold The limit.\n", True),
    ],
)
def test_only_our_own_pages_and_metrics_are_replaced(cli, flag, name, text, is_replaced):
    Path(name).write_text(text)
    codes = {cli("check", save(lots(), "a.gpkg"), flag, name).code for _ in range(2)}
    assert (codes, Path(name).read_text() != text) == ({0 if is_replaced else 2}, is_replaced)
