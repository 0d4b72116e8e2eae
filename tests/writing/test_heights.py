"""A written file says what its heights are measured from, if its source did."""

import geopandas
import pyproj
import pytest
import shapely

from spatial_health import check
from spatial_health.geo.crs import as_written, from_definition

RD_AND_NAP = pyproj.CRS(7415)


def wells(crs=RD_AND_NAP, first=0):
    points = [shapely.Point(155_000 + 10 * n, 463_000, n) for n in range(first, first + 5)]
    return geopandas.GeoDataFrame({"code": range(first, first + 5)}, geometry=points, crs=crs)


def saved(frame, name):
    frame.to_parquet(name) if name.endswith(".parquet") else frame.to_file(name)
    return name


def crs_of(name):
    return (geopandas.read_parquet if name.endswith(".parquet") else geopandas.read_file)(name).crs


@pytest.mark.parametrize("output", ["clean.gpkg", "clean.parquet"])
@pytest.mark.parametrize("source", ["a.gpkg", "a.parquet", "a.fgb", "a.geojson", None])
def test_clean_rows_keep_a_compound_crs(source, output):
    report = check(saved(wells(), source) if source else wells(), srid=28992, clean_rows=output)
    assert (report.verdict, crs_of(output)) == ("pass", RD_AND_NAP)


def test_clean_rows_of_a_table_keep_it(db):
    db.execute(
        "CREATE TABLE t AS SELECT 1 AS id, ST_SetSRID(ST_MakePoint(155000, 463000, 3), 7415) AS geom"
    )
    db.check(table="t", clean_rows="clean.gpkg")
    assert crs_of("clean.gpkg") == RD_AND_NAP


def test_heights_above_the_ellipsoid_are_kept():
    check(saved(wells().to_crs(4979), "a.parquet"), clean_rows="clean.parquet")
    assert crs_of("clean.parquet") == pyproj.CRS(4979)


def test_reprojecting_keeps_the_vertical_part(cli):
    assert (
        cli("correct", saved(wells(), "a.gpkg"), "--to-crs", "25831", "--output", "b.gpkg").code
        == 0
    )
    assert [part.to_epsg() for part in crs_of("b.gpkg").sub_crs_list] == [25831, 5709]


def test_none_is_claimed_for_files_that_differ_in_it():
    parts = [saved(wells(), "a.gpkg"), saved(wells(28992, first=5), "b.gpkg")]
    assert check(parts, clean_rows="clean.gpkg").verdict == "pass"
    assert crs_of("clean.gpkg") == pyproj.CRS(28992)


@pytest.mark.parametrize("order", [1, -1])
def test_nor_where_the_crs_has_no_code(order):
    local = pyproj.CRS("+proj=tmerc +lon_0=5 +ellps=GRS80")
    whole = pyproj.crs.CompoundCRS("local + NAP", [local, pyproj.CRS(5709)]).to_wkt()
    written = as_written(from_definition(whole), [whole, None][::order])
    assert pyproj.CRS(written) == local
