import tomllib
from pathlib import Path

import pandas as pd
import pyogrio
import pytest

from tests.support.archive import USUAL, monthly, write
from tests.support.cadastre import ADDRESSES, PARCELS, PINS, load

TOML = Path("spatial-health.toml")
OWNERS = pd.DataFrame({"pin": PINS[:25] + PINS[:5], "share": 0.5})


def stored():
    return tomllib.loads(TOML.read_text())["datasets"]


def county(path, addresses=ADDRESSES):
    for name, layer in {"parcels": PARCELS, "addresses": addresses, "owners": OWNERS}.items():
        pyogrio.write_dataframe(layer, path, layer=name)
    return path


@pytest.fixture
def gis(db):
    db.execute("CREATE SCHEMA gis; CREATE TABLE gis.codes (code text)")
    load(db, "gis.parcels", PARCELS)
    load(db, "gis.addresses", ADDRESSES)
    return db


def test_a_pattern_of_tables_gives_a_short_dataset_for_each_with_keys_and_links(cli, gis):
    gis.execute(
        "ALTER TABLE gis.parcels DROP CONSTRAINT IF EXISTS parcels_pkey, ADD PRIMARY KEY (pin)"
    )
    init = "init", "--dsn", gis.dsn, "--table", "gis.*", "--ledger", "password=hunter2"
    assert "address_no is unique (set id_column to require that)" in cli(*init).out
    assert {name: own.get("id_column") for name, own in stored().items()} == {
        "gis_addresses": None,
        "gis_parcels": "pin",
    }
    assert stored()["gis_addresses"]["expect"]["references"] == {"pin": "gis.parcels.pin"}
    assert "expect" not in stored()["gis_parcels"]
    first = TOML.read_text()
    assert (len(first.splitlines()) < 32, "hunter2" in first) == (True, False)

    load(gis, 'gis."Parcels ""new"""', PARCELS)
    load(gis, "gis.parcels_new", PARCELS)
    gis.execute("CREATE TABLE gis.broken (a geometry, b geometry)")
    again = cli(*init)
    assert (again.code, "left out 'gis_broken'" in again.err, "already has 2" in again.out) == (
        2,
        True,
        True,
    )
    assert (TOML.read_text().startswith(first), len(stored())) == (True, 4)
    assert cli("check", "--all", "--dsn", gis.dsn).code == 0
    assert "no table with geometry matches" in cli(*init[:4], "gis.c*").err


@pytest.mark.parametrize("kind", ["file", "folder", "schema"])
def test_a_delivery_gives_one_dataset_with_the_links_that_hold(cli, kind, request):
    connection = []
    if kind == "schema":
        source, connection = ["--schema", "gis"], ["--dsn", request.getfixturevalue("gis").dsn]
    elif kind == "folder":
        write("in/parcels.shp", PARCELS)
        write("in/addresses.parquet", ADDRESSES)
        source = ["in"]
    else:
        source = [county("county_2026-03-01.gpkg")]
    assert cli("init", *source, *connection, "--dataset", "county").code == 0
    layers = stored()["county"]["layers"]
    assert not any("id_column" in own for own in layers.values())  # the gate finds a key itself
    assert layers["addresses"]["expect"]["references"] == {"pin": "parcels.pin"}
    assert layers["addresses"]["expect"]["within_by"] == "pin"
    assert cli("check", "--all", *connection).code == 0


def test_no_enclosure_is_proposed_that_does_not_hold(cli):
    cli("init", county("county.gpkg", ADDRESSES.assign(pin=PINS[1:11] * 2)))
    layers = stored()["county"]["layers"]
    assert "within_by" not in layers["addresses"]["expect"]
    assert layers["owners"]["expect"]["references"] == {"pin": "parcels.pin"}
    assert cli("check", "--all").code == 0


def test_a_folder_gives_a_dataset_for_each_layer_and_the_parts_of_one_stay_one(cli):
    monthly("in/parcels_{}.gpkg", PARCELS[:3], PARCELS)
    monthly("in/parcels_planned_{}.gpkg", PARCELS[:5], first=2)
    write("in/addresses.shp", ADDRESSES)
    write("in/wells/north.parquet", USUAL[:10])
    write("in/wells/south.parquet", USUAL[10:25])
    assert cli("init", "in").code == 0
    listed = cli("check", "--all", "--format", "json").json["datasets"]
    assert {each["dataset"]: (each["verdict"], each["features"]) for each in listed} == {
        "addresses": ("pass", 20),
        "parcels": ("pass", 30),
        "parcels_planned": ("pass", 5),
        "wells": ("pass", 25),
    }
    assert "already has 4" in cli("init", "in").out
    TOML.unlink()
    cli("init", "in/wells")
    assert [own["path"] for own in stored().values()] == ["in/wells"]


def test_copies_of_a_schema_are_replayed_for_its_tables_and_for_it_as_a_delivery(cli, gis):
    gis.execute("DROP TABLE gis.codes")
    Path("past").mkdir()
    county("past/gis_2026-01-01.gpkg")
    county("past/gis_2026-02-01.gpkg", ADDRESSES.assign(pin="gone"))
    for source, expected in (
        (
            ["--table", "gis.*"],
            [("gis_addresses", "pass"), ("gis_addresses", "skip"), *[("gis_parcels", "pass")] * 2],
        ),
        (["--schema", "gis"], [("gis", "pass"), ("gis", "skip")]),
    ):
        TOML.unlink(missing_ok=True)
        cli("init", *source, "--dsn", gis.dsn)
        listed = cli("backtest", "past", "--format", "json").json["editions"]
        assert [(each["dataset"], each["verdict"]) for each in listed] == expected
