"""The table of changes, as `diff` and `--changes` list it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from spatial_health import check
from spatial_health.editions import measure
from tests.support import editions

OLD = editions.polygons(0)[:300]
NEW = pd.concat([OLD.drop([3, 4]), editions.polygons(1)[500:503]])
NEW = editions.edited(editions.moved(NEW, [10], (30, 0)), [10, 20, 21], "owner", "Ada")
COUNTS = {
    "added": 3,
    "removed": 2,
    "moved": 1,
    "edited": 2,
    "unchanged": 295,
    "estimated": False,
    "columns": {"owner": 3},
}


def listed(path="changes.gpkg"):
    return pyogrio.read_dataframe(path, layer="changes").set_index("id").sort_index()


@pytest.mark.parametrize("key", [["--id-column", "pin"], []])
def test_every_change_is_listed_with_its_shapes_and_values(cli, key):
    OLD.rename(columns={"pin": "id"} if not key else {}).to_file("old.gpkg")
    NEW.rename(columns={"pin": "id"} if not key else {}).to_parquet("new.parquet")
    outcome = cli(
        "diff", "old.gpkg", "new.parquet", *key, "--output", "changes.gpkg", "--format", "json"
    )
    assert (outcome.code, outcome.json["changes"]) == (0, COUNTS)
    rows = listed()
    assert rows.change.to_dict() == {
        **dict.fromkeys(["4", "5"], "removed"),
        **dict.fromkeys(["501", "502", "503"], "added"),
        **{"13": "moved", "23": "edited", "24": "edited"},
    }
    assert rows.loc["23", ["columns", "before", "after"]].tolist() == [
        "owner",
        '{"owner": "owner 23"}',
        '{"owner": "Ada"}',
    ]
    assert json.loads(rows.before["4"])["owner"] == "owner 4"
    assert rows.geometry["4"].equals(OLD.geometry[3])
    assert (
        pyogrio.read_dataframe("changes.gpkg", layer="old_shapes")
        .geometry[0]
        .equals(OLD.geometry[12])
    )
    assert pyogrio.read_info("changes.gpkg", layer="changes")["geometry_type"] == "MultiPolygon"
    with closing(sqlite3.connect("changes.gpkg")) as file:
        assert 'attr="change"' in file.execute("SELECT styleQML FROM layer_styles").fetchone()[0]


def put(store, layer):
    return store.put(layer.geometry, id=list(layer.pin), owner=list(layer.owner))


def test_a_check_lists_the_same_against_a_reference_and_from_the_ledger_has_ids_and_places(store):
    old, new = put(store, OLD), put(store, NEW)
    assert store.check(new, old, changes="changes.gpkg").changes.model_dump() == COUNTS
    with_reference = listed()
    store.check(
        old,
        ledger="runs.db",
        dataset="d",
        batch_id="1",
        whole_table=store.kind == "table",
        changes="changes.gpkg",
    )
    assert set(listed().change) == {"added"}
    report = store.check(
        new,
        ledger="runs.db",
        dataset="d",
        batch_id="2",
        whole_table=store.kind == "table",
        changes="changes.gpkg",
    )
    assert report.changes.model_dump() == COUNTS
    assert listed()[["change", "columns"]].equals(with_reference[["change", "columns"]])
    assert listed().geometry["4"].distance(OLD.geometry[3].centroid) < 0.01


def test_two_tables(cli, db):
    db.execute(
        "CREATE TABLE a AS SELECT n AS pin, n % 3 AS zone, ST_Point(n, 1, 4326) AS geom FROM generate_series(1, 9) AS n"
    )
    db.execute(
        "CREATE TABLE b AS SELECT * FROM a WHERE pin > 1; UPDATE b SET zone = 7 WHERE pin = 5"
    )
    assert cli("diff", "a", "b", "--dsn", db.dsn, "--id-column", "pin").out == (
        "0 added, 1 removed, 0 moved, 1 edited, 7 unchanged\n  zone differs in 1 row\n"
    )


@pytest.mark.parametrize("output", ["old.gpkg", "new.gpkg", "other.gpkg"])
def test_the_list_replaces_no_data(cli, output):
    for name in ("old", "new", "other"):
        OLD.to_file(f"{name}.gpkg")
    assert cli("diff", "old.gpkg", "new.gpkg", "--output", output).code == 2
    assert len(pyogrio.read_dataframe(output)) == len(OLD)


def test_an_empty_edition_and_nothing_to_compare_with(cli):
    OLD.to_file("old.gpkg")
    OLD[:0].to_file("none.gpkg")
    for names, change in (
        (("old.gpkg", "none.gpkg"), "removed"),
        (("none.gpkg", "old.gpkg"), "added"),
    ):
        assert (
            cli("diff", *names, "--output", "changes.gpkg", "--format", "json").json["changes"][
                change
            ]
            == 300
        )
        assert list(listed().change) == [change] * 300
    assert cli("check", "old.gpkg", "--changes", "changes.gpkg").code == 2


def turned(shapes):
    rings = [shapely.get_coordinates(shape)[:-1] for shape in shapes]
    return [
        shapely.MultiPolygon([shapely.Polygon(np.roll(ring, 5, axis=0)[::-1])]) for ring in rings
    ]


@pytest.mark.parametrize("key", ["pin", None])
def test_another_first_vertex_winding_order_and_last_digit_are_no_change(key):
    OLD.to_parquet("old.parquet")
    own = editions.reshaped(OLD, slice(None), turned)
    own = editions.reshaped(
        own, slice(None), lambda shapes: shapely.transform(shapes, lambda xy: xy.round(4))
    )
    own.iloc[::-1, ::-1].to_parquet("new.parquet")
    assert check("new.parquet", reference="old.parquet", id_column=key).changes.unchanged == 300


TYPED = (
    OLD[:40]
    .assign(
        price=OLD.price[:40].round(2),
        floors=np.arange(40) % 5,
        share=np.linspace(0, 1, 40),
        narrow=np.linspace(0, 1, 40, dtype="float32").round(2),
        zip=[f"{n:05}" for n in range(980, 1020)],
        listed=np.arange(40) % 2 == 0,
        built=[date(1990, 1, 1 + n % 28) for n in range(40)],
        a_rather_long_name=[None, "x"] * 20,
    )
    .set_axis(np.arange(40) ** 2)
)
FORMATS = ("parquet", "gpkg", "shp", "geojson", "fgb", "csv", "table")


def stored(db, kind):
    if kind == "table":
        types = "pin int, owner text, price numeric, zone char(3), floors numeric(4, 1), share float8, narrow real, zip text, listed bool, built date, a_rather_long_name text"
        db.execute(f"CREATE TABLE t ({types}, geom geometry)")
        rows = (
            TYPED.assign(geometry=None)
            .astype(object)
            .where(TYPED.notna(), None)
            .drop(columns="geometry")
        )
        values = [
            [*row, f"SRID=25832;{shape.wkt}"]
            for row, shape in zip(rows.values.tolist(), TYPED.geometry, strict=True)
        ]
        db.connection.cursor().executemany(
            f"INSERT INTO t VALUES ({', '.join(['%s'] * 12)})", values
        )
        return {"dsn": db.dsn, "table": "t", "whole_table": True}
    path = Path(f"a.{kind}")
    if kind == "csv":
        TYPED.to_wkt(rounding_precision=-1).rename(columns={"geometry": "wkt"}).to_csv(
            path, index=False
        )
    else:
        TYPED.to_parquet(path) if kind == "parquet" else TYPED.to_file(
            path, index=False, use_arrow=True
        )
    return {"path": path, "assume_srid": 25832}


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")  # of cut names
def test_the_same_data_in_any_other_format_is_unchanged(db):
    sources = {kind: stored(db, kind) for kind in FORMATS}
    for first, second in product(FORMATS, repeat=2):
        options = {"ledger": "runs.db", "dataset": first, "id_column": "pin"}
        if second == FORMATS[0]:
            check(**sources[first], **options, batch_id="1")
        report = check(**sources[second], **options, batch_id="2", record=False)
        assert (report.why, report.changes.unchanged, report.changes.columns) == ("", 40, {}), (
            first,
            second,
        )


def test_a_time_is_the_same_in_any_zone_and_spelling():
    moment = datetime(2026, 3, 1, 10, tzinfo=UTC)
    for name, value in (
        ("a", moment),
        ("b", "2026-03-01T12:00:00+02:00"),
        ("c", "2026/03/01 10:00:00.000"),
    ):
        OLD[:3].assign(seen=value).to_parquet(f"{name}.parquet")
    assert [check(f"{name}.parquet", reference="a.parquet").changes.unchanged for name in "bc"] == [
        3,
        3,
    ]


@pytest.mark.parametrize("key", ["id", None])
def test_past_the_limit_the_same_code_samples_and_says_so(store, monkeypatch, key):
    monkeypatch.setattr(measure, "MOST_ROWS", 1500)
    places = editions.centres(0, 6000)
    old, new = (store.put(shapely.points(some)) for some in (places, places[:5600]))
    same, part = (store.check(batch, old, id_column=key) for batch in (old, new))
    assert (same.changes.estimated, same.changes.unchanged) == (True, 6000)
    assert "no row of the sample has changed" in same.check("change").message
    assert (part.changes.added, part.changes.removed) == (0, pytest.approx(400, rel=0.25))
    assert "about" in part.why
    # No sample is needed to see a stray.
    for x in range(5):
        astray = store.put(shapely.points([*places, (900_000 + x, 5_700_000)]))
        assert store.check(astray, old, id_column=key).check("extent").verdict == "skip"
