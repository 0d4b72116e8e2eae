import struct

import pytest

import spatial_health
from tests.support import files
from tests.support.geometries import BAD, BOWTIE, SOUND, parcels, square

RATIO = "gis.spatial.geometry_invalid_ratio"


@pytest.mark.parametrize("name", SOUND)
def test_sound_geometries_pass(judge, name):
    report = judge([SOUND[name]])
    assert (report.verdict, report.metrics[RATIO]) == ("pass", 0)


@pytest.mark.parametrize("name", BAD)
def test_a_bad_row_is_counted_with_its_reason_and_id(judge, name):
    geometry, reason = BAD[name]
    validity = judge([square(1000, 1000), geometry]).check("validity")
    assert (validity.verdict, validity.counts) == ("skip", {reason: 1})
    assert [(row.id, row.reason) for row in validity.offenders] == [("2", reason)]


@pytest.mark.parametrize("name", [*SOUND, *BAD])
def test_a_table_and_both_kinds_of_file_give_the_same_profile(engines, tmp_path, name):
    rows = [SOUND[name] if name in SOUND else BAD[name][0]]
    table = engines["table"](rows).to_dict()
    as_text = spatial_health.check(files.write_csv(tmp_path / "rows.csv", rows))
    for file in (engines["file"](rows).to_dict(), as_text.to_dict()):
        assert file["checks"][0]["counts"] == table["checks"][0]["counts"]
        assert file["geometry_types"] == table["geometry_types"]
        assert file["bounds"] == pytest.approx(table["bounds"], abs=0.01)


@pytest.mark.parametrize(
    ("rows", "bad", "verdict"), [(1000, 5, "pass"), (200, 1, "pass"), (999, 5, "skip")]
)
def test_exactly_the_limit_passes_and_just_over_does_not(judge, rows, bad, verdict):
    report = judge([BOWTIE] * bad + parcels(rows - bad))
    assert (report.verdict, report.metrics[RATIO]) == (verdict, bad / rows)


def test_a_ratio_just_over_the_limit_is_not_shown_as_the_limit(judge):
    message = judge([BOWTIE] * 10 + parcels(1989)).check("validity").message
    assert (
        message
        == "10 of 1,999 features (0.5003%) are invalid (self-intersection); the limit is 0.5%"
    )


def test_the_first_offenders_are_listed_in_order_with_locations(judge):
    validity = judge(parcels(7) + [BOWTIE] * 30).check("validity")
    assert validity.counts == {"self-intersection": 30}
    assert [row.id for row in validity.offenders] == [str(i) for i in range(8, 18)]
    assert {row.location for row in validity.offenders} == {(500005, 5700005)}


def test_non_finite_rows_stay_out_of_the_extent(judge):
    rows = [row for row, reason in BAD.values() if reason == "non-finite coordinate"]
    assert judge([*rows, square(1000, 1000), *rows]).to_dict()["bounds"] == [1000, 1000, 1010, 1010]


def test_curves_and_surfaces_are_mentioned(judge):
    message = judge([SOUND["circle"], SOUND["wall"]]).check("validity").message
    assert "Curves are present in 1 feature" in message
    assert "1 3D surface" in message


@pytest.mark.parametrize(
    ("rings", "counts"),
    [
        # Across the antimeridian: on the plane, this ring crosses itself.
        ("(178 -18,-179 -18,-179 -16,179 -17,178 -15,178 -18)", {}),
        ("(0 -80,120 -82,-120 -79,-60 -84,0 -80)", {}),
        # The hole lies north of the planar edge, but south of the great circle.
        ("(-60 0,60 0,60 50,-60 50,-60 0),(-1 55,1 55,0 56,-1 55)", {}),
        ("(179 0,-179 2,-179 0,179 2,179 0)", {"self-intersection": 1}),
        ("(10 0,12 2,12 0,10 2,10 0)", {"self-intersection": 1}),
    ],
)
def test_spherical_polygons_are_judged_on_the_sphere(judge, rings, counts):
    assert judge([f"SRID=4326;POLYGON({rings})"], spherical=True).profile.faults == counts


def test_a_spherical_fault_is_located_in_degrees(judge):
    report = judge(["SRID=4326;POLYGON((178 0,-179 2,-179 0,178 2,178 0))"], spherical=True)
    assert report.profile.offenders[0].location == pytest.approx((179.5, 1), abs=0.01)


def test_spherical_data_that_is_cut_at_the_antimeridian_is_sound(judge):
    halves = "((179 0,180 0,180 1,179 0)),((-180 0,-179 0,-180 1,-180 0))"
    assert judge([f"SRID=4326;MULTIPOLYGON({halves})"], spherical=True).verdict == "pass"


@pytest.mark.parametrize(
    "around", [b"", struct.pack("<BII", 1, 16, 1), struct.pack("<BII", 1, 7, 1)]
)
def test_a_triangle_has_three_corners(judge, around):
    def triangle(*xy):
        return (around + struct.pack(f"<BIII{len(xy)}d", 1, 17, 1, len(xy) // 2, *xy)).hex()

    rows = [triangle(0, 0, 1, 0, 1, 1, 0, 0), triangle(0, 0, 1, 0, 1, 1, 0, 1, 0, 0)]
    report = judge(rows, assume_srid=4326)
    assert [(row.id, row.reason) for row in report.profile.offenders] == [("2", "unparseable")]
