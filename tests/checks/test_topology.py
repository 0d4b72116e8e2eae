import re
import time
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from shapely import LineString, box

from spatial_health import check
from spatial_health.geo import ground
from spatial_health.topology import search
from tests.support import files
from tests.support.layers import offending_ids
from tests.support.town import affine, coverage, ewkt, reproject, town

BOTH = {"no_overlaps": True, "no_gaps": True}
CELLS = coverage(400)
INNER = np.argsort(shapely.distance(CELLS, shapely.Point(501_000, 5_701_000)))


def at_home(shapes):
    return affine(np.array(shapes), offset=(500_000, 5_700_000))


def grid(side=5, step=100):
    return at_home(
        [
            box(x, y, x + step, y + step)
            for y in range(0, side * step, step)
            for x in range(0, side * step, step)
        ]
    )


def redrawn(shapes, row, change):
    shapes = shapes.copy()
    shapes[row] = change(shapes[row])
    return shapes


def test_an_offender_names_both_rows_and_the_file_has_the_fault_itself(store):
    shapes = np.delete(np.append(grid(), at_home([box(10, 10, 30, 20)])), 12)
    report = store.check(store.put(shapes), expect=BOTH, offenders="out.gpkg")
    gap, overlap = report.check("topology").offenders
    assert (overlap.id, overlap.other_id, overlap.reason) == ("1", "25", "overlaps another row")
    assert gap.location == pytest.approx((500_250, 5_700_250))
    assert "1 overlap of 200 m² at 9.0003° E" in report.why
    faults = geopandas.read_file("out.gpkg", layer="topology")
    assert list(faults.area) == pytest.approx([10_000, 200], abs=1)
    assert sorted(geopandas.read_file("out.gpkg", layer="offenders").source_id) == ["1", "25"]


def test_neighbours_need_not_share_their_vertices(store):
    chance = np.random.default_rng(0)
    rings = [shapely.get_coordinates(cell.segmentize(40))[:-1] for cell in CELLS]
    rough = [shapely.Polygon(xy + chance.uniform(-0.08, 0.08, xy.shape)) for xy in rings]
    rough = shapely.make_valid(rough, method="structure")
    assert store.check(store.put(rough), expect=BOTH).check("topology").verdict == "pass"
    # The cracks between them lead from this gap to the outside.
    assert store.check(store.put(np.delete(rough, INNER[0])), expect=BOTH).check(
        "topology"
    ).counts == {"gap": 1}


@pytest.mark.parametrize("srid", [4326, 3857, 2263])
@pytest.mark.parametrize(
    ("width", "faults"), [(0.4, {}), (0.6, {"overlaps another row": 1, "gap": 1})]
)
def test_tolerances_are_ground_metres_in_any_crs(store, srid, width, faults):
    shapes = affine(
        redrawn(grid(), 12, lambda cell: affine(cell, offset=(width, 0))),
        offset=(100_000, -1_180_000),
    )
    report = store.check(store.put(reproject(shapes, 32618, srid), srid), expect=BOTH)
    assert report.check("topology").counts == faults


def test_a_share_of_faults_may_be_allowed(store):
    batch = store.put(np.delete(grid(), 12))
    assert (
        store.check(batch, expect=BOTH, thresholds={"max_topology_fault_ratio": 0.05}).verdict
        == "pass"
    )


def test_invalid_curved_and_missing_geometries_do_not_stop_it(judge):
    rows = [
        "POLYGON((0 0,100 0,100 100,0 100,0 0))",
        "POLYGON((50 0,150 100,150 0,50 100,50 0))",
        "CURVEPOLYGON(CIRCULARSTRING(10 50,30 50,10 50))",
        "GEOMETRYCOLLECTION(POINT(0 0),POLYGON((1 1,9 1,9 9,1 1)))",
        "MULTIPOLYGON Z(((10 80 1,20 80 2,20 90 3,10 80 1)))",
        "POLYGON EMPTY",
        "POINT(5 5)",
        "LINESTRING(0 0,50 50)",
    ]
    report = judge(
        [*(f"SRID=3857;{row}" for row in rows), None], expect=BOTH | {"no_undershoots": True}
    )
    assert sorted((row.id, row.other_id) for row in report.check("topology").offenders) == [
        ("1", other) for other in "2345"
    ]


def test_on_the_sphere_a_polygon_may_cross_the_antimeridian(judge):
    rows = [
        f"SRID=4326;{box(west, 0, east, 1).wkt}"
        for west, east in ((178, 179), (179, -179), (-179, -178))
    ]
    assert judge(rows, spherical=True, expect=BOTH).check("topology").verdict == "pass"
    rows.append(f"SRID=4326;{box(-179.5, 0, -179.4, 1).wkt}")
    (overlap,) = judge(rows, spherical=True, expect=BOTH).check("topology").offenders
    assert (overlap.id, overlap.other_id) == ("2", "4")


