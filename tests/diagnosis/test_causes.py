import subprocess
from pathlib import Path

import geopandas
import numpy as np
import pyproj
import pytest
import shapely

from spatial_health import check
from spatial_health.diagnosis import sampling, search
from spatial_health.inspection import explain
from spatial_health.sources.file_source import FileSource
from tests.support import files
from tests.support.geometries import LYON, points
from tests.support.town import US_FOOT, affine, ewkt, reproject, town

# By name: the label, what went wrong, and the cause with its SRID.
FAULTS = {
    "swapped": (4326, lambda g: affine(g, (0, 1, 1, 0)), "axes_swapped", None),
    "lost sign": (4326, lambda g: affine(g, (-1, 0, 0, 1)), "sign_flipped", None),
    "0 to 360": (4326, lambda g: affine(g, offset=(360, 0)), "longitudes_0_360", None),
    "state plane": (4326, lambda g: reproject(g, 4326, 2263), "wrong_crs", 2263),
    "mercator": (4326, lambda g: reproject(g, 4326, 3857), "wrong_crs", 3857),
    "degrees": (32618, lambda g: reproject(g, 32618, 4326), "wrong_crs", 4326),
    "next zone": (32618, lambda g: reproject(g, 32618, 32619), "wrong_crs", 32619),
    "feet": (32118, lambda g: affine(g, (1 / US_FOOT, 0, 0, 1 / US_FOOT)), "wrong_units", 2263),
    "shift": (32618, lambda g: affine(g, offset=(137, -52)), "shifted", None),
}
WITH_STRAYS = {
    "null island": shapely.points([[0, 0], [0, 0]]),
    "far away": shapely.points([[-61.3, 44.1]]),
}


def first_cause(report):
    return report.causes and (report.causes[0].kind, report.causes[0].srid)


@pytest.fixture(params=["table", "file"])
def fixed(request):
    """Checks a batch, runs the first cause's fix for real, and gives the reports of before and after."""

    def in_table(batch, reference, srid):
        db, batch_id = request.getfixturevalue("db"), "it's\n\\ b1"
        db.load('"The Batch"', ewkt(batch, srid), batch=batch_id)
        db.load('"The Batch"', ewkt(batch, srid), batch="another")
        db.load("reference", ewkt(reference, srid))
        options = {"table": "The Batch", "reference_table": "reference"}
        before = db.check(batch_id=batch_id, **options)
        assert before.causes[0].fix.isprintable()
        db.execute(before.causes[0].fix)
        rows = 'SELECT xmin::text, * FROM "The Batch" ORDER BY id'
        once = db.execute(rows).fetchall()
        db.execute(before.causes[0].fix)
        assert db.execute(rows).fetchall() == once
        assert (
            db.check(batch_id="another", diagnose=False, **options).profile.groups[0].extent
            == before.profile.groups[0].extent
        )
        return before, db.check(batch_id=batch_id, **options)

    def in_file(batch, reference, srid):
        files.write(Path("it's $(a) batch.gpkg"), ewkt(batch, srid), srid, layer="a layer")
        files.write(Path("reference.gpkg"), ewkt(reference, srid), srid)
        before = check("it's $(a) batch.gpkg", reference="reference.gpkg")
        for folder in (".", ".."):
            subprocess.run(["bash", "-c", before.causes[0].fix], check=True, cwd=folder)
        return before, check("*_fixed.gpkg", reference="reference.gpkg", srid=srid)

    return in_table if request.param == "table" else in_file


@pytest.mark.parametrize("fault", FAULTS)
def test_the_cause_is_named_and_its_fix_makes_the_batch_pass(fixed, fault):
    srid, spoil, *cause = FAULTS[fault]
    before, after = fixed(spoil(town(crs=srid)), town(crs=srid), srid)
    assert (first_cause(before), before.causes[0].tied, after.verdict) == (
        tuple(cause),
        False,
        "pass",
    )
    assert after.metrics["gis.spatial.extent_drift_meters"] < 2


