from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from spatial_health import check
from tests.support import files
from tests.support.geometries import parcels, points
from tests.support.town import ewkt, town

SPOTS = ewkt(shapely.centroid(town(200)), 4326)
LAYER = files.frame(parcels(100)).assign(pin=range(100), zone=["a", "b"] * 50, floors=2)


@pytest.fixture(params=["table", "file"])
def after_layer(request):
    """Judges a frame as the edition that follows LAYER."""

    def load(frame, batch_id):
        options = {
            "ledger": "runs.db",
            "load": "snapshot",
            "id_column": "pin",
            "batch_id": batch_id,
        }
        if request.param == "file":
            frame.to_file("a.gpkg")
            return check("a.gpkg", **options)
        db, plain = request.getfixturevalue("db"), frame.drop(columns="geometry").astype(object)
        types = ", ".join(
            f"{name} {'int' if frame[name].dtype.kind in 'if' else 'text'}" for name in plain
        )
        db.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({types}, geom geometry)")
        rows = [
            [*row, f"SRID=25832;{g.wkt}"]
            for row, g in zip(
                plain.where(plain.notna(), None).values.tolist(), frame.geometry, strict=True
            )
        ]
        db.connection.cursor().executemany(
            f"INSERT INTO t VALUES ({', '.join(['%s'] * len(rows[0]))})", rows
        )
        return db.check(table="t", whole_table=True, **options)

    return lambda frame: load(LAYER, 1) and load(frame, 2)


@pytest.mark.parametrize(
    ("frame", "why"),
    [
        (LAYER.assign(extra=1, zone=LAYER.zone.where(LAYER.pin > 3)), ""),
        (LAYER.assign(pin=LAYER.pin + 1000), "100 rows (100%) have a new id (0 is now 1000)"),
        (pd.concat([LAYER, LAYER[:10]]), "10 rows (9.09%) are copies of another"),
        (LAYER.assign(pin=LAYER.pin.replace(7, 8)), "1 row (1%) repeat another row's id"),
        (LAYER.assign(pin=LAYER.pin.astype("Int64").replace(7, None)), "1 row (1%) have no id"),
        (LAYER.drop(columns="zone"), "column 'zone' is gone"),
        (LAYER.assign(floors="two"), "column 'floors' was number, and is now text"),
        (LAYER.assign(zone=""), "column 'zone' has a value in 0% of the rows, against 100% before"),
        (LAYER.assign(zone=LAYER.zone.where(LAYER.pin > 39)), "a value in 60% of the rows"),
    ],
    ids=[
        "a new column",
        "new ids",
        "twice",
        "id twice",
        "no id",
        "gone",
        "retyped",
        "emptied",
        "partly emptied",
    ],
)
def test_against_the_history(after_layer, frame, why):
    report = after_layer(frame)
    assert (report.verdict, why in report.why) == ("skip" if why else "pass", True)


def test_a_stack_is_held_with_its_place_and_its_rows(judge):
    report = judge(SPOTS[:180] + SPOTS[:1] * 20, SPOTS, offenders="bad.gpkg")
    assert "21 rows (10.5%) are stacked at 73." in report.why
    reasons = pyogrio.read_dataframe("bad.gpkg", layer="offenders")["reason"]
    assert sum(report.check("duplicates").counts.values()) == 21
    assert len(reasons[reasons != "gone"]) == 21


def test_repeats_at_the_accepted_level_pass_and_with_nothing_to_compare_only_warn(judge):
    usual = SPOTS + SPOTS[:60] + points(*[(0, 0)] * 10)
    assert judge(usual + SPOTS[60:70], usual).check("duplicates").verdict == "pass"
    alone = judge(usual)
    assert (
        alone.verdict,
        alone.check("duplicates").verdict,
        alone.check("duplicates").breaches,
    ) == ("pass", "warn", [])
    assert judge(usual, thresholds={"max_stacked_ratio": 0.02}).verdict == "skip"


def test_a_sparse_property_may_be_absent_from_a_batch_of_a_feed():
    def batch(number, **columns):
        frame = files.frame(SPOTS[20 * number :][:20], 4326).assign(**columns)
        frame.to_file(Path("a.geojson"))
        return check("a.geojson", ledger="runs.db", load="incremental").verdict

    assert [batch(0, note=["x"] + [None] * 19, kind="a"), batch(1, kind="a"), batch(2)] == [
        "pass",
        "pass",
        "skip",
    ]


def test_one_repeated_id_among_many_rows(store):
    spots, ids = shapely.points(500_000 + 9.5 * np.arange(30_000), 5_700_000), [*range(30_000)]
    clean, repeated = store.put(spots, id=ids), store.put(spots, id=[*ids[:-1], 5])
    report = store.check(repeated, clean, offenders="bad.gpkg")
    assert (report.verdict, report.check("duplicates").counts) == ("skip", {"id is not unique": 2})
    assert store.check(repeated, repeated).verdict == "pass"


@pytest.mark.parametrize("cut", [5, 40, 100])
def test_an_inferred_key_is_checked_however_many_rows_repeat_it(cut):
    before = files.frame(parcels(100))
    west, south, east, north = before.bounds[:cut].to_numpy().T
    halves = [(west, (west + east) / 2), ((west + east) / 2, east)]
    pieces = [
        before[:cut].set_geometry(shapely.box(left, south, right, north), crs=before.crs)
        for left, right in halves
    ]
    check(before, ledger="runs.db", batch_id=1, load="snapshot")
    report = check(pd.concat([*pieces, before[cut:]]), ledger="runs.db", batch_id=2)
    assert f"{cut} rows" in report.why
    assert "repeat another row's id in name" in report.why


def test_the_two_halves_of_a_square_are_different_geometries(judge):
    def triangles(corners):
        return [f"SRID=3857;POLYGON(({corners.format(x, x + 10)}))" for x in range(1000, 1500, 10)]

    lower = triangles("{0} 0,{1} 0,{1} 10,{0} 0")
    upper = triangles("{0} 0,{1} 10,{0} 10,{0} 0")
    lower_from_another_corner = triangles("{1} 0,{1} 10,{0} 0,{1} 0")
    strict = {"thresholds": {"max_repeated_locations_ratio": 0}}
    assert judge(lower + upper, **strict).verdict == "pass"
    report = judge(lower + upper + lower_from_another_corner[:3], **strict)
    assert "3 rows (2.91%) repeat another row's geometry" in report.why
