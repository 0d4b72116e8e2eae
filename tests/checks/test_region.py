import geopandas
import numpy as np
import pytest
import shapely
from shapely import LineString, Point, Polygon, box

from spatial_health import ConfigError, check
from tests.support.layers import Store, offending_ids
from tests.support.town import affine, reproject

# An L with a hole in it, 2 km across.
SHAPE = box(0, 0, 2000, 2000) - box(1000, 1000, 2000, 2000) - box(400, 400, 600, 600)
HOME = (500_000, 5_700_000)


@pytest.mark.parametrize("boundary_srid", [25832, 4326, 3857])
@pytest.mark.parametrize("srid", [25832, 4326, 3857])
def test_any_shape_in_any_crs_with_a_tolerance_on_the_ground(store, srid, boundary_srid):
    rows = [
        Point(100, 100),
        Point(-0.9, 700),
        Point(700, -0.9),
        box(0, 0, 100, 100),
        None,
        Point(-1.1, 700),
        Point(700, -1.1),
        Point(1500, 1500),
        Point(500, 500),
        LineString([(900, 1900), (1900, 900)]),  # both of its ends are inside
        box(300, 300, 700, 700),
        Polygon([(10, 10), (-50, 20), (-50, 10), (10, 20)]),  # invalid
    ]
    halves = shapely.intersection(SHAPE, [box(0, 0, 150, 2000), box(150, 0, 2000, 2000)])
    boundary = store.put(
        reproject(affine(halves, offset=HOME), 25832, boundary_srid), boundary_srid
    )
    batch = store.put(reproject(affine(np.array(rows), offset=HOME), 25832, srid), srid)
    assert offending_ids(store.check(batch, within=boundary), "region") == [*range(6, 13)]
    wider = store.check(batch, within=boundary, thresholds={"region_tolerance_meters": 200})
    assert offending_ids(wider, "region") == [8, 10]


FIJI = {
    "split": ([box(177, -20, 180, -15), box(-180, -20, -178, -15)], 4326),
    "past 180": ([box(177, -20, 182, -15)], 4326),
    "with a jump": ([box(177, -20, -178, -15)], 4326),
    "projected": (reproject([box(177, -20, 182, -15).segmentize(0.1)], 4326, 3832), 3832),
}


@pytest.mark.parametrize("boundary", FIJI)
@pytest.mark.parametrize("srid", [4326, 3857, 3460])
def test_across_the_antimeridian(store, boundary, srid):
    places = shapely.points([(178, -17), (180, -17), (-179, -17), (176, -17), (-177, -17)])
    report = store.check(
        store.put(reproject(places, 4326, srid), srid), within=store.put(*FIJI[boundary])
    )
    assert offending_ids(report, "region") == [4, 5]


def test_a_boundary_larger_than_the_rows_crs_and_one_around_a_pole(store):
    batch = store.put([Point(HOME)])
    assert store.check(batch, within=store.put([box(-180, -90, 180, 90)], 4326)).verdict == "pass"
    assert store.check(batch, within=store.put([box(-100, 30, -90, 40)], 4326)).verdict == "skip"
    polar = store.put([Point(0, 0).buffer(1e6)], 3031)
    report = store.check(
        store.put(shapely.points([(10, -89), (-179, -85), (10, -70)]), 4326), within=polar
    )
    assert offending_ids(report, "region") == [3]


def test_a_share_may_lie_outside_and_a_file_may_bound_a_table(shared_db):
    table, file = (Store(kind, shared_db) for kind in ("table", "gpkg"))
    batch = table.put(affine(shapely.points([(x, 100) for x in range(-10, 1990, 20)]), offset=HOME))
    expect = {"within": file.put([affine(SHAPE, offset=HOME)])}
    assert table.check(batch, expect=expect).why.startswith(
        "region: outside the region: 1 row (1%)"
    )
    assert (
        table.check(batch, expect=expect, thresholds={"max_outside_region_ratio": 0.01}).verdict
        == "pass"
    )


