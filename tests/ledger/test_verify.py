"""`verify` ties a pass to the very data that is published."""

from pathlib import Path

import numpy as np
import psycopg
import pytest
import rasterio

from spatial_health import ConfigError, check, verify
from tests.support.files import write_wkb_parquet
from tests.support.ledger import with_former_hashes
from tests.support.lots import load, lots, save, shifted, wrecked
from tests.support.rasters import terrain, write_raster

OWN = {"dataset": "lots", "ledger": "runs.db"}
FLAGS = "--dataset", "lots", "--ledger", "runs.db"


@pytest.mark.parametrize("name", ["lots.parquet", "lots.gpkg", "lots.csv"])
def test_only_the_very_data_that_passed_is_accepted(cli, name):
    report = check(save(lots(), name), **OWN)
    found = cli("verify", save(lots()[::-1], f"copy of {name}"), *FLAGS, "--format", "json")
    assert (found.code, found.json["run_id"]) == (0, report.run_id)
    assert found.json["fingerprint"] == report.fingerprint == report.to_dict()["fingerprint"]

    edited = lots()
    edited.loc[7, "price"] += 0.01
    relabelled = lots().set_crs(25833, allow_override=True)
    for other in (lots()[1:], edited, relabelled, shifted(lots(), 0.001)):
        done = cli("verify", save(other, name), *FLAGS)
        assert (done.code, "no run of dataset lots has judged this data" in done.out) == (99, True)


def test_it_follows_holds_and_decisions(cli):
    check(save(lots(), "a.parquet"), batch_id="1", **OWN)
    check(held := save(wrecked(lots()), "b.parquet"), batch_id="2", **OWN)
    assert "is held by run 2" in verify(held, **OWN).why

    cli("release", "--batch-id", "2", "--reason", "right", *FLAGS)
    assert (bool(found := verify(held, **OWN)), "checked again" in found.why) == (False, True)
    check(held, batch_id="2", **OWN)
    assert verify(held, **OWN)
    assert verify("a.parquet", **OWN)
    assert not verify(held, batch_id="1", **OWN)

    cli("reject", "--batch-id", "2", "--reason", "wrong after all", *FLAGS)
    assert "wrong after all" in verify(held, **OWN).why
    cli("baseline", "--forget", "1", "--reason", "a test", *FLAGS)
    assert not verify("a.parquet", **OWN)


def test_a_delivery_is_verified_as_a_whole():
    for layer in ("a", "b"):
        lots(ord(layer)).to_file("town.gpkg", layer=layer)
    report = check("town.gpkg", **OWN)
    assert verify("town.gpkg", **OWN).fingerprint == report.fingerprint
    assert verify("town.gpkg", **OWN)
    lots(ord("b"))[1:].to_file("town.gpkg", layer="b")
    assert not verify("town.gpkg", **OWN)


def test_a_missing_ledger_accepts_nothing_and_is_not_created(cli, tmp_path):
    assert cli("verify", save(lots(), "a.parquet"), *FLAGS).code == 99
    assert not (tmp_path / "runs.db").exists()


@pytest.fixture
def staging(db):
    load(db, "staging", lots(), ", fee numeric DEFAULT 5")
    report = check(dsn=db.dsn, ledger=db.dsn, table="staging", dataset="lots")
    assert verify(dsn=db.dsn, ledger=db.dsn, table="staging", dataset="lots").fingerprint == (
        report.fingerprint
    )
    return {"table": "staging", "dataset": "lots"}


@pytest.mark.parametrize("change", ["fee = -fee", "geom = ST_SetSRID(geom, 25833)", "zone = NULL"])
def test_a_table_that_was_changed_is_refused(db, staging, change):
    db.execute(f"UPDATE staging SET {change} WHERE pin = 'P00007'")
    with psycopg.connect(db.dsn) as connection:
        assert not verify(connection=connection, **staging)


