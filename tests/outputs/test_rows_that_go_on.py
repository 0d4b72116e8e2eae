"""The clean rows, and the table of offenders."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import geopandas
import numpy as np
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

import spatial_health
from spatial_health import ConfigError, CouldNotCheck
from spatial_health.sources import reading
from tests.support.layers import Store
from tests.support.town import affine, coverage

CELLS = coverage(30)
MIDDLE = int(np.argmin(shapely.distance(CELLS, shapely.Point(500_270, 5_700_270))))
EXPECT = {"unique": "pin", "no_overlaps": True, "between": {"floors": [1, 9]}}
RULES = [{"name": "r", "sql": "floors <> 7"}]


def faulty(store):
    """Rows 1 and 2 share a key, 3 and 4 break a range and a rule, 31 lies on 5, and 32 has no shape."""
    shapes = [*CELLS, CELLS[4].centroid.buffer(3), None]
    return store.put(shapes, pin=["a", "a", *map(str, range(30))], floors=[1, 1, 0, 7, *[2] * 28])


@pytest.mark.parametrize("name", ["clean.gpkg", "clean.parquet"])
def test_the_clean_rows_are_those_that_broke_nothing_and_a_rerun_replaces_them(store, name):
    read = geopandas.read_file if name.endswith("gpkg") else geopandas.read_parquet
    report = store.check(faulty(store), expect=EXPECT, rules=RULES, clean_rows=name)
    clean = read(name).sort_values("id")
    assert (report.verdict, report.warnings, clean.crs) == ("skip", [], 25832)
    assert (list(clean.id), list(clean.pin)) == ([*range(6, 31)], [*map(str, range(3, 28))])
    assert shapely.equals_exact(np.asarray(clean.geometry), CELLS[5:]).all()
    assert store.check(store.put(CELLS[:3]), clean_rows=name).verdict == "pass"
    assert len(read(name)) == 3
    assert store.check(store.put([None]), clean_rows=name).verdict != "pass"
    assert len(read(name)) == 0


def test_without_a_verdict_no_earlier_clean_rows_are_left():
    Path("clean.gpkg").write_text("yesterday's")
    with pytest.raises(CouldNotCheck):
        spatial_health.check("missing.gpkg", clean_rows="clean.gpkg")
    assert not Path("clean.gpkg").exists()
    with pytest.raises(ConfigError, match="over or among the data"):
        spatial_health.check(".", clean_rows="clean.parquet")


def test_a_fault_of_the_whole_batch_is_said_to_be_in_the_clean_rows_too(store):
    report = store.check(
        store.put(affine(CELLS, offset=(30, 0))), store.put(CELLS), clean_rows="clean.gpkg"
    )
    assert "the clean rows may be wrong too: extent" in report.warnings[0]


def test_of_rows_that_were_loaded_twice_one_goes_on(store):
    twice = store.put([*CELLS, *CELLS[:9]], id=[*range(1, 31), *range(1, 10)])
    store.check(twice, store.put(CELLS), expect={"no_overlaps": False}, clean_rows="clean.gpkg")
    assert sorted(geopandas.read_file("clean.gpkg").id) == [*range(1, 31)]


def test_a_tables_attributes_come_out_as_they_went_in(db):
    values = {
        "big": ("bigint", 2**62 + 1),
        "money": ("numeric", Decimal("12345678901234567890.0100")),
        "day": ("date", date(2026, 3, 1)),
        "at": ("timestamptz", datetime(2026, 3, 1, 1, 2, 3, 456789, UTC)),
        "flag": ("boolean", False),
        "blob": ("bytea", b"\0\xff"),
        "geometry": ("text", "=1234/05/06 ü"),
        "fid": ("text", "a"),
        "ingestion_batch_id": ("int", 7),
    }
    db.execute(
        f"CREATE TABLE t ({', '.join(f'{name} {kind}' for name, (kind, _) in values.items())}, geom geometry)"
    )
    expected = {name: value for name, (_, value) in values.items()}
    db.execute(
        f"INSERT INTO t VALUES ({'%s, ' * len(values)} 'SRID=4326;POINT Z(9 51 3)')",
        [*expected.values()],
    )
    for name in ("clean.parquet", "clean.gpkg"):
        db.check(table="t", batch_id=7, clean_rows=name)
    assert pq.read_table("clean.parquet").drop("geometry_").to_pylist() == [expected]
    (row,) = pyogrio.read_arrow("clean.gpkg")[1].to_pylist()
    assert shapely.from_wkb(row.pop("geom")).wkt == "POINT Z (9 51 3)"
    assert row == expected | {
        "money": "12345678901234567890.0100",
        "at": "2026-03-01 01:02:03.456789Z",
    }


def test_a_files_columns_and_row_numbers_are_kept(shared_db, monkeypatch):
    monkeypatch.setattr(reading, "MAX_CHUNK_ROWS", 2)
    Path("in.csv").write_text("zip,lon,lat\n007,9,51\n008,9.1,x\n,9.2,51\n")
    spatial_health.check("in.csv", clean_rows="clean.parquet")
    assert pq.read_table("clean.parquet").drop("geometry").to_pydict() == {
        "lon": ["9", "9.2"],
        "lat": ["51", "51"],
        "zip": ["007", None],
    }
    spatial_health.check(
        Store("gpkg", shared_db).put([CELLS[0], None, CELLS[1]]), clean_rows="clean.gpkg"
    )
    assert list(geopandas.read_file("clean.gpkg", fid_as_index=True).index) == [1, 3]


def test_the_table_lists_every_offence_and_a_rerun_replaces_its_batch(store):
    db, name = store.database, f'"Off {store.kind}"'
    batch = faulty(store)

    def listed(batch_id, source=batch, **options):
        store.check(source, batch_id=batch_id, whole_table=True, offenders_table=name, **options)
        query = f"SELECT row_id, check_name, other_id FROM {name} WHERE batch_id = %s ORDER BY row_id::int"
        return db.execute(query, [batch_id]).fetchall()

    expected = [
        *((row, "attributes", None) for row in "123"),
        ("4", "rules", None),
        ("5", "topology", "31"),
        ("31", "topology", "5"),
        ("32", "validity", None),
    ]
    assert (
        listed("a'", expect=EXPECT, rules=RULES)
        == listed("b", expect=EXPECT, rules=RULES)
        == expected
    )
    assert listed("b") == expected[-1:]
    assert (
        db.value(
            f"SELECT count(*) FROM {name} WHERE ST_DWithin(location, 'SRID=4326;POINT(9 51.45)', 0.02)"
        )
        == 6
    )
    ((row_id, *_),) = listed("c", store.put(np.delete(CELLS, MIDDLE)), expect={"no_gaps": True})
    assert row_id is None  # the rows around a gap are not to be left out


def test_another_table_is_not_taken_for_it_and_rows_need_ids(shared_db):
    store = Store("table", shared_db)
    batch = store.put(CELLS)
    with pytest.raises(ConfigError, match="cannot be the table of offenders"):
        store.check(batch, offenders_table=batch)
    assert shared_db.value(f"SELECT count(*) FROM {batch}") == 30
    shared_db.execute(f"ALTER TABLE {batch} DROP id")
    with pytest.raises(ConfigError, match="set id_column"):
        store.check(batch, id_column=None, offenders_table="offenders")