def test_a_boundary_without_polygons_is_an_error(store):
    batch = store.put([Point(HOME)])
    with pytest.raises(ConfigError, match="has no polygon"):
        store.check(batch, within=batch)


def saved(name, shapes, crs):
    geopandas.GeoSeries(shapes, crs=crs).to_file(name)
    return name


OLD_GRID = "+proj=tmerc +lon_0=9.5 +x_0=500000 +ellps=intl +towgs84=-87,-98,-121"


@pytest.mark.parametrize(("crs", "boundary_crs"), [(OLD_GRID, 4326), (25832, OLD_GRID)])
def test_the_datum_shift_of_a_custom_crs_is_applied(crs, boundary_crs):
    near_the_sides = [(5, 700), (700, 5), (-5, 700), (700, -5)]
    shapes = geopandas.GeoSeries(
        affine(np.array([SHAPE, *shapely.points(near_the_sides)]), offset=HOME), crs=25832
    )
    within = saved("boundary.gpkg", shapes[:1].to_crs(boundary_crs), boundary_crs)
    report = check(saved("a.gpkg", shapes[1:].to_crs(crs), crs), expect={"within": within})
    assert offending_ids(report, "region") == [3, 4]


@pytest.mark.parametrize(
    ("projection", "places"),
    [
        ("tmerc +lon_0=9.5", [(9, 51), (10, 52), (9.5, 50.5)]),
        ("lcc +lat_1=48 +lat_2=54 +lon_0=10", [(9, 51), (10, 52), (9.5, 50.5)]),
        ("ortho +lat_0=50 +lon_0=10", [(9, 51), (10, 52), (9.5, 50.5)]),
        ("tmerc +lon_0=179.5", [(179, -17), (-179, -16), (9.5 + 170, -16.5)]),
        ("stere +lat_0=-90 +lon_0=10", [(0, -80), (170, -80), (-100, -70)]),
        ("robin +lon_0=150", [(-20, 51), (-40, -52), (150, 0)]),
        ("merc +lon_0=150", [(-20, 51), (-40, -52), (150, 0)]),
    ],
)
def test_a_worldwide_boundary_in_a_custom_crs(projection, places):
    crs = f"+proj={projection} +ellps=GRS80"
    batch = saved("a.gpkg", geopandas.GeoSeries(shapely.points(places), crs=4326).to_crs(crs), crs)
    world = box(-180, -90, 180, 90) - Point(places[2]).buffer(0.1)
    report = check(batch, expect={"within": saved("world.gpkg", [world], 4326)})
    assert offending_ids(report, "region") == [3]


@pytest.mark.parametrize("shift", ["-87,-98,-121", "87,98,121"])
@pytest.mark.parametrize("centre", [150, 0])
def test_a_datum_shift_does_not_move_a_boundary_across_the_projection_s_edge(centre, shift):
    crs = f"+proj=robin +lon_0={centre} +ellps=intl +towgs84={shift}"
    edge = centre - 180
    places = shapely.points([(edge + east, 5) for east in (-5, -1e-4, 1e-4, 5, 90, 200)])
    batch = saved("a.gpkg", geopandas.GeoSeries(places, crs=4326).to_crs(crs), crs)
    within = saved("boundary.gpkg", [box(edge - 10, 0, edge + 10, 10)], 4326)
    assert offending_ids(check(batch, expect={"within": within}), "region") == [5, 6]


def test_a_boundary_in_a_pacific_projection_keeps_to_its_side_of_the_antimeridian():
    crs = "+proj=robin +lon_0=150 +ellps=GRS80"
    pacific = geopandas.GeoSeries([box(100, -40, 240, 40).segmentize(0.5)], crs=4326).to_crs(crs)
    places = shapely.points([(x, y) for x in (-175, 175, 5, -65) for y in range(-35, 40, 10)])
    report = check(saved("a.gpkg", places, 4326), expect={"within": saved("b.gpkg", pacific, crs)})
    assert sum(report.check("region").counts.values()) == 16