@pytest.mark.parametrize("jitter", [0, 1])
def test_a_pile_is_not_joined_with_itself(store, jitter):
    x = np.random.default_rng(0).uniform(0, jitter, 20_000)
    batch, start = store.put(at_home(box(x, 0, x + 30, 30))), time.monotonic()
    report = store.check(batch, expect=BOTH)
    assert 19_999 <= report.metrics["gis.spatial.overlap_count"] < 40_000
    assert time.monotonic() - start < 60


def test_which_line_ends_stop_short(store):
    lines = [
        [(0, 0), (1000, 0)],
        [(100, 50), (100, 0.5)],
        [(200, 50), (200, 0)],  # on a segment
        [(300, 50), (300, -0.5)],  # overshoots
        [(400, 50), (400, 3)],  # a dead end
        [(500, 0), (500, 0.6)],  # a short stub
    ]
    report = store.check(
        store.put(at_home([*map(LineString, lines)])), expect={"no_undershoots": True}
    )
    (short,) = report.check("topology").offenders
    assert (short.id, short.other_id, short.location) == ("2", "1", (500_100, 5_700_000.5))


@pytest.mark.parametrize("reference_srid", [25832, 4326])
def test_an_increment_meets_the_rows_that_it_does_not_replace(store, reference_srid):
    with_lake = np.delete(grid(), 11)
    reference = store.put(reproject(with_lake, 25832, reference_srid), reference_srid)

    def faults(shapes, ids):
        report = store.check(store.put(shapes, id=ids), reference, load="incremental", expect=BOTH)
        return [(row.reason, row.id, row.other_id) for row in report.check("topology").offenders]

    halves = at_home([box(200, 200, 300, 250), box(200, 250, 300, 300)])
    assert faults(halves, [12, 99]) == []
    assert faults(halves[:1], [99]) == [("overlaps another row", "99", "12 of the reference")]
    assert [reason for reason, *_ in faults(halves[:1], [12])] == ["gap"]


def test_an_increments_line_must_reach_the_references(store):
    reference = store.put(at_home([LineString([(0, 0), (100, 0)]), LineString([(0, 9), (0, 0.5)])]))
    batch = store.put(at_home([LineString([(50, 9), (50, 0.5)])]), id=[7])
    report = store.check(batch, reference, load="incremental", expect={"no_undershoots": True})
    assert offending_ids(report, "topology") == [7]


LAKE = np.delete(CELLS, INNER[0])
SHORE = int(np.flatnonzero(shapely.touches(LAKE, CELLS[INNER[0]]))[0])
INLAND = int(np.argmin(shapely.distance(LAKE, shapely.Point(500_500, 5_700_500))))
BEFORE = redrawn(LAKE, 0, lambda cell: cell.buffer(5))
EDITIONS = {
    "unchanged": (BEFORE, {}),
    "the shore redrawn": (
        redrawn(BEFORE, SHORE, lambda cell: cell.difference(CELLS[INNER[0]].buffer(1))),
        {},
    ),
    "the lake filled": (np.append(BEFORE, CELLS[INNER[0]]), {}),
    "one missing": (np.delete(BEFORE, INLAND), {"gap": 1}),
    "one more inside another": (
        np.append(BEFORE, LAKE[INLAND].centroid.buffer(25)),
        {"overlaps another row": 1},
    ),
}


@pytest.mark.parametrize("earlier", ["reference", "history"])
@pytest.mark.parametrize("edition", EDITIONS)
def test_with_no_config_a_coverage_must_stay_one(store, earlier, edition):
    shapes, faults = EDITIONS[edition]
    options = {"id_column": None, "load": "snapshot"}
    if earlier == "reference":
        options["reference"] = store.put(reproject(BEFORE, 25832, 4326), 4326)
    else:
        Path("spatial-health.toml").write_text("[datasets.d]\nledger = 'runs.db'")
        options["dataset"] = "d"
        assert (
            store.check(store.put(BEFORE), batch_id="1", whole_table=True, **options).verdict
            == "pass"
        )
    report = store.check(store.put(shapes), batch_id="2", whole_table=True, **options)
    assert (report.verdict, report.check("topology").counts) == (
        "skip" if faults else "pass",
        faults,
    )


def test_a_coverage_is_remembered_also_while_its_faults_are_forbidden_outright(gate):
    assert gate.check(ewkt(CELLS, 25832), load="snapshot", expect=BOTH).verdict == "pass"
    report = gate.check(ewkt(LAKE, 25832), load="snapshot")
    assert report.check("topology").counts == {"gap": 1}