@pytest.mark.parametrize("fault", ["swapped", "state plane", "degrees", "0 to 360"])
def test_only_the_rows_that_are_wrong_are_fixed(fixed, fault):
    srid, spoil, *cause = FAULTS[fault]
    sound = town(crs=srid)
    before, after = fixed(np.concatenate([spoil(sound[:30]), sound[30:]]), sound, srid)
    assert (first_cause(before), after.verdict, after.features) == (tuple(cause), "pass", 120)


@pytest.mark.parametrize("strays", WITH_STRAYS)
def test_stray_rows_are_told_from_a_wrong_crs(fixed, strays):
    before, after = fixed(np.concatenate([town(), WITH_STRAYS[strays]]), town(), 4326)
    assert (first_cause(before), before.causes[0].features) == (
        ("outliers", None),
        len(WITH_STRAYS[strays]),
    )
    assert (after.verdict, after.features) == ("pass", 120)


def test_a_wrong_datum_is_told_from_a_shift(fixed):
    sound = reproject(affine(town(crs=32618), offset=(-170_000, 0)), 32618, 32618)
    berlin = affine(sound, offset=(350_000, 1_300_000))
    before, after = fixed(reproject(berlin, 32632, 23032), berlin, 32632)
    assert (first_cause(before), after.verdict) == (("wrong_crs", 23032), "pass")


@pytest.mark.parametrize("name", ["a.csv", "a.zip", "folder"])
def test_the_fix_for_other_kinds_of_file_runs_too(name):
    swapped = [(y, x) for x, y in LYON]
    Path("a.csv").write_text(
        "id,Lon,Lat\n" + "".join(f"{i},{x},{y}\n" for i, (x, y) in enumerate(swapped))
    )
    files.write(Path("folder/a.shp"), points(*swapped[:2]), 4326)
    files.write(Path("folder/b.geojson"), points(*swapped[2:]), 4326)
    files.write(Path("zipped/in/a.shp"), points(*swapped), 4326)
    subprocess.run(["python3", "-m", "zipfile", "-c", "../a.zip", "in"], cwd="zipped", check=True)
    reference = files.write(Path("reference.gpkg"), points(*LYON), 4326)
    subprocess.run(["bash", "-c", check(name, reference=reference).causes[0].fix], check=True)
    other_columns = {"attributes": "warn"}
    assert check("*_fixed.gpkg", reference=reference, on_breach=other_columns).verdict == "pass"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_few_changed_features_do_not_hide_the_cause(engines, fault):
    srid, spoil, *cause = FAULTS[fault]
    sound = town(crs=srid)
    edge = np.argsort(shapely.bounds(sound)[:, 0])  # the worst case: they set the box
    report = engines["file"](ewkt(spoil(sound[edge[2:]]), srid), ewkt(sound[edge[:-2]], srid))
    assert first_cause(report) == tuple(cause)


@pytest.mark.parametrize("fault", ["swapped", "lost sign", "state plane", "degrees", "feet"])
def test_an_increment_of_new_features_is_diagnosed(engines, fault):
    srid, spoil, *cause = FAULTS[fault]
    sound = town(crs=srid)
    report = engines["file"](
        ewkt(spoil(sound[:10]), srid), ewkt(sound[10:], srid), load="incremental"
    )
    assert first_cause(report) == tuple(cause)


def test_a_stored_baseline_is_enough(gate):
    gate.check(ewkt(town(), 4326), load="snapshot")
    report = gate.check(ewkt(reproject(town(), 4326, 2263), 4326), load="snapshot")
    assert first_cause(report) == ("wrong_crs", 2263)
    assert gate.cli("history", "--format", "json").json["runs"][0]["causes"][0]["srid"] == 2263


def test_growth_and_a_partial_load_are_no_faults_of_the_coordinates(judge):
    west_to_east = town()[np.argsort(shapely.bounds(town())[:, 0])]
    whole, part = ewkt(west_to_east, 4326), ewkt(west_to_east[:90], 4326)
    grew, partial = judge(whole, part), judge(part, whole)
    assert (first_cause(grew), first_cause(partial)) == (("grew", None), ("partial", None))
    assert "in the east" in grew.causes[0].message
    assert (grew.causes[0].fix, partial.causes[0].fix) == (None, None)  # it would be a way round


