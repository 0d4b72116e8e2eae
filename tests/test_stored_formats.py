"""What earlier releases stored keeps opening. The files in `stored/` are never edited."""

import tomllib
from pathlib import Path

from spatial_health.config import datasets as config
from tests.support.geometries import BOWTIE, SLIGHT_BOWTIE, parcels

STORED = Path(__file__).with_name("stored")


def test_a_ledger_of_format_1(gate, db):
    gate.load_format_1()
    assert gate.listed("runs") == [("moved", "skip"), ("bowtie", "skip"), ("clean", "pass")]
    assert gate.listed("quarantine") == [("moved", "skip")]
    assert gate.cli("history", "--format", "json").json["runs"][0]["causes"][0]["kind"] == "shifted"
    db.load("t", [*parcels(19), BOWTIE], batch="bowtie")
    db.load("t", parcels(20, x=600_000), batch="new")
    options = {"table": "t", "ledger": gate.url, "dataset": "parcels", "load": "snapshot"}
    assert db.check(batch_id="new", **options).reference == "the baseline (batch clean)"
    assert db.check(batch_id="bowtie", **options).release.reason == "known fault"

    # Its quarantine holds under any options, and its baselines still hold what they did.
    db.load("t", parcels(20, x=600_000), batch="moved")
    assert db.check(batch_id="moved", **options | {"load": None}).verdict == "skip"
    assert gate.baseline("incremental")["bounds"] == [500_000, 5_700_000, 500_190, 5_700_030]
    assert gate.execute("SELECT max(version) FROM ledger_format") == [(2,)]


def test_a_repair_backup_of_format_1(cli, db):
    db.execute((STORED / "repair_backups_1.sql").read_text())
    assert cli("repair", "--dsn", db.dsn, "--undo", "first", "--apply").code == 0
    assert db.value("SELECT ST_AsEWKT(geom) FROM t") == SLIGHT_BOWTIE


def test_a_config_of_the_first_release():
    (dataset,) = config.read_datasets(STORED / "config_1.toml").values()
    assert (
        dataset.model_fields_set
        == tomllib.loads((STORED / "config_1.toml").read_text())["datasets"]["parcels"].keys()
    )
