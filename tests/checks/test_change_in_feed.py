"""What is unusual in one batch of a feed."""

import re

import geopandas
import numpy as np
import pytest
import shapely

from spatial_health import check
from tests.support.geometries import points
from tests.support.ledger import Gate
from tests.support.lots import lots
from tests.support.town import ewkt, town

UTM = 32618
TOWN = town(400, UTM)


def day(seed, count=300, east=0):
    """Events around forty fixed spots."""
    spots = np.random.default_rng(0).uniform(0, 10_000, (40, 2))
    chance = np.random.default_rng(seed)
    return (
        spots[chance.integers(0, 40, count)]
        + chance.normal(0, 30, (count, 2))
        + [500_000 + east, 5_700_000]
    )


@pytest.mark.parametrize(
    ("places", "kind"),
    [
        (day(9), None),
        (day(9, 400), None),
        (day(9, 90), "unusual_count"),
        (day(9, 900), "unusual_count"),
        (day(9)[day(9)[:, 0] > 503_000], "region_missing"),
        (day(9, east=200), "shifted"),
        (day(9).round(-2), "rounded"),
    ],
)
def test_a_feed_is_compared_with_its_usual_batches(cli, places, kind):
    gate = Gate("runs.db", cli)
    for seed in range(1, 7):
        assert gate.feed(points(*day(seed).tolist(), srid=25832)).verdict == "pass"
    report = gate.feed(points(*places.tolist(), srid=25832))
    assert (report.verdict, next((c.kind for c in report.causes), None)) == (
        "skip" if kind else "pass",
        kind,
    )


def test_a_shift_of_scattered_rows_is_held_and_a_busy_day_at_their_edge_is_not(cli):
    gate, random = Gate("runs.db", cli), np.random.default_rng(0)

    def scattered(count, east=0, spread=4000):
        places = random.normal((500_000 + east, 5_700_000), spread, (count, 2))
        return points(*places.tolist(), srid=25832)

    for _ in range(6):
        assert gate.feed(scattered(1500)).verdict == "pass"
    assert "have moved together by at least" in gate.feed(scattered(1500, east=2000)).why
    for east in (3000, 6000, 9000):
        busy = scattered(1500) + scattered(700, east, spread=500)
        assert gate.feed(busy, record=False).verdict == "pass"


def test_a_batch_that_is_sent_again_is_held_however_old_it_is(cli):
    gate, batches = (
        Gate("runs.db", cli),
        [points(*day(seed, 50).tolist(), srid=25832) for seed in range(13)],
    )
    for number, rows in enumerate(batches):
        gate.check(rows, f"day {number}", load="incremental")
    assert "were in batch day 0 already" in gate.check(batches[0], load="incremental").why
    assert "were in batch day 11 already" in gate.check(batches[11][:45], load="incremental").why
    assert gate.check(batches[11], "day 11", load="incremental").verdict == "pass"


@pytest.mark.parametrize(("north", "resent"), [(1e-8, True), (0.1, False)])
def test_rows_were_sent_before_only_if_they_lie_at_the_same_place(north, resent):
    def why(batch_id, y):
        places = geopandas.points_from_xy(500_000 + 30.0 * np.arange(50), [y] * 50)
        rows = geopandas.GeoDataFrame(geometry=places, crs=25832)
        return check(rows, dataset="d", ledger="l.db", load="incremental", batch_id=batch_id).why

    why("first", 5_700_000)
    assert ("in batch first already" in why("next", 5_700_000 + north)) == resent


def test_an_increment_is_compared_with_a_named_reference_by_its_place_alone(judge):
    area = ewkt([shapely.envelope(shapely.union_all(TOWN))], UTM)
    report = judge(ewkt(shapely.centroid(TOWN), UTM), area, load="incremental")
    assert [report.check(name).verdict for name in ("extent", "change", "attributes")] == [
        "pass",
        None,
        None,
    ]


@pytest.mark.parametrize(("times", "verdict"), [(1.5, "pass"), (30, "skip"), (0.03, "skip")])
def test_the_size_of_a_feeds_shapes_has_a_usual_level(times, verdict):
    def judged(number, radius):
        shapes = shapely.buffer(shapely.points(day(number, 100)), radius, quad_segs=2)
        layer = geopandas.GeoDataFrame(geometry=shapes, crs=25832)
        return check(layer, ledger="runs.db", batch_id=number, load="incremental")

    for number in range(1, 5):
        judged(number, 5)
    report = judged(5, 5 * times)
    assert report.verdict == verdict
    assert ("the shapes' size: its geometric mean is" in report.why) == (verdict == "skip")


