"""Written GeoParquet says all that its source said of the coordinates, and keeps to its version."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely

from spatial_health import ConfigError, check
from tests.support import files


def geo(path):
    return json.loads(pq.read_metadata(path).metadata[b"geo"])


def sites(crs=25832):
    frame = geopandas.GeoDataFrame(geometry=shapely.points([9, 9.1], 51), crs=9000)
    return frame.assign(entrance=geopandas.GeoSeries([shapely.Point(5e5, 57e5), None], crs=crs))


def saved(name, frame, encoding="WKB", **stated):
    frame.to_parquet(name, geometry_encoding=encoding)
    table, metadata = pq.read_table(name), geo(name)
    for column, own in stated.items():
        metadata["columns"][column] |= own
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(metadata)}), name)
    return name


@pytest.mark.parametrize("source", ["WKB", "geoarrow", "frame", "stream"])
def test_a_second_geometry_column_keeps_its_crs(source):
    frame = sites()
    batch = {"frame": frame, "stream": pa.table(frame.to_arrow())}.get(source)
    batch = saved("a.parquet", frame, source) if batch is None else batch
    check(batch, geometry_column="geometry", clean_rows="clean.parquet")
    found = geopandas.read_parquet("clean.parquet")
    assert (found.crs, found.entrance.crs) == (9000, 25832)
    assert list(found.entrance) == list(frame.entrance)


def test_each_column_keeps_its_epoch_and_edges(cli):
    stated = {"geometry": {"epoch": 2021.5}, "entrance": {"epoch": 2010.0, "edges": "spherical"}}
    batch = saved("a.parquet", sites(), **stated)
    check(batch, clean_rows="clean.parquet")
    assert cli("correct", batch, "--affine", "1,0,0,1,1,0", "--output", "fixed.parquet").code == 0
    for output in ("clean.parquet", "fixed.parquet"):
        assert geo(output)["version"] == "1.1.0"
        assert all(own.items() <= geo(output)["columns"][n].items() for n, own in stated.items())


@pytest.mark.parametrize(("crs", "kept"), [(9000, 2021.5), (4326, 2021.5), (4258, None)])
def test_a_geopackage_keeps_the_epoch_of_a_dynamic_crs_and_hands_it_on(crs, kept):
    frame = sites().set_crs(crs, allow_override=True)
    check(saved("a.parquet", frame, geometry={"epoch": 2021.5}), clean_rows="b.gpkg")
    with closing(sqlite3.connect("b.gpkg")) as file:
        (comment,) = file.execute("SELECT description FROM gpkg_data_columns").fetchone()
    assert pyproj.CRS(json.loads(comment)["crs"]) == 25832
    check("b.gpkg", clean_rows="clean.parquet")
    assert geo("clean.parquet")["columns"]["geometry"].get("epoch") == kept


@pytest.mark.parametrize(
    ("crs", "stated", "what"),
    [(25833, {}, "CRS in 'entrance'"), (25832, {"epoch": 2021.5}, "coordinate epoch")],
)
def test_files_that_differ_in_these_are_not_merged(crs, stated, what):
    parts = [saved("a.parquet", sites()), saved("b.parquet", sites(crs), geometry=stated)]
    with pytest.raises(ConfigError, match=f"more than one {what}"):
        check(parts, clean_rows="clean.parquet")


@pytest.mark.parametrize("wkt", ["POINT M (9 51 7)", "LINESTRING ZM (9 51 1 7, 9.1 51 2 8)"])
@pytest.mark.parametrize("edges", ["planar", "spherical"])
def test_m_values_are_written_as_version_2(wkt, edges):
    wkb = shapely.to_wkb(shapely.from_wkt(wkt), flavor="iso")
    batch = files.write_wkb_parquet(Path("a.parquet"), [wkb], 4258, edges=edges)
    check(batch, clean_rows="clean.parquet")
    native = json.loads(pq.ParquetFile("clean.parquet").schema[1].logical_type.to_json())
    assert native["Type"] == ("Geometry" if edges == "planar" else "Geography")
    assert (geo("clean.parquet")["version"], pyproj.CRS(native["crs"])) == ("2.0.0", 4258)
    assert pq.read_table("clean.parquet")["geometry"].to_pylist() == [wkb]
    assert check("clean.parquet", reference=batch).changes.unchanged == 1


@pytest.mark.parametrize("form", ["{}", "GEOMETRYCOLLECTION(POINT(9 51), {})"])
def test_a_curve_is_refused_and_a_geopackage_takes_it(form):
    curve = form.format("CIRCULARSTRING(9 51, 9.1 51.1, 9.2 51)")
    batch = files.write_csv(Path("a.csv"), [curve])
    with pytest.raises(ConfigError, match=r"cannot have a CircularString: write \.gpkg"):
        check(batch, srid=4326, clean_rows="clean.parquet")
    assert not Path("clean.parquet").exists()
    check(batch, srid=4326, clean_rows="clean.gpkg")
    assert pyogrio.read_info("clean.gpkg")["features"] == 1
