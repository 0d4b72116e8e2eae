import re
from pathlib import Path

import pyogrio
import pytest

from spatial_health import check
from tests.support import files
from tests.support.geometries import BAD, BOWTIE, SLIGHT_BOWTIE, parcels

SPIKE = "SRID=25832;POLYGON((500000 5700000,500010 5700000,500020 5700000,500010 5700000,500010 5700010,500000 5700000))"
MENDABLE = [SLIGHT_BOWTIE, SPIKE, BAD["unclosed"][0]]


@pytest.fixture
def repair(cli, db):
    return lambda *arguments: cli("repair", "--dsn", db.dsn, *arguments)


def contents(db):
    return sorted(
        db.execute("SELECT ingestion_batch_id, ST_AsEWKB(geom::geometry) FROM t").fetchall(),
        key=repr,
    )


def repair_id(outcome):
    return re.search(r"--undo (\S+)", outcome.out)[1]


@pytest.mark.parametrize(
    "change", ["", "ALTER TABLE t DROP id"], ids=["primary key", "twin rows without a key"]
)
def test_a_repair_needs_apply_makes_the_batch_pass_and_can_be_undone(db, repair, change):
    db.load("t", [*parcels(3), *MENDABLE, SPIKE])
    db.load("t", [SPIKE], batch="other")
    db.execute(change or "SELECT")
    original = contents(db)
    assert "Would repair 4 rows" in repair("--table", "t", "--batch-id", "b1").out
    assert (contents(db), db.value("SELECT to_regnamespace('spatial_health')")) == (original, None)

    done = repair("--table", "t", "--batch-id", "b1", "--apply")
    assert [db.check(table="t", batch_id=batch).verdict for batch in ("b1", "other")] == [
        "pass",
        "skip",
    ]
    assert "Repaired 0 rows" in repair("--table", "t", "--batch-id", "b1", "--apply").out
    assert "Would restore 4 rows" in repair("--undo", repair_id(done)).out
    assert contents(db) != original
    repair("--undo", repair_id(done), "--apply")
    assert contents(db) == original
    assert repair("--undo", repair_id(done), "--apply").code == 2


def test_rows_that_would_not_fit_or_would_change_too_much_are_left_and_listed(db, repair):
    db.load(
        "t",
        [SPIKE, SLIGHT_BOWTIE, None, BAD["short_ring"][0]],
        column_type="geometry(Polygon, 25832)",
    )
    out = repair("--table", "t", "--apply").out
    assert "Repaired 1 row" in out
    assert "2 (self-intersection): it would become a MULTIPOLYGON" in out
    assert "3 (missing)" in out
    assert "4 (too few points): nothing of it would be left" in out

    db.load("loose", [BOWTIE])
    assert "its area would change by 100.0%" in repair("--table", "loose", "--apply").out
    repair("--table", "loose", "--apply", "--max-area-change", "1")
    assert db.check(table="loose").verdict == "pass"


def test_a_repair_is_one_transaction(db, repair):
    db.load("t", MENDABLE)
    db.execute("ALTER TABLE t ADD CHECK (id <> 3 OR ST_NPoints(geom) = 4)")
    original = contents(db)
    assert repair("--table", "t", "--apply").code == 3
    assert (contents(db), db.value("SELECT to_regclass('spatial_health.repair_backups')")) == (
        original,
        None,
    )


def test_an_undo_leaves_a_row_that_was_edited_since(db, repair):
    db.load("t", [SPIKE, SPIKE])
    done = repair("--table", "t", "--apply")
    db.execute("UPDATE t SET geom = ST_Translate(geom, 1, 1) WHERE id = 2")
    assert "Restored 1 row of t. Left 1 row" in repair("--undo", repair_id(done), "--apply").out
    assert db.value("SELECT count(*) FROM spatial_health.repair_backups") == 1


def test_partitions_geography_and_multi_columns(db, repair):
    db.execute(
        "CREATE TABLE t (ingestion_batch_id text, geom geography(MultiPolygon)) PARTITION BY LIST (ingestion_batch_id);"
        "CREATE TABLE t1 PARTITION OF t FOR VALUES IN ('a'); CREATE TABLE t2 PARTITION OF t DEFAULT"
    )
    db.execute(
        "INSERT INTO t SELECT unnest(ARRAY['a', 'b']), ST_Multi(ST_Transform(%s::geometry, 4326))",
        [SLIGHT_BOWTIE],
    )
    repair("--table", "t", "--batch-id", "a", "--apply")
    assert [db.check(table="t", batch_id=batch).verdict for batch in "ab"] == ["pass", "skip"]


@pytest.mark.parametrize(
    "suffix", [".gpkg", ".shp", ".geojson", ".geojsonl", ".parquet", ".fgb", ".csv"]
)
def test_a_file_is_repaired_into_a_new_one_with_its_attributes(cli, suffix):
    rows, path = [*parcels(2), SLIGHT_BOWTIE], Path(f"a{suffix}")
    if suffix == ".csv":
        files.frame(rows).to_csv(path, index=False)
    else:
        files.write(path, rows, **({"SPATIAL_INDEX": "NO"} if suffix == ".fgb" else {}))
    original = path.read_bytes()
    assert "Repaired 1 row" in cli("repair", path, "--assume-srid", 25832).out
    assert (check("a_repaired.gpkg").verdict, path.read_bytes()) == ("pass", original)
    copy = pyogrio.read_dataframe("a_repaired.gpkg")
    assert dict(zip(copy["name"], copy.geom_type, strict=True)) == {
        "Grünstraße 0": "Polygon",
        "Grünstraße 1": "Polygon",
        "Grünstraße 2": "MultiPolygon",
    }
    assert cli("repair", path, "--assume-srid", 25832).code == 2  # it never overwrites


def test_a_file_and_a_table_are_repaired_alike(cli, db, repair):
    rows = [*MENDABLE, BOWTIE, None, BAD["short_ring"][0], BAD["nan_in_line"][0]]
    db.load("t", rows)
    files.write_csv(Path("a.csv"), rows)
    in_file, in_table = cli("repair", "a.csv").out, repair("--table", "t", "--apply").out
    assert in_file.splitlines()[1:-1] == in_table.splitlines()[1:-1]
    assert check("a_repaired.gpkg").profile.faults == db.check(table="t").profile.faults


@pytest.mark.parametrize("suffix", [".geojson", ".csv", ".gpkg"])
def test_a_repaired_file_keeps_its_heights(cli, suffix):
    rows = [re.sub(r"(\d)([,)])", r"\1 7\2", row) for row in (*parcels(1), SPIKE)]
    (files.write_csv if suffix == ".csv" else files.write)(Path(f"a{suffix}"), rows)
    cli("repair", f"a{suffix}")
    heights = pyogrio.read_dataframe("a_repaired.gpkg").get_coordinates(include_z=True)["z"]
    assert set(heights) == {7}
