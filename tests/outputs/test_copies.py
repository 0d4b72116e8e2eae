"""Of a row that was delivered twice, one copy goes on. Of unlike rows that clash, none does."""

from pathlib import Path

import geopandas
import pytest
import shapely

from spatial_health import check
from spatial_health.sources import reading
from tests.support.layers import Store
from tests.support.town import coverage

CELLS = coverage(30)


def put(store, rows, shapes=None, **columns):
    shapes = [CELLS[row] for row in rows] if shapes is None else shapes
    return store.put(shapes, id=rows, pin=[f"p{row}" for row in rows], **columns)


def clean(column="id"):
    return sorted(geopandas.read_file("clean.gpkg")[column])


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(reading, "MAX_CHUNK_ROWS", 7)


@pytest.mark.parametrize("again", [[3], [3, 3, 29], [*range(30)], [3] * 40])
@pytest.mark.parametrize("with_reference", [False, True])
@pytest.mark.parametrize(
    "expect", [{"unique": ["id", "pin"], "no_overlaps": False}, {"no_overlaps": True}, "both"]
)
def test_one_copy_goes_on(store, again, with_reference, expect):
    expect = {"unique": "id", "no_overlaps": True} if expect == "both" else expect
    reference = put(store, [*range(30)]) if with_reference else None
    batch = put(store, [*range(30), *again])
    report = store.check(batch, reference, expect=expect, clean_rows="clean.gpkg")
    assert (report.verdict, clean()) == ("skip", [*range(30)])


def test_none_does_if_an_unlike_row_has_their_key_or_they_have_another_fault(store):
    rows = [*range(30), 3, 3, 4, 5, 6]
    shapes = [*CELLS, CELLS[3], CELLS[3], shapely.reverse(CELLS[4]), CELLS[5], CELLS[6]]
    floors = [0 if row == 5 else 1 for row in rows]
    floors[30] = 2
    expect = {"unique": "id", "between": {"floors": [1, 9]}}
    store.check(put(store, rows, shapes, floors=floors), expect=expect, clean_rows="clean.gpkg")
    assert clean() == [0, 1, 2, *range(6, 30)]


def test_nor_if_they_overlap_a_row_that_is_no_copy(store):
    inside = CELLS[3].centroid.buffer(3)
    batch = put(store, [*range(30), 3, 30, 31], [*CELLS, CELLS[3], inside, CELLS[4]])
    store.check(batch, expect={"no_overlaps": True}, clean_rows="clean.gpkg")
    assert clean() == [0, 1, 2, *range(5, 30)]


def test_a_serial_id_makes_no_difference_and_the_table_of_offenders_agrees(db):
    table = put(Store("table", db), [*range(30), 3, 3, 4])
    db.execute(f"ALTER TABLE {table} DROP id, ADD n serial PRIMARY KEY")
    expect = {"unique": "pin", "no_overlaps": True}
    db.check(table=table, expect=expect, clean_rows="clean.gpkg", offenders_table="offenders")
    assert clean("pin") == sorted(f"p{row}" for row in range(30))
    kept = f"SELECT n FROM {table} WHERE NOT EXISTS (SELECT FROM offenders WHERE row_id = n::text)"
    assert sorted(n for (n,) in db.execute(kept)) == clean("n")
    db.check(table=table, expect={"no_overlaps": True}, offenders_table="offenders")
    assert len(db.execute(kept).fetchall()) == 30


def test_with_a_key_that_must_be_unique():
    lines = [f"{n},9.{n:02},51\n" for n in range(1, 41)]
    Path("a.csv").write_text("".join(["id,lon,lat\n", *lines, lines[0]]))
    assert (
        check(
            "a.csv",
            clean_rows="clean.gpkg",
            id_column="id",
            expect={"unique": ["id"], "not_null": ["id"]},
        )
        .check("attributes")
        .holds
    )
    assert sorted(map(int, clean())) == [*range(1, 41)]
