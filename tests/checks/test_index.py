import psycopg
import pytest

import spatial_health
from tests.support import files
from tests.support.geometries import parcels

UTILIZATION = "gis.spatial.index_utilization_ratio"


@pytest.fixture
def master(db):
    """A table of 10,000 rows with no spatial index, beside a sound batch."""
    db.load("t", parcels(3))
    db.execute(
        "CREATE TABLE master AS SELECT i AS id, ST_Point(500000 + i, 5700000, 25832) AS geom "
        "FROM generate_series(1, 10000) AS i; CREATE INDEX ON master (id); ANALYZE master"
    )
    return lambda table="master": db.check(table="t", index_tables=[table])


def query(db, times, condition):
    db.execute("SET max_parallel_workers_per_gather = 0")
    db.execute(
        f"DO $$ BEGIN FOR i IN 1..{times} LOOP PERFORM FROM master WHERE {condition} LIMIT 1; END LOOP; END $$"
    )
    db.settle()


def test_a_missing_index_fails_a_named_table_and_only_warns_for_the_others(db, master):
    assert master().verdict == "fail"
    assert "master: no spatial index" in master().check("index").message
    for report in (db.check(table="master"), db.check(table="master", reference_table="master")):
        assert (report.verdict, report.check("index").verdict) == ("pass", "warn")


@pytest.mark.parametrize("method", ["gist", "spgist", "brin"])
def test_any_spatial_index_will_do(db, master, method):
    db.execute(f"CREATE INDEX ON master USING {method} (geom)")
    assert master().check("index").verdict == "pass"


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ("(geom)", "no spatial index"),
        ("USING gist (geom) WHERE id < 5", "planner cannot use"),
        ("USING gist (ST_Transform(geom, 4326))", "planner cannot use"),
    ],
)
def test_an_index_that_a_box_query_cannot_use_does_not_count(db, master, index, message):
    db.execute(f"CREATE INDEX ON master {index}")
    result = master().check("index")
    assert result.verdict == "fail"
    assert message in result.message


def test_a_partial_index_serves_a_reference_with_the_same_condition(db, master):
    db.execute("CREATE INDEX ON master USING gist (geom) WHERE id % 2 = 0")
    report = db.check(table="t", reference_table="master", reference_where="id % 2 = 0")
    assert report.check("index").verdict == "pass"


def test_an_index_left_by_a_failed_build_is_invalid_until_the_suggested_fix(db, master):
    with psycopg.connect(db.dsn) as writer:
        writer.execute("UPDATE master SET id = id WHERE id = 1")
        db.execute("SET lock_timeout = '100ms'")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            db.execute("CREATE INDEX CONCURRENTLY broken ON master USING gist (geom)")
    db.execute("RESET lock_timeout")
    result = master().check("index")
    assert (result.verdict, "broken is invalid" in result.message) == ("fail", True)
    db.execute(result.next_step)
    assert master().verdict == "pass"


def test_every_partition_needs_the_index(db, master):
    db.execute(
        "CREATE TABLE p (batch int, geom geometry) PARTITION BY LIST (batch);"
        "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT;"
        "INSERT INTO p SELECT id, geom FROM t; CREATE INDEX ON p1 USING gist (geom)"
    )
    assert db.check(table="p", batch_column="batch", batch_id=1).features == 1
    result = master("p").check("index")
    assert (result.verdict, "no spatial index on p2" in result.message) == ("fail", True)
    db.execute(result.next_step)
    assert master("p").verdict == "pass"


def test_a_view_is_judged_by_the_table_beneath_it(db, master):
    db.execute("CREATE VIEW v AS SELECT geom AS shape FROM master")
    assert "no spatial index on master" in master("v").check("index").message
    db.execute("CREATE INDEX ON master USING gist (geom)")
    assert master("v").verdict == "pass"


def test_a_view_over_no_stored_geometry_is_not_evaluated(db):
    db.execute("CREATE VIEW v AS SELECT ST_Point(i, 45, 4326) FROM generate_series(1, 3) AS i")
    assert db.check(table="v").check("index").verdict is None
    assert db.check(table="v", index_tables=["v"]).verdict == "fail"


@pytest.mark.parametrize(
    ("indexed", "sequential", "verdict"), [(1300, 700, "pass"), (1298, 702, "fail")]
)
def test_utilization_counts_spatial_scans_against_sequential_ones(
    db, master, indexed, sequential, verdict
):
    db.execute("CREATE INDEX ON master USING gist (geom)")
    db.settle()
    db.execute("SELECT pg_stat_reset()")
    query(db, 3000, "id = 7")  # btree scans count for neither side
    query(db, indexed, "geom && ST_Point(500007, 5700000, 25832)")
    query(db, sequential, "id + 0 = 1")
    report = master()
    assert (report.verdict, report.metrics[UTILIZATION]) == (verdict, indexed / 2000)


@pytest.mark.parametrize(("rows", "scans"), [(9_999, 2000), (10_000, 900)])
def test_utilization_is_not_judged_on_few_rows_or_scans(db, master, rows, scans):
    db.execute(f"CREATE INDEX ON master USING gist (geom); DELETE FROM master WHERE id > {rows}")
    query(db, scans, "id + 0 = 1")
    db.execute("ANALYZE master")
    db.settle()
    report = master()
    assert (report.verdict, UTILIZATION in report.metrics) == ("pass", False)


def test_a_file_has_no_index_but_can_watch_a_table(db, master, tmp_path):
    path = files.write(tmp_path / "a.gpkg", parcels(3))
    assert spatial_health.check(path).check("index").verdict is None
    assert db.check(path, reference_table="t").verdict == "pass"
    assert db.check(path, index_tables=["master"]).verdict == "fail"


def test_with_a_ledger_utilization_recovers_after_a_fix(db, master):
    db.execute("CREATE INDEX ON master USING gist (geom)")

    def run():
        return db.check(table="t", index_tables=["master"], ledger="ledger.db")

    query(db, 5000, "id + 0 = 1")
    assert run().verdict == "fail"
    query(db, 1100, "geom && ST_Point(500007, 5700000, 25832)")
    recovered = run()
    assert (recovered.verdict, recovered.metrics[UTILIZATION]) == ("pass", 1)
    assert master().verdict == "fail"  # the cumulative counters have not recovered

    query(db, 1100, "id + 0 = 1")
    assert run().verdict == "fail"
    db.execute("SELECT pg_stat_reset()")
    assert run().verdict == "pass"


def test_the_scans_of_gates_and_their_workers_are_not_counted(db, master):
    db.execute(
        "CREATE INDEX ON master USING gist (geom); ALTER TABLE master SET (parallel_workers = 2)"
    )

    def run(dataset):
        db.settle()
        limits = {"min_index_scans": 0}
        return db.check(
            table="t",
            reference_table="master",
            dataset=dataset,
            ledger="ledger.db",
            thresholds=limits,
        )

    run("a")
    before = db.scans("master")[0]
    run("b")
    run("b")
    assert db.scans("master")[0] > before + 2
    query(db, 4, "geom && ST_Point(500007, 5700000, 25832)")
    assert run("a").metrics[UTILIZATION] == 1
