"""What the catalog says of a table must not hide a fault, or show a private value."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import sleep

import psycopg
import pytest

from spatial_health import CouldNotCheck

SQUARE = "ST_MakeEnvelope(500000 + n * 30, 5700000, 500020 + n * 30, 5700020, 25832)"
BOWTIE = "'SRID=25832;POLYGON((500000 5700000, 500009 5700009, 500009 5700000, 500000 5700009, 500000 5700000))'"


def create(db, table, columns="n AS id"):
    db.execute(
        f"CREATE TABLE {table} AS SELECT {columns}, {SQUARE} AS geom FROM generate_series(1, 100) n"
    )


def test_a_reference_that_is_reloaded_meanwhile_is_not_taken_for_empty(db):
    create(db, "published")
    db.execute("CREATE TABLE staged AS SELECT * FROM published WHERE id < 40")
    with psycopg.connect(db.dsn) as loader, ThreadPoolExecutor() as pool:
        loader.execute("CREATE TEMP TABLE copy AS TABLE published")
        loader.execute("TRUNCATE published; INSERT INTO published TABLE copy")
        checking = pool.submit(db.check, table="staged", reference_table="published")
        while not (checking.done() or db.value("SELECT count(*) FROM pg_locks WHERE NOT granted")):
            sleep(0.05)
        loader.commit()
        with pytest.raises(CouldNotCheck, match="published was reloaded while it was being read"):
            checking.result()


def test_a_column_with_a_constant_default_is_compared(db):
    create(db, "published", "n AS id, to_timestamp(1.7e9 + n * 1e5) AS seen")
    create(db, "staged")
    db.execute("ALTER TABLE staged ADD seen timestamptz DEFAULT to_timestamp(0)")
    assert "seen" in db.check(table="staged", reference_table="published").why


@pytest.mark.parametrize(
    "key", ["(ingestion_batch_id, id)", "(id) INCLUDE (ingestion_batch_id, name)"]
)
def test_an_offenders_id_is_the_part_of_the_key_that_tells_rows_apart(db, key):
    create(db, "lots", "n AS id, 'b1' AS ingestion_batch_id, 'lot' AS name")
    db.execute(
        f"ALTER TABLE lots ADD PRIMARY KEY {key}; UPDATE lots SET geom = {BOWTIE} WHERE id = 50"
    )
    report = db.check(table="lots", batch_id="b1")
    assert [row.id for row in report.check("validity").offenders] == ["50"]


def test_a_private_primary_key_names_no_row(db):
    create(db, "people", "'secret ' || n AS ssn")
    db.execute(f"ALTER TABLE people ADD PRIMARY KEY (ssn); UPDATE people SET geom = {BOWTIE}")
    report = db.check(table="people", private_columns=["ssn"])
    assert report.check("validity").offenders
    assert "secret" not in report.to_json()


def test_a_float_key_is_not_rounded(db):
    create(db, "parents", "1234567::real AS pin")
    create(db, "children", "1234568::real AS pin")
    report = db.check(table="children", expect={"references": {"pin": "public.parents.pin"}})
    assert report.check("links").verdict == "skip"


def test_a_row_that_the_client_judges_changes_no_columns_type(db):
    for table in ("published", "staged"):
        create(db, table, "n AS id, md5(n::text)::uuid AS tag")
    db.execute("UPDATE staged SET geom = 'SRID=25832;GEOMETRYCOLLECTION EMPTY' WHERE id = 1")
    report = db.check(table="staged", reference_table="published")
    assert report.check("attributes").verdict == "pass"


@pytest.mark.parametrize("private", ["ssn", "*"])
def test_a_repair_keeps_no_private_value_and_can_be_undone(db, cli, private):
    create(db, "people", "n AS id, 'secret ' || n AS ssn")
    overlapping = "ST_Collect(geom, ST_Translate(geom, 0.01, 0))"
    db.execute(f"UPDATE people SET geom = {overlapping} WHERE id = 5")
    dataset = f'table = "people"\nprivate_columns = ["{private}"]\ndsn = "{db.dsn}"'
    Path("spatial-health.toml").write_text(f"[datasets.people]\n{dataset}")
    assert cli("repair", "--dataset", "people", "--apply", "--max-area-change", "1").code == 0
    backups = "SELECT repair_id, row_key FROM spatial_health.repair_backups"
    ((repair_id, key),) = db.execute(backups).fetchall()
    assert "secret" not in key
    assert cli("repair", "--undo", repair_id, "--dsn", db.dsn, "--apply").code == 0
    assert db.value("SELECT count(*) FROM people WHERE NOT ST_IsValid(geom)") == 1