def test_it_can_be_turned_off_and_leaves_invalid_rows_to_validity(store):
    reference = store.put(CELLS)
    holed = store.put(np.delete(CELLS, INNER[0]))
    assert (
        store.check(holed, reference, id_column=None, expect={"no_gaps": False}).verdict == "pass"
    )
    bowtie = redrawn(
        CELLS,
        INNER[0],
        lambda cell: shapely.Polygon(
            np.array(cell.exterior.coords)[[1, 0, *range(2, len(cell.exterior.coords) - 1)]]
        ),
    )
    report = store.check(store.put(bowtie), reference)
    assert (report.verdict, report.profile.bad_rows) == ("pass", 1)


def test_a_polygon_with_scrambled_vertices_is_not_broken_into_its_million_pieces(store):
    def scrambled(cell):
        ring = shapely.get_coordinates(shapely.segmentize(cell, cell.length / 3000))[:-1]
        return shapely.Polygon(np.random.default_rng(0).permutation(ring))

    shapes = redrawn(CELLS, INNER[0], scrambled)
    assert ground.repaired(shapes[INNER[0]]).equals(shapes[INNER[0]].convex_hull)
    strips = [box(0, n, 1000, n + 0.5) for n in range(100)] + [box(0, 0, 1, 100)]
    assert ground.repaired(shapely.MultiPolygon(strips)).equals(shapely.union_all(strips))
    report = store.check(store.put(shapes), store.put(CELLS))
    assert (report.check("topology").verdict, report.profile.bad_rows) == ("pass", 1)


def test_a_large_coverage_is_known_in_any_order_and_other_layers_do_not_pay(store, monkeypatch):
    cells = coverage(12_000)
    middle = np.argmin(shapely.distance(cells, shapely.Point(505_000, 5_705_000)))
    report = store.check(store.put(np.delete(cells, middle)), store.put(cells), id_column=None)
    assert report.check("topology").counts == {"gap": 1}

    monkeypatch.delattr(search.Layers, "suspects")
    houses = store.put(town(3000, 32618), 32618)
    assert store.check(houses, houses).check("topology").verdict is None


def test_a_baseline_that_is_made_from_a_coverage_remembers_that(gate):
    published = files.write_csv(Path("published.csv"), ewkt(LAKE, 25832))
    assert (
        gate.cli(
            "baseline", "--dataset", "parcels", "--from-reference", "--reference", published
        ).code
        == 0
    )
    assert gate.check(ewkt(np.delete(LAKE, INLAND), 25832)).check("topology").counts == {"gap": 1}
    increment = {"load": "incremental", "reference": published, "expect": {"no_overlaps": True}}
    assert gate.check(ewkt(LAKE[:1], 25832), **increment).check("topology").verdict == "skip"


@pytest.mark.parametrize("srid", [4326, 3857])
@pytest.mark.parametrize("missing", [(), (179,), (-180,), (179, -180)])
def test_a_gap_may_lie_on_the_antimeridian(store, srid, missing):
    cells = [
        box(x, y, x + 1, y + 1)
        for x in (177, 178, 179, -180, -179, -178)
        for y in range(5)
        if not (y == 2 and x in missing)
    ]
    batch = store.put(reproject(cells, 4326, srid), srid)
    assert store.check(batch, expect=BOTH).check("topology").counts == (
        {"gap": 1} if missing else {}
    )
    assert store.check(batch, batch).verdict == "pass"


@pytest.mark.parametrize("srid", [31467, 23032, 27572])
@pytest.mark.parametrize("kept", ["reference", "ledger"])
def test_an_old_lake_is_not_new_on_another_datum(srid, kept):
    def saved(name, cells, srid):
        geopandas.GeoSeries(cells, crs=25832).to_crs(srid).to_file(name)
        return name

    cells = np.delete(grid(15, 20), 112)
    earlier = {"reference": saved("before.gpkg", cells, srid)}
    if kept == "ledger":
        check("before.gpkg", **(earlier := {"ledger": "runs.db", "dataset": "lots"}))
    for rows, counts in ((np.delete(cells, 32), {"gap": 1}), (cells, {})):
        report = check(saved("a.gpkg", rows, 25832), srid=25832, **earlier)
        assert report.check("topology").counts == counts


@pytest.mark.parametrize("srid", [27572, 4807])
def test_a_place_is_named_from_greenwich(store, srid):
    cells = reproject(np.delete(grid(), 12), 25832, 27572)
    cells = reproject(affine(cells, offset=(-400_000, -300_000)), 27572, srid)
    x, y = reproject([shapely.union_all(cells).centroid], srid, 4326)[0].coords[0]
    why = store.check(store.put(cells, srid), expect=BOTH).check("topology").message
    found = re.search(r"at ([\d.]+)° E, ([\d.]+)° N", why).groups()
    assert [*map(float, found)] == pytest.approx([x, y], abs=0.002)
