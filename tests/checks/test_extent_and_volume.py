from pathlib import Path

import pyproj
import pytest
import shapely

from spatial_health import check
from tests.support import files
from tests.support.geometries import LYON, parcels, points

DRIFT = "gis.spatial.extent_drift_meters"
AREA = "gis.spatial.extent_area_ratio"
GEOD = pyproj.Geod(ellps="WGS84")
FIJI = [(177.2, -18.2), (179.9, -16.5), (-179.8, -16.8), (-178.4, -19.1)]
OSLO = [(10.70, 59.99), (10.72, 60.01)]


def moved(positions, metres, azimuth=90):
    return [GEOD.fwd(x, y, azimuth, metres)[:2] for x, y in positions]


def projected(positions, srid):
    transformer = pyproj.Transformer.from_crs(4326, srid, always_xy=True)
    return points(*transformer.itransform(positions), srid=srid)


@pytest.mark.parametrize(("metres", "verdict"), [(3, "pass"), (7, "skip")])
@pytest.mark.parametrize("azimuth", [0, 90])
@pytest.mark.parametrize(
    ("positions", "srid"),
    [(LYON, 4326), (OSLO, 3857), (FIJI, 4326), (FIJI, 3857), ([(-74, 40.7), (-73.9, 40.8)], 2263)],
    ids=["degrees", "mercator at 60N", "antimeridian", "antimeridian in mercator", "feet"],
)
def test_drift_is_in_ground_metres(judge, positions, srid, azimuth, metres, verdict):
    report = judge(projected(moved(positions, metres, azimuth), srid), projected(positions, srid))
    assert report.verdict == verdict
    assert report.metrics[DRIFT] == pytest.approx(metres, rel=0.02)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (40, "skip")])
@pytest.mark.parametrize(
    ("batch_srid", "reference_srid"), [(4326, 3035), (3035, 4326), (32632, 3857)]
)
def test_the_same_features_in_another_crs_are_no_drift(
    judge, batch_srid, reference_srid, shift, verdict
):
    # Long, slanted and lopsided: its box cannot be carried from one CRS to another.
    region = [(3.0, 44.0), (3.2, 46.5), (9.0, 49.0), (6.1, 43.2), (5.0, 47.9)]
    report = judge(projected(moved(region, shift), batch_srid), projected(region, reference_srid))
    assert report.verdict == verdict
    assert report.metrics[DRIFT] == pytest.approx(shift, abs=3 if shift else 0.01)
    assert report.metrics[AREA] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("batch_srid", "reference_srid"), [(3832, 4326), (4326, 3832), (4326, 3857)]
)
def test_another_crs_across_the_antimeridian(judge, batch_srid, reference_srid):
    report = judge(projected(FIJI, batch_srid), projected(FIJI, reference_srid))
    assert (report.verdict, report.metrics[DRIFT]) == ("pass", pytest.approx(0, abs=0.01))


def test_impossible_coordinates_against_a_reference_in_another_crs_fail(judge):
    report = judge(points((640079, 5064513), (646121, 5072434)), projected(LYON[:2], 2154))
    assert (report.verdict, report.check("extent").verdict) == ("fail", "skip")


def test_one_feature_cut_at_the_antimeridian_does_not_span_the_world(judge):
    def island(west):
        return [
            f"SRID=4326;MULTIPOLYGON((({west} 0,180 0,180 1,{west} 0)),((-180 0,-179 0,-180 1,-180 0)))"
        ]

    assert judge(island(178), island(179)).metrics[AREA] == pytest.approx(1.5, rel=1e-3)


def test_a_world_box_covers_the_world(judge):
    world = ["SRID=4326;POLYGON((-180 -90,180 -90,180 90,-180 90,-180 -90))"]
    assert judge(points(*LYON), world, load="incremental").verdict == "pass"
    assert judge(world, world).metrics[AREA] == 1


@pytest.mark.parametrize(("grow", "verdict"), [(1.02, "pass"), (1.03, "skip"), (0.97, "skip")])
def test_an_area_tolerance_that_is_set_is_judged_when_the_centre_stays(judge, grow, verdict):
    def box(half):
        return points((5e5 - half, 57e5 - half), (5e5 + half, 57e5 + half), srid=25832)

    report = judge(box(1000 * grow), box(1000), thresholds={"area_tolerance": 0.05})
    assert (report.verdict, report.metrics[AREA]) == (verdict, pytest.approx(grow**2))