def test_rows_that_moved_among_the_rest_are_named_without_a_fix(judge):
    sound = town(crs=32618)
    (cause,) = judge(
        ewkt(np.concatenate([affine(sound[:40], offset=(900, 0)), sound[40:]]), 32618),
        ewkt(sound, 32618),
    ).causes
    assert (cause.kind, cause.features, cause.fix) == ("shifted", 40, None)


def grid(columns, rows):
    """Irregular points, about 100 m apart."""
    cells = np.mgrid[0:columns, 0:rows].reshape(2, -1).T
    places = 100 * cells + np.random.default_rng(2).uniform(0, 60, cells.shape)
    return shapely.points(places + np.array([500_000, 5_700_000])), cells


def held(engines, batch, reference, srid=25832):
    report = engines["file"](ewkt(batch, srid), ewkt(reference, srid))
    assert report.verdict == "skip"
    return report


@pytest.mark.parametrize("with_a_corner", [False, True])
def test_a_hole_is_not_put_down_to_the_edge_of_the_layer(engines, with_a_corner):
    sound, cells = grid(30, 30)
    sound = np.append(sound, shapely.Point(503_300, 5_703_300))
    kept = np.append(np.abs(cells - 15).max(axis=1) > 5, not with_a_corner)
    report = held(engines, sound[kept], sound)
    assert [cause.kind for cause in report.causes] == ["region_missing"]


def test_growth_is_not_the_cause_of_a_hole(engines):
    sound, cells = grid(34, 30)
    report = held(engines, sound[np.abs(cells - 15).max(axis=1) > 4], sound[cells[:, 0] < 31])
    assert [cause.kind for cause in report.causes] == ["region_missing"]


def test_a_cause_of_a_few_rows_says_what_it_leaves_unexplained(engines):
    sound, cells = grid(30, 30)
    batch = np.append(sound[np.abs(cells - 15).max(axis=1) > 5], shapely.Point(0, 0))
    (cause,) = held(engines, batch, sound).diagnosis
    assert (cause.kind, cause.features) == ("outliers", 1)
    assert "That does not explain all the offenders: gone (121 rows)." in cause.message


def test_a_few_shifted_rows_are_not_the_cause_of_many_lost_ones(store):
    sound, cells = grid(16, 16)
    batch, kept = sound.copy(), np.flatnonzero(np.abs(cells - 8).max(axis=1) > 4)
    batch[:12] = affine(batch[:12], offset=(3, 0))
    report = store.check(store.put(batch[kept], id=kept + 1), store.put(sound), diagnose=True)
    assert [cause.kind for cause in report.causes] == ["region_missing"]


def test_a_row_at_null_island_in_the_reference_does_not_attract_the_batch(engines):
    before, after = np.random.default_rng(0).uniform(-60, 60, (2, 200, 2))
    before[0] = 0
    assert held(engines, shapely.points(after), shapely.points(before), 4326).diagnosis == []


def test_other_data_altogether_gets_no_cause(judge):
    elsewhere = affine(town(crs=32618)[::-1], (0.6, 0.3, -0.3, 0.6), (-1_000_000, 2_500_000))
    report = judge(ewkt(elsewhere, 32618), ewkt(town(crs=32618), 32618))
    assert (report.verdict, report.causes) == ("skip", ())


def test_readings_that_fit_equally_are_said_to_tie(judge):
    # Swapping its axes and flipping both its signs each bring this point inside.
    causes = judge(points((-40.2, 40.4)), points((40, -41), (41, -40)), load="incremental").causes
    assert {(cause.kind, cause.tied) for cause in causes} == {
        ("axes_swapped", True),
        ("sign_flipped", True),
    }
    assert "ties" in causes[0].message


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (points((35.6, 139.7), (34.7, 135.5)), ("axes_swapped", None)),
        (points((286, 40.7), (287, 41)), ("longitudes_0_360", None)),
        (points((640079, 5064513)), ("wrong_crs", None)),
        (points(*LYON, srid=2154), ("wrong_crs", 4326)),
        (points(*LYON * 10, (4.8, 4570)), ("outliers", None)),
        (points(*LYON, srid=32618), ()),
    ],
)
def test_without_a_reference_the_coordinates_alone_speak(judge, rows, cause):
    assert first_cause(judge(rows)) == cause


