"""Where `repair` and `correct` put a copy, and what they refuse to lose in it."""

import json
import re
from pathlib import Path

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from deltalake import write_deltalake

from spatial_health import check
from tests.support import files
from tests.support.archive import configure
from tests.support.geometries import parcels
from tests.support.lots import load, lots, save

SPIKE = "POLYGON((0 0, 9 0, 9 9, 20 20, 9 9, 0 9, 0 0))"


def with_spike(name):
    Path(name).parent.mkdir(exist_ok=True)
    layer = lots()
    layer.loc[0, "geometry"] = shapely.from_wkt(SPIKE)
    return save(layer, name)


def spherical(wkt):
    shapes = [shapely.from_wkt(wkt).wkb]
    return files.write_wkb_parquet(Path("s.parquet"), shapes, 4326, edges="spherical")


@pytest.mark.parametrize("given", ["q_14.03.2026.gpkg", "q_*.2026.gpkg"])
def test_the_copy_is_named_after_the_whole_name_of_the_file(cli, given):
    with_spike("q_14.03.2026.gpkg")
    assert cli("repair", given).code == 0
    assert Path("q_14.03.2026_repaired.gpkg").exists()


@pytest.mark.parametrize("given", ["in/p_2026-03-02.gpkg", "in/p_*.gpkg"])
def test_the_copy_does_not_join_the_batch(cli, given):
    configure(p={"path": "in/p_*.gpkg"})
    original = with_spike("in/p_2026-03-02.gpkg")
    refused = cli("repair", given)
    assert (refused.code, "set --output" in refused.err) == (2, True)
    assert [*Path("in").iterdir()] == [original]


def test_a_named_output_is_written_with_nothing_to_repair(cli):
    assert cli("repair", save(lots(), "a.gpkg"), "--output", "b.parquet").code == 0
    assert pq.read_metadata("b.parquet").num_rows == len(lots())


def test_undo_connects_to_the_only_dataset_of_the_config(cli, db, monkeypatch, tmp_path):
    monkeypatch.setenv("PGHOST", str(tmp_path))
    db.load("t", [*parcels(1), f"SRID=25832;{SPIKE}"])
    configure(t={"table": "t", "dsn": db.dsn})
    done = re.search(r"--undo (\S+)", cli("repair", "--apply").out)[1]
    assert "Would restore 1" in cli("repair", "--undo", done, "--config", "spatial-health.toml").out


@pytest.mark.parametrize(
    ("wkt", "code"),
    [
        ("LINESTRING(-60 50, 10 50)", 2),
        ("LINESTRING(10 50, 10.1 50)", 0),
        ("MULTIPOINT(0 50, 9 50)", 0),
    ],
)
@pytest.mark.parametrize(
    "command",
    [
        "correct s.parquet --output",
        "repair s.parquet --output",
        "check s.parquet --clean-rows",
        "export --dataset s --ledger runs.db --output",
    ],
)
def test_long_spherical_edges_do_not_go_into_a_geopackage(cli, command, wkt, code):
    assert cli("check", spherical(wkt), "--ledger", "runs.db").code == 0
    done = cli(*command.split(), "copy.gpkg")
    assert (done.code, Path("copy.gpkg").exists()) == (code, not code)


@pytest.mark.parametrize(("srid", "edges"), [(3857, None), (4258, "spherical")])
def test_projected_edges_are_not_spherical(cli, srid, edges):
    source = spherical("LINESTRING(5 50, 10 50)")
    cli("correct", source, "--to-crs", srid, "--output", "copy.parquet")
    stated = json.loads(pq.read_metadata("copy.parquet").metadata[b"geo"])["columns"]["geometry"]
    assert stated.get("edges") == edges


@pytest.mark.parametrize(
    ("target", "code"), [("EPSG:32618+5703", 2), ("4979", 2), ("EPSG:32618+6360", 0), ("32618", 0)]
)
def test_another_height_system_is_refused(cli, target, code):
    source = save(lots().set_crs("EPSG:2263+6360", allow_override=True), "a.gpkg")
    assert cli("correct", source, "--to-crs", target, "--output", "b.gpkg").code == code


@pytest.mark.parametrize("flag", ["--within", "--not-within"])
def test_a_reversed_box_is_refused(cli, flag):
    outputs = "--set-aside", "b.gpkg", "--output", "c.gpkg"
    assert cli("correct", save(lots(), "a.gpkg"), flag, "9,9,1,1", *outputs).code == 2


def columns_and_srid(path):
    copy = (geopandas.read_file if path.endswith(".gpkg") else geopandas.read_parquet)(path)
    assert copy.empty
    return [name for name in copy if name not in ("fid", "geometry")], copy.crs.to_epsg()


@pytest.mark.parametrize("copy", ["copy.gpkg", "copy.parquet"])
@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.fgb", "a.parquet", "a.csv", "delta"])
@pytest.mark.parametrize(
    "command",
    ["correct --output", "repair --output", "check --threshold min_features=0 --clean-rows"],
)
def test_the_copy_of_an_empty_file_has_its_columns(cli, command, name, copy):
    if name == "a.csv":
        Path(name).write_text("pin,price,zone,wkt\n")
    elif name == "delta":
        write_deltalake(name, pa.table(lots().to_arrow())[:0])
    else:
        save(lots()[:0], name)
    assert cli(*command.split(), copy, name, "--assume-srid", 25832).code == 0
    assert columns_and_srid(copy) == (["pin", "price", "zone"], 25832)


def test_the_clean_rows_of_an_empty_frame_or_table_have_its_columns(db):
    options = {"thresholds": {"min_features": 0}, "clean_rows": "copy.parquet"}
    check(lots()[:0], **options)
    assert columns_and_srid("copy.parquet") == (["pin", "price", "zone"], 25832)
    db.check(table=load(db, "t", lots()[:0]), assume_srid=25832, **options)
    assert columns_and_srid("copy.parquet") == (["pin", "price", "zone"], 25832)