def test_some_longitudes_of_a_feed_that_are_cut_to_whole_degrees_are_held():
    def judged(number, cut=0):
        xy = np.random.default_rng(number).uniform((8, 50), (14, 54), (300, 2))
        xy[:cut, 0] = np.trunc(xy[:cut, 0])
        layer = geopandas.GeoDataFrame(geometry=shapely.points(xy), crs=4326)
        return check(layer, ledger="runs.db", batch_id=number, load="incremental")

    assert {judged(number).why for number in range(1, 5)} == {""}
    assert "45 rows (15%) have a whole number of degrees for x or y" in judged(5, 45).why


def test_the_first_weekend_may_be_quiet_but_not_a_working_day(cli):
    def verdict(date, count):
        rows = points(*day(date, count).tolist(), srid=25832)
        return gate.feed(rows, f"2026-03-{date:02}").verdict

    gate, counts = Gate("runs.db", cli), [310, 320, 300, 315, 305, 110, 100, 310]
    assert {verdict(date, count) for date, count in enumerate(counts, 2)} == {"pass"}
    assert verdict(10, 100) == "skip"


@pytest.mark.parametrize(("usual", "verdict"), [(0, "skip"), (40, "pass")])
def test_a_batch_may_overlap_the_one_before_only_if_that_is_usual(usual, verdict):
    def judged(number, overlap):
        points = shapely.points([*day(number - 1, 200)[:overlap], *day(number, 200)])
        layer = geopandas.GeoDataFrame(geometry=points, crs=25832)
        return check(layer, ledger="runs.db", batch_id=number, load="incremental")

    assert [judged(number, usual).why for number in range(1, 8)] == [""] * 7
    assert judged(8, 50).verdict == verdict


def test_the_circle_that_is_called_silent_has_no_row(cli):
    gate = Gate("runs.db", cli)
    for seed in range(1, 7):
        gate.feed(points(*day(seed).tolist(), srid=25832))
    left = day(9, 600)[np.abs(day(9, 600)[:, 0] - 505_000) < 3000]
    why = gate.feed(points(*left.tolist(), srid=25832)).why
    found = re.search(r"no rows within ([\d,]+) m of ([\d.]+)° E, ([\d.]+)° N", why)
    radius, *centre = (float(own.replace(",", "")) for own in found.groups())
    (centre,) = geopandas.GeoSeries(shapely.points([centre]), crs=4326).to_crs(25832)
    assert shapely.distance(shapely.points(left), centre).min() > radius


@pytest.mark.parametrize("places", ["scattered", "stations"])
def test_a_batch_that_comes_again_is_held_although_the_load_has_stamped_it(places):
    def judged(number, loaded):
        points = shapely.points(day(number * (places == "scattered"), 200))
        columns = {
            "installed": [f"2020-01-{1 + n % 28:02}" for n in range(200)],
            "month": "2026-02-01" if number < 3 else "2026-03-01",
            "seen": [f"2026-03-{number:02}T{n % 24:02}:00" for n in range(200)],
            "loaded_at": f"2026-03-{loaded:02}T23:59",
        }
        layer = geopandas.GeoDataFrame(columns, geometry=points, crs=25832)
        return check(layer, ledger="runs.db", batch_id=loaded, load="incremental").why

    assert [judged(number, number) for number in range(1, 4)] == [""] * 3
    assert "200 rows (100%) were in batch 3 already" in judged(3, 4)
    assert judged(4, 5) == ""


def test_new_readings_of_the_same_day_were_not_sent_before():
    def judged(number, day):
        levels = np.random.default_rng(number).normal(40, 5, 120).round(2)
        own = lots().drop(columns="price").assign(day=f"2026-03-{day:02}", level=levels)
        return check(own, ledger="runs.db", batch_id=number, load="incremental")

    assert [judged(n, day).why for n, day in enumerate([1, 2, 3, 4, 5, 6, 7, 7])] == [""] * 8
