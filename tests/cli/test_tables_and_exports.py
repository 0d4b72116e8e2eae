"""The tutorial's forty tables, where the archive has other names and ids than the tables."""

import subprocess
from pathlib import Path

import pytest

from tests.support.lots import load, lots, save

LAYER = lots().rename(columns={"pin": "parcel_number", "zone": "land-use zone"})


@pytest.mark.parametrize("suffix", ["shp", "geojson", "gpkg"])
@pytest.mark.parametrize("key", [[], ["--id-column", "parcel_number"]])
def test_the_backtest_and_the_first_night_pass(cli, db, suffix, key):
    Path("archive").mkdir()
    save(LAYER, "lots.gpkg")
    for target in (*(f"archive/lots_2026-01-0{day}.{suffix}" for day in (1, 2)), f"PG:{db.dsn}"):
        subprocess.run(["ogr2ogr", target, "lots.gpkg"], check=True, capture_output=True)
    assert cli("init", "--table", "lots", "--dsn", db.dsn, "--ledger", "runs.db", *key).code == 0
    assert ('id_column = "parcel_number"' in Path("spatial-health.toml").read_text()) == bool(key)
    past = cli("backtest", "archive", "--record", "--format", "json").json["editions"]
    (night,) = cli("check", "--all", "--dsn", db.dsn, "--format", "json").json["datasets"]
    assert [own["verdict"] for own in (*past, night)] == ["pass"] * 3
    assert night["changes"]["unchanged"] == 120


def test_an_old_batch_does_not_pass_for_later_ones_that_are_gone(cli, db):
    batches = LAYER.assign(ingestion_batch_id=[f"b{n % 3}" for n in range(120)])
    load(db, "t", batches)
    Path("spatial-health.toml").write_text('[datasets.t]\ntable = "t"\nledger = "runs.db"\n')
    outcomes = []
    for gone in ("none", "b0", "b2"):
        db.execute("DELETE FROM t WHERE ingestion_batch_id = %s", [gone])
        outcomes.append(cli("check", "--all", "--dsn", db.dsn))
    assert [own.code for own in outcomes] == [0, 0, 3]
    assert "gone, though older ones remain: b2" in outcomes[2].out


def test_several_batches_do_not_share_one_file_of_clean_rows(cli, db):
    load(db, "t", LAYER.assign(ingestion_batch_id=["a", "b"] * 60))
    Path("spatial-health.toml").write_text('[datasets.t]\ntable = "t"\nclean_rows = "clean.gpkg"\n')
    refused = cli("check", "--all", "--dsn", db.dsn)
    assert (refused.code, "2 batches are due (a, b)" in refused.out) == (2, True)