def test_the_few_rows_that_are_right_stay_where_they_are(fixed):
    sound = town(600)
    before, after = fixed(np.append(affine(sound[:-1], (0, 1, 1, 0)), sound[-1]), sound, 4326)
    assert (before.causes[0].features, after.why, after.features) == (599, "", 600)


def test_a_lost_sign_is_diagnosed_in_a_layer_whose_box_it_leaves_as_it_was():
    places = np.random.default_rng(0).uniform((-0.2, 51.4), (0.2, 51.6), (400, 2))
    places[:2, 0] = -0.2, 0.2
    for name, sign in (("reference.parquet", 1), ("a.parquet", -1)):
        shapes = shapely.points(places * (sign, 1))
        geopandas.GeoDataFrame(geometry=shapes, crs=4326).to_parquet(name)
    assert check("a.parquet", reference="reference.parquet").causes[0].kind == "sign_flipped"


def test_a_passing_batch_is_never_read_again(judge, monkeypatch):
    monkeypatch.setattr(explain, "inspect", None)
    assert judge(points(*LYON), points(*LYON)).causes == ()
    assert judge(points((1, 1)), points(*LYON), diagnose=False).verdict == "skip"


def test_a_plain_shift_needs_no_search_and_no_second_read(engines, monkeypatch):
    monkeypatch.setattr(search, "best_fits", None)
    sound = town(crs=32618)
    reference = [*ewkt(sound, 32618), None]
    batch = [*ewkt(affine(sound, offset=(137, -52)), 32618), None]
    monkeypatch.setattr(FileSource, "chunks", None)
    report = engines["file"](batch, reference, expect={"no_gaps": False, "no_overlaps": False})
    (cause,) = report.diagnosis
    assert (cause.kind, cause.features) == ("shifted", None)
    assert "--affine 1,0,0,1,-137,52" in cause.fix


def test_a_shift_of_nearly_all_rows_has_no_fix_that_would_move_the_rest(store):
    sound, _ = grid(12, 10)
    batch = np.concatenate([affine(sound[:115], offset=(17, -12)), sound[115:]])
    batch, reference = store.put(batch), store.put(sound)
    (cause,) = store.check(batch, reference, diagnose=True).diagnosis
    assert (cause.kind, cause.features, cause.fix) == ("shifted", 115, None)


def test_a_wrong_crs_is_found_by_a_small_sample_of_the_reference(engines, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_FEATURES", 200)
    sound = town(8000)
    report = engines["file"](ewkt(reproject(sound[:49:-1], 4326, 2263), 4326), ewkt(sound, 4326))
    assert first_cause(report) == ("wrong_crs", 2263)
    assert "their vertices lie within 0.01 m" in report.causes[0].message


def test_the_network_stays_off_even_where_proj_may_use_it(engines, monkeypatch):
    seen = []
    monkeypatch.setattr(
        search, "best_fits", lambda *_, **__: seen.append(pyproj.network.is_network_enabled()) or []
    )
    pyproj.network.set_network_enabled(True)
    try:
        engines["file"](points((1, 1)), points(*LYON))
        assert (seen, pyproj.network.is_network_enabled()) == ([False], True)
    finally:
        pyproj.network.set_network_enabled(False)


@pytest.mark.parametrize("rows", [40, 120])
def test_rows_that_gained_a_part_on_one_side_are_not_called_shifted(engines, rows):
    x, y = (np.mgrid[:12, :10].reshape(2, -1).T * 100 + (500_000, 5_700_000)).T
    sound, annexes = shapely.box(x, y, x + 30, y + 30), shapely.box(x + 40, y, x + 44, y + 4)
    # The west wall moves too, or the shapes would only have grown, which passes.
    redrawn = shapely.union(shapely.box(x + 1, y, x + 30, y + 30), annexes)
    batch = np.concatenate([redrawn[:rows], sound[rows:]])
    report = engines["file"](ewkt(batch, 25832), ewkt(sound, 25832))
    assert report.verdict == "skip"
    assert "shifted" not in [cause.kind for cause in report.causes]