def test_a_reload_after_verify_does_not_reach_what_is_published(db, staging):
    with psycopg.connect(db.dsn) as connection:
        assert verify(connection=connection, **staging)
        db.execute("DELETE FROM staging WHERE pin > 'P00050'")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            db.execute("SET lock_timeout = '100ms'; TRUNCATE staging")
        connection.execute("CREATE TABLE published AS SELECT * FROM staging")
        assert connection.execute("SHOW enable_sort").fetchone() == ("on",)
    assert db.value("SELECT count(*) FROM public.published") == len(lots())


def test_a_transaction_that_has_begun_keeps_its_work_and_locks_the_table(db, staging):
    with psycopg.connect(db.dsn) as connection:
        connection.execute("CREATE TABLE published (LIKE staging)")
        assert verify(connection=connection, **staging)
        with pytest.raises(psycopg.errors.LockNotAvailable):
            db.execute("SET lock_timeout = '100ms'; DELETE FROM staging")
        connection.execute("INSERT INTO published SELECT * FROM staging")
    assert db.value("SELECT count(*) FROM public.published") == len(lots())


def test_a_connection_without_a_transaction_is_refused(db, staging):
    with (
        psycopg.connect(db.dsn, autocommit=True) as own,
        pytest.raises(ConfigError, match="autocommit"),
    ):
        verify(connection=own, **staging)


Z_TO_M = "geom = replace(ST_AsEWKT(geom), 'POLYGON', 'POLYGONM')::geometry"


@pytest.fixture
def in_3d(db):
    generated = "serial", "uuid DEFAULT gen_random_uuid()", "timestamptz DEFAULT now()"
    load(db, "staging", lots(), "".join(f", made_{n} {own}" for n, own in enumerate(generated)))
    db.execute("ALTER TABLE staging ALTER made_0 DROP NOT NULL")
    db.execute("UPDATE staging SET geom = ST_Force3D(geom, 7)")
    return {"dsn": db.dsn, "table": "staging", **OWN}


@pytest.mark.parametrize("rows", ["true", "pin = 'P00007'"])
@pytest.mark.parametrize("change", [Z_TO_M, "made_0 = NULL", "made_1 = NULL", "made_2 = NULL"])
def test_heights_turned_into_measures_and_lost_generated_values_count(db, in_3d, change, rows):
    check(**in_3d)
    db.execute("UPDATE staging SET made_1 = DEFAULT, made_2 = DEFAULT")
    assert verify(**in_3d)
    db.execute(f"UPDATE staging SET {change} WHERE {rows}")
    assert not (found := verify(**in_3d))
    assert check(**in_3d).fingerprint == found.fingerprint


def masked_raster(how, hidden_row, opacity=0):
    grey = (terrain() - 200).clip(1, 250).astype("uint8")
    mask = np.full_like(grey, 255)
    mask[hidden_row] = opacity
    if how == "alpha":
        return write_raster("tile.tif", np.array([grey, mask]), alpha="YES")
    write_raster("tile.tif", grey)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=how == "internal"),
        rasterio.open("tile.tif", "r+") as file,
    ):
        file.write_mask(mask)
    return "tile.tif"


@pytest.mark.parametrize(
    ("how", "before", "after"),
    [*((how, [3], [4]) for how in ("alpha", "internal", "sidecar")), ("alpha", [3, 99], [3, 9])],
)
def test_a_raster_s_alpha_band_and_mask_count(how, before, after):
    assert check(tile := masked_raster(how, *before), **OWN).verdict == "pass"
    assert verify(tile, **OWN)
    assert not verify(masked_raster(how, *after), **OWN)


