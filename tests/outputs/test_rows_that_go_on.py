"""The clean rows, and the table of offenders."""

import re
import subprocess
import sys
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
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points
from tests.support.layers import Store
from tests.support.shell import bash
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
    spatial_health.check(files.write(Path("a.gpkg"), parcels(2)), clean_rows="clean.gpkg")
    with pytest.raises(CouldNotCheck):
        spatial_health.check("missing.gpkg", clean_rows="clean.gpkg")
    assert [*Path().iterdir()] == [Path("a.gpkg")]


@pytest.mark.parametrize("output", ["--report", "--textfile"])
def test_nor_are_there_any_if_another_output_cannot_be_written(cli, output):
    batch = files.write(Path("a.gpkg"), parcels(2))
    assert cli("check", batch, "--clean-rows", "clean.gpkg", output, "no/such").code == 3
    assert [*Path().iterdir()] == [batch]


def test_nor_if_the_verdict_cannot_be_printed():
    batch = files.write(Path("a.gpkg"), parcels(2))
    done = bash("spatial-health check a.gpkg --clean-rows clean.gpkg --format json > /dev/full")
    assert (done.returncode, [*Path().iterdir()]) == (3, [batch])


def test_nor_after_a_kill_and_the_next_run_clears_up():
    batch = files.write(Path("a.gpkg"), parcels(2))
    spatial_health.check(batch, clean_rows="clean.gpkg")
    script = (
        "import os, spatial_health; from spatial_health.outputs import telemetry; "
        "telemetry.send = lambda _: os.kill(os.getpid(), 9); "
        "spatial_health.check('a.gpkg', clean_rows='clean.gpkg')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert not Path("clean.gpkg").exists()
    spatial_health.check(batch, clean_rows="clean.gpkg")
    assert sorted(path.name for path in Path().iterdir()) == ["a.gpkg", "clean.gpkg"]


@pytest.mark.parametrize(
    ("shapes", "options", "check"),
    [
        (affine(CELLS, offset=(30, 0)), {}, "extent"),
        (affine(CELLS, offset=(30_000, 0)), {}, "extent"),
        ([*CELLS[:15], None], {}, "volume"),
        (np.delete(CELLS, MIDDLE), {}, "topology"),
        (CELLS, {"srid": 25833}, "crs"),
        (CELLS, {"expect": {"columns": ["pin"], "between": {"id": [2, 99]}}}, "attributes"),
    ],
)
def test_a_fault_of_the_whole_batch_leaves_no_clean_rows(store, shapes, options, check):
    reference = store.put(CELLS)
    store.check(reference, clean_rows="clean.gpkg")
    report = store.check(store.put(shapes), reference, clean_rows="clean.gpkg", **options)
    assert (report.check(check).holds, [*Path().glob("*clean*")]) == (True, [])
    (note,) = (note for note in report.warnings if note.startswith("no clean rows were written"))
    assert check in note


def test_nor_do_swapped_axes_that_only_some_rows_give_away():
    rows = points(*((35 + i / 100, 89.5 + i / 20) for i in range(40)))
    report = spatial_health.check(files.write(Path("a.gpkg"), rows, 4326), clean_rows="clean.gpkg")
    assert (report.causes[0].kind, Path("clean.gpkg").exists()) == ("axes_swapped", False)


def test_nor_does_a_file_that_is_cut_short():
    Path("a.csv").write_text("name,lon,lat\na,9,51\nb,9.1,51\nc,9")
    report = spatial_health.check("a.csv", clean_rows="clean.gpkg")
    assert (report.verdict, Path("clean.gpkg").exists()) == ("skip", False)


def test_strays_are_left_out_and_the_rest_go_on(store):
    rows = store.put([*CELLS, shapely.box(400_000, 5_000_000, 400_100, 5_000_100)])
    report = store.check(rows, store.put(CELLS), clean_rows="clean.gpkg", diagnose=True)
    assert report.check("extent").holds
    assert sorted(geopandas.read_file("clean.gpkg").id) == [*range(1, 31)]


def test_what_the_ledger_holds_has_clean_rows_only_under_the_rules_that_held_it(cli):
    Path("a.csv").write_text("n,lon,lat\n" + "".join(f"{n},9.{n},51\n" for n in range(1, 6)))
    one, other = {"between": {"n": [2, 9]}}, {"allowed": {"n": [1, 2, 3, 4]}}

    def clean(**expect):
        options = {"ledger": "runs.db", "batch_id": "b", "expect": expect}
        report = spatial_health.check("a.csv", clean_rows="clean.gpkg", **options)
        found = Path("clean.gpkg").exists() and "".join(geopandas.read_file("clean.gpkg").n)
        return report.verdict, found

    assert clean(**one, **other) == ("skip", "234")
    assert clean() == clean(**one) == clean(**one) == ("skip", False)
    assert clean(**one, **other) == ("skip", "234")
    assert cli("reject", "--ledger", "runs.db", "--batch-id", "b", "--reason", "bad").code == 0
    assert clean(**one, **other) == clean() == ("skip", False)


def test_a_released_batch_has_clean_rows(cli):
    batch, reference = (files.write(Path(f"{n}.gpkg"), parcels(n)) for n in (5, 10))
    check = "check", batch, "--reference", reference, "--clean-rows", "clean.gpkg"
    ledger = "--ledger", "runs.db", "--batch-id", "b"
    assert (cli(*check, *ledger).code, Path("clean.gpkg").exists()) == (99, False)
    assert cli("release", *ledger, "--reason", "it has shrunk").code == 0
    assert (cli(*check, *ledger).code, len(geopandas.read_file("clean.gpkg"))) == (0, 5)


@pytest.mark.parametrize("change", ["new", "moved", "land is 100 times what it was"])
def test_rows_that_only_changed_are_named_and_never_left_out(db, change):
    land = np.random.default_rng(0).integers(1000, 9000, 260)
    places = shapely.points(np.random.default_rng(1).uniform(0, 900, (260, 2)) + 500e3)
    store = Store("table", db)
    earlier = store.put(places[:200], land=land[:200].tolist())
    rows = 260 if change == "new" else 200
    if change == "moved":
        places[:60] = places[200:]
    land[:60] *= 100 if "land" in change else 1
    batch = store.put(places[:rows], land=land[:rows].tolist())
    options = {"id_column": "id", "clean_rows": "clean.parquet", "offenders_table": "offenders"}

    assert store.check(batch, earlier, **options).verdict == "skip"
    assert not Path("clean.parquet").exists()
    warn = dict.fromkeys(("volume", "change", "values"), "warn")
    assert not store.check(batch, earlier, on_breach=warn, **options).verdict.holds
    assert pq.read_metadata("clean.parquet").num_rows == rows
    listed = "SELECT count(row_id), count(DISTINCT other_id) FROM offenders"
    assert db.execute(listed).fetchall() == [(0, 60)]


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


@pytest.mark.parametrize("bad", [BOWTIE, parcels(1)[0].replace("500000", "500001")])
def test_the_documented_query_omits_an_offender_that_has_no_id(db, bad):
    db.execute("CREATE SCHEMA staging")
    db.load("staging.lots", [*parcels(3)[::-1], bad], batch="2026-03-01")
    db.execute("ALTER TABLE staging.lots ADD lot_id int")
    db.execute("UPDATE staging.lots SET lot_id = nullif(id, 4)")
    own = {"batch_id": "2026-03-01", "id_column": "lot_id", "expect": {"no_overlaps": True}}
    db.check(table="staging.lots", offenders_table="offenders", **own)
    manual = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    query = re.search(r"SELECT \* FROM staging.lots[^`]+", manual)[0]
    assert {1, 2} <= {row[0] for row in db.execute(query)} <= {1, 2, 3}
