import pyproj
import pytest

import spatial_health
from spatial_health.geo import crs
from tests.support import files
from tests.support.geometries import BOWTIE, LYON, parcels, points

MISMATCHES = "gis.spatial.crs_mismatch_count"


def test_a_stray_srid_fails_and_outranks_a_skip(judge):
    report = judge([*parcels(3), BOWTIE, *points((4.8, 45.7))])
    assert (report.verdict, report.metrics[MISMATCHES]) == ("fail", 1)
    assert report.check("validity").verdict == "skip"
    (stray,) = report.check("crs").offenders
    assert (stray.id, stray.reason, stray.location) == ("5", "in EPSG:4326", (4.8, 45.7))


@pytest.mark.parametrize(("srid", "mismatches"), [(25832, 0), (32632, 3), (4326, 3)])
def test_srid_sets_what_is_expected(judge, srid, mismatches):
    assert judge(parcels(3), srid=srid).metrics[MISMATCHES] == mismatches


@pytest.mark.parametrize("srid", [0, 123456])
def test_an_unknown_crs_fails_even_if_srid_is_given(judge, srid):
    report = judge(points(*LYON, srid=srid), srid=4326)
    assert (report.verdict, report.metrics[MISMATCHES]) == ("fail", 4)


def test_assume_srid_labels_only_what_declares_nothing(judge):
    assert judge(points(*LYON, srid=0), assume_srid=4326).verdict == "pass"
    assert judge(parcels(3), assume_srid=4326).to_dict()["crs"] == "EPSG:25832"
    assert judge(points(*LYON, srid=123456), assume_srid=4326).verdict == "fail"


@pytest.mark.parametrize(
    ("position", "verdict"),
    [
        ((180.00000000000006, -90), "pass"),
        ((180.004, 90.004), "pass"),
        ((180.02, 0), "fail"),
        ((10, -90.02), "fail"),
        ((640079, 5064513), "fail"),
    ],
)
def test_degrees_must_be_in_range(judge, position, verdict):
    report = judge(points(*LYON, position))
    assert (report.verdict, report.metrics[MISMATCHES]) == (verdict, verdict == "fail")
    assert [row.id for row in report.check("crs").offenders] == ["5"] * (verdict == "fail")


def test_degrees_under_a_projected_label_fail(judge):
    report = judge(points(*LYON, srid=3857))
    assert (report.verdict, report.metrics[MISMATCHES]) == ("fail", 4)


def test_a_no_data_sentinel_cannot_be_in_a_projected_crs(judge):
    rows = parcels(3) + points((-1.7976931348623157e308, -3.4e38), srid=25832)
    assert judge(rows, parcels(3)).verdict == "fail"


def test_lying_outside_the_area_of_use_only_warns(judge):
    report = judge(parcels(3, x=1_300_000))
    assert (report.verdict, report.check("crs").verdict) == ("pass", "warn")
    assert "area of use" in report.warnings[0]


@pytest.mark.parametrize(
    ("rows", "srid"),
    [([(1_980_000, 3_900_000), (2_150_000, 4_020_000)], 3460), ([(600_000, 2_430_000)], 27572)],
    ids=["across the antimeridian", "from the Paris meridian"],
)
def test_data_inside_the_area_of_use_does_not_warn(judge, rows, srid):
    assert judge(points(*rows, srid=srid)).warnings == []


def esri(code):
    return pyproj.CRS(code).to_wkt("WKT1_ESRI")


@pytest.mark.parametrize(
    ("definition", "srid"),
    [
        ("OGC:CRS84", 4326),
        ("EPSG:4979", 4326),
        ("EPSG:7415", 28992),
        ("EPSG:2263+6360", 2263),
        (
            pyproj.CRS(27700)
            .to_wkt("WKT1_GDAL")
            .replace('AUTHORITY["EPSG","6277"]', "TOWGS84[446,-125,542,0,0,0,0]"),
            27700,
        ),
        *((esri(code), code) for code in (4326, 2263, 3857, 27700, 31467, 3035, 2193, 5514)),
    ],
    ids=lambda value: str(value)[:16],
)
def test_equivalent_definitions_match(definition, srid):
    assert crs.same(crs.from_definition(definition), crs.from_srid(srid))


@pytest.mark.parametrize(
    ("one", "other"),
    [(4326, 4269), (4326, 4258), (25832, 32632), (2263, 32118), (3857, 3395), (28355, 7855)],
)
def test_near_twins_do_not_match(one, other):
    assert not crs.same(crs.from_definition(esri(one)), crs.from_srid(other))


@pytest.mark.parametrize(
    "definition", ["", "gibberish", 'LOCAL_CS["site",UNIT["metre",1]]', "EPSG:4978", "EPSG:5703"]
)
def test_what_places_nothing_on_a_map_is_unknown(definition):
    assert crs.from_definition(definition).definition is None


def test_a_crs_needs_no_code(tmp_path):
    custom = "+proj=tmerc +lat_0=0 +lon_0=9.37 +k=1 +x_0=500000 +ellps=GRS80"
    path = files.write(tmp_path / "custom.gpkg", parcels(3), crs=custom)
    assert spatial_health.check(path, reference=path).verdict == "pass"


def test_an_invented_srid_is_resolved_through_spatial_ref_sys(db):
    db.execute("INSERT INTO spatial_ref_sys (srid, srtext) VALUES (900914, %s)", [esri(25832)])
    db.load("t", parcels(2, srid=900914) + parcels(3))
    for srid in (None, 25832, 900914):
        assert db.check(table="t", srid=srid).metrics[MISMATCHES] == 0
    assert db.check(table="t", srid=32632).metrics[MISMATCHES] == 5


def test_an_srid_option_that_names_nothing_is_a_config_error(judge):
    with pytest.raises(spatial_health.ConfigError, match="srid names no usable CRS"):
        judge(parcels(1), srid=123456)


def test_every_row_that_is_far_off_the_earth_is_a_mismatch(judge):
    rows = ["SRID=25832;POINT(500000 5700000)", *["SRID=25832;POINT(3.4e38 -3.4e38)"] * 20]
    report = judge(rows, thresholds={"max_crs_mismatches": 19})
    assert (report.verdict, report.metrics["gis.spatial.crs_mismatch_count"]) == ("fail", 20)
    assert report.check("crs").offenders[0].id == "2"


def test_a_row_on_which_geos_raises_is_judged(judge):
    huge = "1.7976931348623157e308"
    row = f"SRID=25832;POLYGON((0 0,20 0,{huge} {huge},0 20,0 0),(4 4,16 0,12 18,4 4))"
    report = judge([row, "SRID=25832;POINT(500000 5700000)"])
    assert (report.verdict, report.check("crs").offenders[0].id) == ("fail", "1")
