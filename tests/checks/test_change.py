"""What goes wrong inside the bounding box, and what only looks like it."""

import geopandas
import numpy as np
import pytest
import shapely

from spatial_health import check
from tests.support.geometries import points
from tests.support.ledger import Gate
from tests.support.town import affine, ewkt, reproject, town

DRIFT = "gis.spatial.extent_drift_meters"
UTM = 32618
TOWN = town(400, UTM)
WEST_TO_EAST = np.argsort(shapely.bounds(TOWN)[:, 0])
MIDDLE = np.argsort(shapely.distance(TOWN, shapely.Point(620_000, 4_515_000)))


def changed(rows, change):
    shapes = TOWN.copy()
    shapes[rows] = change(shapes[rows])
    return shapes


def shrunk(shapes):
    return np.array([shapely.affinity.scale(shape, 0.8, 0.8) for shape in shapes])


def halved(shapes):
    left = shapely.intersection(
        shapes, shapely.box(0, 0, shapely.get_x(shapely.centroid(shapes)), 1e7)
    )
    return np.concatenate([left, shapely.difference(shapes, left)])


FAULTS = {
    "a district missing": (np.delete(TOWN, MIDDLE[:30]), "change", "region_missing"),
    "the tail missing": (TOWN[:340], "change", "rows_missing"),
    "centroids": (shapely.centroid(TOWN), "change", "geometry_type"),
    "a few centroids": (changed(slice(20), shapely.centroid), "change", "geometry_type"),
    "rounded": (shapely.transform(TOWN, lambda xy: xy.round(-1)), "change", "rounded"),
    "area lost": (shrunk(TOWN), "change", "size_changed"),
    "one bloated": (
        changed([MIDDLE[0]], lambda g: shapely.buffer(g, 200, quad_segs=1)),
        "change",
        "size_changed",
    ),
    "paging": (np.concatenate([TOWN[:360], TOWN[:40]]), "duplicates", "loaded_twice"),
    "a district shifted": (
        changed(MIDDLE[:60], lambda g: affine(g, offset=(30, 0))),
        "extent",
        "shifted",
    ),
    "a few far astray": (
        changed(slice(2), lambda g: affine(g, offset=(0, 90_000))),
        "extent",
        "outliers",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_inside_the_box_is_held_with_its_cause(judge, fault):
    batch, name, kind = FAULTS[fault]
    report = judge(ewkt(batch, UTM), ewkt(TOWN, UTM))
    assert (report.verdict, report.check(name).verdict) == ("skip", "skip")
    assert kind in [cause.kind for cause in report.causes]


def test_a_breach_names_its_place_and_where_its_limit_came_from(judge):
    report = judge(ewkt(FAULTS["a district missing"][0], UTM), ewkt(TOWN, UTM))
    assert "30 rows (7.5%) are gone: neighbours within 1,000 m of 73.58" in report.why
    assert "(limit 2%, the default)" in report.why
    changes = report.changes
    assert (changes.added, changes.removed, changes.moved, changes.estimated) == (0, 30, 0, False)
    assert report.check("change").counts == {"gone": 30}


def test_lost_detail_is_held(judge):
    fine = shapely.buffer(TOWN, 5)
    report = judge(ewkt(shapely.simplify(fine, 0.3), UTM), ewkt(fine, UTM))
    assert [cause.kind for cause in report.causes] == ["simplified"]


ORDINARY = {
    "unchanged": TOWN,
    "one more at the edge": np.concatenate(
        [TOWN, affine(TOWN[WEST_TO_EAST[-1:]], offset=(300, 0))]
    ),
    "the outermost removed": TOWN[WEST_TO_EAST[3:]],
    "some redrawn": changed(slice(0, 400, 10), lambda g: shapely.buffer(g, 2, quad_segs=1)),
    "split into other rows": halved(TOWN),
    "in their Multi form": shapely.multipolygons(TOWN[:, np.newaxis]),
    "a datum's metre off": affine(TOWN, offset=(0, 1)),
}


@pytest.mark.parametrize("change", ORDINARY)
def test_an_ordinary_change_passes(judge, change):
    report = judge(ewkt(ORDINARY[change], UTM), ewkt(TOWN, UTM))
    assert (report.verdict, report.why) == ("pass", "")
    assert report.metrics[DRIFT] == pytest.approx(int(change.startswith("a datum")), abs=0.01)
    assert ("no row was added" in report.check("change").message) == (
        change in ("unchanged", "in their Multi form")
    )


def test_a_limit_that_is_set_wins(judge):
    part, split, whole = (ewkt(shapes, UTM) for shapes in (TOWN[:340], halved(TOWN), TOWN))
    assert judge(part, whole, thresholds={"count_tolerance": 0.2}).verdict == "pass"
    assert (
        "set by max_rows_lost_ratio"
        in judge(whole[:390], whole, thresholds={"max_rows_lost_ratio": 0.01}).why
    )
    assert judge(split, whole, thresholds={"count_tolerance": 0.2}).verdict == "skip"


def test_ids_on_other_shapes_are_held_only_where_the_id_is_named(judge):
    batch, reference = ewkt(np.roll(TOWN, 1), UTM), ewkt(TOWN, UTM)
    assert judge(batch, reference).verdict == "pass"
    assert judge(batch, reference, id_column="id").causes[-1].kind == "ids_swapped"


def test_ids_may_go_with_the_parts_of_rows_that_were_split_or_merged(judge):
    whole = shapely.multipolygons(TOWN.reshape(2, -1).T)
    parts, whole = ewkt(TOWN, UTM), ewkt(whole, UTM)
    assert judge(parts, whole, id_column="id").why == ""
    assert judge(whole, parts, id_column="id").why == ""
    a_few_split = np.concatenate([np.roll(TOWN[4:], 1), halved(TOWN[:4])])
    assert judge(ewkt(a_few_split, UTM), parts, id_column="id").causes[-1].kind == "ids_swapped"


def test_without_ids_a_district_that_moves_is_held_and_scattered_edits_are_no_block():
    random = np.random.default_rng(0)
    places = random.uniform(0, 20_000, (100_000, 2)) + np.array([500_000, 5_700_000])

    def judged(rows, by):
        moved = places + np.where(rows[:, np.newaxis], by, 0)
        for name, xy in ("batch.parquet", moved), ("reference.parquet", places):
            geopandas.GeoDataFrame(geometry=shapely.points(xy), crs=25832).to_parquet(name)
        return check("batch.parquet", reference="reference.parquet", diagnose=False)

    district = judged(places[:, 0] < 502_000, (120, 160))
    assert district.verdict == "skip"
    edits = judged(random.random(len(places)) < 0.4, random.normal(0, 200, places.shape))
    assert (edits.verdict, edits.metrics["gis.spatial.region_moved_ratio"]) == ("pass", 0)


@pytest.mark.parametrize("id_column", [None, "id"])
@pytest.mark.parametrize("srid", [UTM, 4326])
def test_a_shift_and_a_hole_are_found_also_against_another_crs(judge, id_column, srid):
    spots = shapely.centroid(town(12_000, UTM))
    reference = ewkt(reproject(spots, UTM, srid), srid)
    west = shapely.get_x(spots) < 617_500

    def judged(batch):
        return judge(ewkt(batch, UTM), reference, id_column=id_column, diagnose=False)

    same = judged(spots)
    assert (same.verdict, same.changes.estimated, same.changes.unchanged) == ("pass", False, 12_000)
    moved = judged(np.where(west, affine(spots, offset=(0, 12)), spots))
    assert (moved.verdict, moved.metrics[DRIFT]) == ("skip", pytest.approx(12, abs=0.1))
    hole = judged(spots[~shapely.dwithin(spots, shapely.Point(620_000, 4_515_000), 900)])
    # These ids number the rows, so those after the hole are now on other places.
    assert hole.causes[0].kind == ("ids_swapped" if id_column else "region_missing")


@pytest.mark.parametrize(("now", "before"), [(12_000, 20_000), (20_000, 12_000), (18_600, 20_000)])
def test_rows_that_leave_or_join_a_regular_grid_have_not_moved(engines, now, before):
    grid = ewkt(
        shapely.points(np.mgrid[500_001:504_001:20, 5_700_001:5_702_001:20].reshape(2, -1).T), 25832
    )
    report = engines["file"](grid[:now], grid[:before], diagnose=False)
    assert (report.metrics[DRIFT], report.changes.moved) == (0, 0)
    assert (report.changes.added, report.changes.removed) == (
        max(now - before, 0),
        max(before - now, 0),
    )


def test_a_few_swapped_rows_inside_a_wide_layer(judge):
    places = np.random.default_rng(0).uniform(-60, 60, (500, 2))
    swapped = np.concatenate([places[:2, ::-1], places[2:]])
    assert (
        "2 rows (0.4%) have x and y swapped"
        in judge(points(*swapped.tolist()), points(*places.tolist())).why
    )
    one = judge(points(*swapped[:1].tolist(), *places[1:].tolist()), points(*places.tolist()))
    assert (one.verdict, "1 row (0.2%) has x and y swapped" in str(one.warnings)) == ("pass", True)


def test_a_limit_tightens_with_a_quiet_history_and_widens_with_releases(cli):
    gate, rows = Gate("runs.db", cli), ewkt(TOWN, UTM)
    scattered = np.random.default_rng(0).permutation(len(rows))

    def snapshot(count, batch_id=None):
        kept = [rows[n] for n in np.sort(scattered[:count])]
        return gate.check(kept, batch_id, load="snapshot")

    assert [snapshot(count).verdict for count in (400, 380, *[400] * 11)] == ["pass"] * 13
    assert "(limit 3%, from 12 accepted batches)" in snapshot(379, "first").why
    for batch_id, count in (("first", 379), ("second", 378)):
        snapshot(count, batch_id)
        gate.release(batch_id)
        assert [snapshot(count, batch_id).verdict, snapshot(400).verdict] == ["pass", "pass"]
    assert snapshot(377).verdict == "pass"