@pytest.mark.parametrize("positions", [LYON[:1], [(4.8, 45.7), (4.9, 45.7)]], ids=["point", "line"])
def test_an_extent_without_area_can_be_compared(judge, positions):
    assert judge(points(*positions), points(*positions)).metrics[AREA] == 1


@pytest.mark.parametrize(("x", "reach"), [(500_500, 0), (501_104, 4), (501_106, 6), (499_890, 10)])
def test_an_increment_may_reach_a_tenth_beyond_and_five_metres(judge, x, reach):
    reference = points((500_000, 5_700_000), (501_000, 5_701_000), srid=25832)
    report = judge(points((x, 5_700_500), srid=25832), reference, load="incremental")
    assert report.metrics[DRIFT] == pytest.approx(reach, abs=0.01)
    assert report.verdict == ("pass" if reach <= 5 else "skip")


@pytest.mark.parametrize(
    ("position", "verdict"), [((-179, -17), "pass"), ((178, -17), "pass"), ((20, -17), "skip")]
)
def test_an_increment_across_the_antimeridian(judge, position, verdict):
    assert judge(points(position), points(*FIJI), load="incremental").verdict == verdict


def test_a_snapshot_inside_its_reference_is_told_of_incremental(judge):
    inside, outside = judge(parcels(20), parcels(100)), judge(parcels(20, x=600_000), parcels(100))
    assert "incremental" in inside.check("volume").message
    assert "incremental" not in outside.why


def test_without_a_reference_the_extent_is_not_evaluated(judge):
    report = judge(parcels(3))
    assert (report.check("extent").verdict, report.check("extent").message) == (
        None,
        "no reference given",
    )
    assert DRIFT not in report.metrics


def test_an_empty_reference_is_a_first_load(judge):
    report = judge(parcels(3), [])
    assert (report.verdict, report.check("extent").verdict) == ("pass", None)
    assert ["first load" in warning for warning in report.warnings] == [True]


def test_a_reference_of_unknown_crs_lets_nothing_through(judge):
    assert judge(points(*LYON), points(*LYON, srid=0)).verdict == "skip"
    assert judge(points(*LYON), points(*LYON, srid=0), assume_srid=4326).verdict == "pass"


@pytest.mark.parametrize(
    ("count", "verdict"), [(7, "skip"), (8, "pass"), (12, "pass"), (13, "skip")]
)
def test_a_snapshot_has_about_as_many_rows_as_its_reference(judge, count, verdict):
    report = judge(parcels(1) * count, parcels(1) * 10)
    assert (report.verdict, report.metrics["gis.etl.feature_count_ratio"]) == (verdict, count / 10)


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
def test_an_empty_batch_fails_and_nothing_else_is_called_passed(judge, load):
    report = judge([], parcels(3), load=load)
    assert (report.verdict, report.metrics["gis.etl.feature_count"]) == ("fail", 0)
    assert [report.check(name).verdict for name in ("validity", "crs", "extent")] == [None] * 3


def test_a_reference_whose_crs_has_no_code_is_compared_vertex_by_vertex(db):
    custom = "+proj=lcc +lat_0=46 +lon_0=-3 +lat_1=44 +lat_2=49 +datum=WGS84"
    files.frame(points(*LYON), 4326).geometry.to_crs(custom).to_file("reference.gpkg")
    db.load("t", points(*LYON))
    in_file = check(files.write_csv(Path("a.csv"), points(*LYON)), reference="reference.gpkg")
    for report in (in_file, db.check(table="t", reference="reference.gpkg")):
        assert (report.verdict, report.metrics[DRIFT]) == ("pass", 0)


def test_a_new_geography_across_the_antimeridian_is_neither_huge_nor_far_away(judge):
    def cells(*wests):
        boxes = (
            shapely.box(west, y / 10, (west + 180.1) % 360 - 180, y / 10 + 0.1)
            for west in wests
            for y in range(-170, -160)
        )
        return [f"SRID=4326;{box.wkt}" for box in boxes]

    beside = cells(
        *(side * (179.05 + n / 10) - (side < 0) / 10 for side in (1, -1) for n in range(9))
    )
    assert judge([*beside, *cells(179.95)], beside, spherical=True).verdict == "pass"


def test_a_geography_across_the_antimeridian_equals_its_planar_export(db):
    rows = [f"SRID=4326;{shapely.box(x, -17, -179.5, -16).wkt}" for x in (179.5, -179.8)]
    db.load("t", rows, column_type="geography")
    export = files.write_csv(Path("export.csv"), rows)
    report = db.check(table="t", reference=export, id_column="id")
    assert (report.verdict, report.to_dict()["changes"]["unchanged"]) == ("pass", 2)