def with_palette(colour):
    classes = (terrain() // 50).astype("uint8")
    with rasterio.open(write_raster("tile.tif", classes, photometric="palette"), "r+") as file:
        file.write_colormap(1, {5: colour})
    return "tile.tif"


def test_a_raster_s_palette_counts():
    assert check(with_palette((0, 0, 255)), **OWN).verdict == "pass"
    assert verify(with_palette((0, 0, 255)), **OWN)
    assert not verify(with_palette((255, 0, 0)), **OWN)


def test_an_older_acceptance_covers_any_palette_only_until_one_is_accepted():
    with with_former_hashes():
        check(with_palette((0, 0, 255)), batch_id="1", **OWN)
    check("tile.tif", batch_id="2", **OWN)
    assert verify("tile.tif", batch_id="1", **OWN)
    assert not verify(with_palette((255, 0, 0)), **OWN)


def test_spherical_edges_count(db):
    table = {"dsn": db.dsn, "table": load(db, "staging", lots().to_crs(4326)), **OWN}
    check(**table)
    db.execute("ALTER TABLE staging ALTER geom TYPE geography")
    assert not (found := verify(**table))
    assert check(**table).fingerprint == found.fingerprint

    shapes = list(lots().to_crs(4326).geometry.to_wkb())
    file = OWN | {"dataset": "file"}
    check(write_wkb_parquet(Path("a.parquet"), shapes, 4326), **file)
    assert verify("a.parquet", **file)
    assert not verify(write_wkb_parquet(Path("a.parquet"), shapes, 4326, edges="spherical"), **file)


@pytest.mark.parametrize("name", ["tile.tif", "a.parquet"])
def test_a_verdict_from_before_palettes_and_edges_counted_stands(cli, name):
    with_palette((0, 0, 255))
    shapes = list(lots().to_crs(4326).geometry.to_wkb())
    write_wkb_parquet(Path("a.parquet"), shapes, 4326, edges="spherical")
    with with_former_hashes():
        check(name, batch_id="1", **OWN)
    assert verify(name, **OWN)
    cli("reject", "--batch-id", "1", "--reason", "a draft", *FLAGS)
    assert check(name, batch_id="2", **OWN).rejection


@pytest.mark.parametrize("whole", [{"table": "staging"}, {"table": None, "schema": "public"}])
@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_hold_from_before_those_counted_still_applies(db, cli, in_3d, whole, is_rejected):
    db.execute(f"UPDATE staging SET {Z_TO_M}, made_1 = NULL")
    with with_former_hashes():
        held = check(**in_3d | whole, expect={"allowed": {"zone": ["a"]}})
    if is_rejected:
        cli("reject", "--reason", "a draft", *FLAGS)
    again = check(**in_3d | whole)
    assert again.fingerprint != held.fingerprint
    assert (again.check("attributes").holds, bool(again.rejection)) == (True, is_rejected)


def test_a_release_and_an_acceptance_from_before_those_counted_still_apply(db, cli, in_3d):
    db.execute(f"UPDATE staging SET {Z_TO_M}")
    strict = in_3d | {"expect": {"allowed": {"zone": ["a"]}}}
    with with_former_hashes():
        check(**strict)
        cli("release", "--reason", "new zones", *FLAGS)
        passed = check(**strict)
    assert verify(**in_3d).run_id == passed.run_id
    again = check(**strict)
    assert (again.verdict, again.run_id) == ("pass", passed.run_id)


def test_measures_are_not_the_heights_that_were_rejected(db, cli, in_3d):
    check(**in_3d, expect={"allowed": {"zone": ["a"]}})
    cli("reject", "--reason", "these are no heights", *FLAGS)
    assert check(**in_3d).rejection
    db.execute(f"UPDATE staging SET {Z_TO_M}")
    assert not check(**in_3d).rejection


def test_a_first_load_that_is_checked_again_is_not_said_to_be_missing():
    first = {"path": save(lots(), "a.parquet"), "batch_id": "1", "load": "snapshot", **OWN}
    assert check(**first).reference == "the baseline (no accepted batch yet)"
    assert check(**first).reference == "the baseline (no accepted batch before this one)"
    check(**first | {"batch_id": "2"})
    assert check(**first).reference == "the baseline (no accepted batch before this one)"
