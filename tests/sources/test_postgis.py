import datetime
import re
import subprocess
import uuid

import psycopg
import pytest
from psycopg import sql
from psycopg.conninfo import make_conninfo

from spatial_health import ConfigError, CouldNotCheck, Options, checks
from spatial_health.common import statements
from spatial_health.editions.measure import EDITION
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.base import Request, Table
from spatial_health.pipeline.run import run
from spatial_health.sources.postgis import scan
from tests.support.geometries import BOWTIE, LYON, parcels, points


def fill(db, rows, batches=1):
    db.load("t", [])
    db.execute(
        "INSERT INTO t (ingestion_batch_id, geom) SELECT 'b' || i %% %s, "
        "ST_Expand(ST_Point(500000 + i, 5700000, 25832), 1) FROM generate_series(1, %s) AS i",
        [batches, rows],
    )
    db.execute("ANALYZE t")


def plan_of_scan(db, **options):
    """The plan that the server really ran for the scan."""
    plans = []

    def connect():
        connection = psycopg.connect(db.dsn, autocommit=True)
        connection.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        connection.execute(
            "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; "
            "SET auto_explain.log_level = notice; SET auto_explain.log_analyze = on"
        )
        return connection

    run(Options(table="t", **options), Caller(connect=connect))
    (plan,) = [plan for plan in plans if "WITH grouped" in plan]
    return plan


def test_a_table_is_scanned_for_its_profile_and_its_rows_and_a_batch_for_the_caches_keys(db):
    db.load("t", [*parcels(50), BOWTIE, None])
    db.load("r", points(*LYON))
    # A column with a default costs a look at the first rows too.
    db.execute("ALTER TABLE t ALTER id DROP DEFAULT; ALTER TABLE r ALTER id DROP DEFAULT")
    before = sum(db.scans("t")), sum(db.scans("r"))
    db.check(table="t", batch_id="b1", reference_table="r", index_tables=["t", "r"], diagnose=False)
    assert (sum(db.scans("t")), sum(db.scans("r"))) == (before[0] + 3, before[1] + 2)


def test_validity_is_computed_once_for_each_row(db):
    fill(db, 500)
    db.execute(f"ALTER DATABASE {db.name} SET track_functions = 'all'")
    db.check(table="t")
    db.settle()
    assert (
        db.value("SELECT sum(calls) FROM pg_stat_user_functions WHERE funcname ~ 'isvalid'") == 500
    )


def test_a_large_batch_is_scanned_by_parallel_workers_without_sorting_it(db):
    fill(db, 80_000)
    plan = plan_of_scan(db, batch_id="b0")
    assert re.search("Workers Launched: [1-9]", plan)
    assert "Parallel Seq Scan on t" in plan
    assert "Disk" not in plan


def test_a_small_batch_is_read_through_the_batch_index(db):
    fill(db, 40_000, batches=400)
    assert "t_ingestion_batch_id_idx" in plan_of_scan(db, batch_id="b7")


def test_a_role_with_only_select_suffices(db):
    role = f"{db.name}_reader"
    db.load("t", [*parcels(3), BOWTIE])
    db.load("hidden", parcels(1))
    db.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT SELECT ON t TO {role};"
        f"REVOKE TEMPORARY ON DATABASE {db.name} FROM PUBLIC; REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    )
    try:
        dsn = make_conninfo(db.dsn, user=role, password="x")
        report = db.check(
            dsn=dsn, table="t", batch_id="b1", reference_table="t", index_tables=["t"]
        )
        assert [check.verdict for check in report.checks[:5]] == [
            "skip",
            "pass",
            "pass",
            "pass",
            "pass",
        ]
        with pytest.raises(CouldNotCheck, match=r"permission denied.*hidden.*SELECT"):
            db.check(dsn=dsn, table="hidden")

        db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id < 4)")
        with pytest.raises(ConfigError, match="row-level security may hide rows"):
            db.check(dsn=dsn, table="t")
        db.execute(f"CREATE POLICY every ON t FOR SELECT TO {role} USING (true)")
        assert db.check(dsn=dsn, table="t").features == report.features
        db.execute("CREATE POLICY fewer ON t AS RESTRICTIVE USING (id < 4)")
        with pytest.raises(ConfigError, match="row-level security may hide rows"):
            db.check(dsn=dsn, table="t")
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize(
    "where",
    ["nextval('t_id_seq') > 0", "true); COMMIT; DELETE FROM t; SELECT (1"],
    ids=["a write", "a second statement"],
)
def test_a_check_can_change_nothing(db, where):
    db.load("t", parcels(3))
    with pytest.raises((ConfigError, CouldNotCheck)):
        db.check(table="t", reference_table="t", reference_where=where)
    assert db.execute("SELECT count(*), nextval('t_id_seq') FROM t").fetchone() == (3, 4)


def test_reference_where_is_plain_sql(db):
    db.load("t", parcels(3), batch="cadastre: 100%")
    db.load("t", parcels(9, x=600_000), batch="other")
    where = "ingestion_batch_id LIKE 'cad%:_1%' AND id::text <> ':filter' -- the parcels"
    report = db.check(
        table="t", batch_id="cadastre: 100%", reference_table="t", reference_where=where
    )
    assert (report.verdict, report.metrics["gis.etl.feature_count_ratio"]) == ("pass", 1)
    with pytest.raises(ConfigError, match=r'reference_where.*"kind" does not exist'):
        db.check(table="t", reference_table="t", reference_where="kind = 1")


@pytest.mark.parametrize(
    ("column_type", "batch", "other"),
    [
        ("text", "x' OR '1'='1", "x"),
        ("varchar(40)", "100% $1 %s \\ ü\n", "x"),
        ("integer", 7, 8),
        ("bigint", 2**40, 0),
        ("integer", 0, 1),
        ("date", datetime.date(2026, 3, 1), datetime.date(2026, 3, 2)),
        ("uuid", uuid.UUID(int=1), uuid.UUID(int=2)),
    ],
)
def test_batch_ids_of_any_type_are_bound_values(db, column_type, batch, other):
    db.execute(f"CREATE TABLE raw_ingestion_layer (ingestion_batch_id {column_type}, g geometry)")
    db.execute(
        "INSERT INTO raw_ingestion_layer VALUES (%s, %s), (%s, %s)",
        [batch, parcels(1)[0], other, BOWTIE],
    )
    for batch_id in (batch, str(batch)):
        report = db.check(batch_id=batch_id)
        assert (report.verdict, report.features) == ("pass", 1)


def test_a_batch_id_of_the_wrong_type_is_a_config_error(db):
    db.load("t", parcels(1))
    with pytest.raises(ConfigError, match="does not fit column 'id'"):
        db.check(table="t", batch_column="id", batch_id="seven")


@pytest.mark.parametrize(
    "name", ['"Land Registry"."Par""cels %s; v.2"', 'Land Registry.Par"cels %s; v.2']
)
def test_names_may_be_quoted_or_written_plainly(db, name):
    table = '"Land Registry"."Par""cels %s; v.2"'
    db.execute(
        f'CREATE SCHEMA "Land Registry"; CREATE TABLE {table} ("Batch :id" text, "The Géom" geometry)'
    )
    db.execute(f"""INSERT INTO {table} VALUES ('a', '{BOWTIE}')""")
    report = db.check(
        table=name, batch_column="Batch :id", batch_id="a", geometry_column='"The Géom"'
    )
    assert report.check("validity").offenders[0].id == "(0,1)"
    db.execute(report.check("index").next_step)
    assert db.check(table=name).check("index").verdict == "pass"


def test_a_name_that_may_mean_two_tables_is_refused(db):
    db.load("parcels", parcels(1))
    assert db.check(table="Parcels").features == 1
    db.load('"Parcels"', parcels(2))
    with pytest.raises(ConfigError, match='"Parcels" or parcels'):
        db.check(table="Parcels")
    assert db.check(table='"Parcels"').features == 2


def test_columns_named_like_those_of_the_statement_do_not_confuse_it(db):
    db.execute(
        "CREATE TABLE batch (g int, label text, row_id text, srid int, type text, box geometry)"
    )
    db.execute(f"INSERT INTO batch (g, box) VALUES (1, '{BOWTIE}')")
    assert db.check(table="batch", batch_column="g", batch_id=1).profile.faults == {
        "self-intersection": 1
    }


def test_the_geometry_column_is_found_or_asked_for(db):
    db.execute(
        "CREATE DOMAIN place AS geography; CREATE TABLE t (spot place); CREATE TABLE plain (n int)"
    )
    db.execute("INSERT INTO t VALUES ('POINT(4 45)')")
    assert db.check(table="t").verdict == "pass"
    db.execute("ALTER TABLE t ADD shape geometry")
    with pytest.raises(ConfigError, match=r"'spot', 'shape'.*geometry_column"):
        db.check(table="t")
    with pytest.raises(ConfigError, match="did you mean 'shape'"):
        db.check(table="t", geometry_column="shap")
    with pytest.raises(ConfigError, match="geom"):
        db.check(table="plain", geometry_column="geom")
    assert "checked as a plain table" in " ".join(db.check(table="plain").warnings)


@pytest.mark.parametrize(("key", "expected"), [("(a, b)", "(1,x)"), ("(b)", "x")])
def test_offenders_are_named_by_the_primary_key(db, key, expected):
    db.execute(
        f"CREATE TABLE t (a int, b text, g geometry, PRIMARY KEY {key}); INSERT INTO t VALUES (1, 'x')"
    )
    assert db.check(table="t").profile.offenders[0].id == expected
    assert db.check(table="t", id_column="a").profile.offenders[0].id == "1"


def test_a_view_without_ids_is_counted_in_full(db):
    db.load("t", [BOWTIE] * 15 + [None] * 15 + parcels(2))
    db.execute("CREATE VIEW v AS SELECT geom FROM t")
    profile = db.check(table="v").profile
    assert (profile.features, profile.faults) == (32, {"missing": 15, "self-intersection": 15})


def test_postgis_need_not_be_on_the_search_path(db):
    db.execute("DROP EXTENSION postgis; CREATE TABLE t (n int)")
    with pytest.raises(CouldNotCheck, match="PostGIS is not installed"):
        db.check(table="t")
    db.execute(
        "CREATE SCHEMA ext; CREATE EXTENSION postgis SCHEMA ext; ALTER TABLE t ADD g ext.geometry"
    )
    db.execute(f"INSERT INTO t VALUES (1, '{BOWTIE}')")
    assert db.check(table="t").verdict == "skip"


def test_a_missing_table_could_not_be_checked(db):
    with pytest.raises(CouldNotCheck, match="no table or view 'raw_ingestion_layer'"):
        db.check(batch_id="b1")


def test_a_lock_ends_the_check_at_the_lock_timeout(db):
    db.load("t", parcels(1))
    with db.connection.transaction():
        db.execute("LOCK t")
        with pytest.raises(CouldNotCheck, match=r"lock timeout of 0\.2 s"):
            db.check(table="t", lock_timeout=0.2)
    db.settle()


def test_a_slow_scan_ends_at_the_statement_timeout(db):
    db.load("t", parcels(1))
    db.execute("CREATE VIEW slow AS SELECT t.* FROM t, pg_sleep(30)")
    with pytest.raises(CouldNotCheck, match="statement timeout"):
        db.check(table="slow", statement_timeout=0.3)
    db.settle()


@pytest.mark.parametrize("row", [1, 50, 9000])
def test_an_error_amid_the_rows_gives_no_verdict(db, row):
    db.load("t", parcels(1))
    fails = f"(n <> {row} OR current_query() NOT LIKE '%TO STDOUT%')::int"
    db.execute(
        f"CREATE VIEW v AS SELECT n, geom, 1 / {fails} AS one FROM t, generate_series(1, 10000) AS n"
    )
    with pytest.raises(CouldNotCheck, match="division by zero"):
        db.check(table="v")
    db.settle()


def test_the_scan_statement_runs_in_psql(db):
    db.load("t", [*parcels(2), BOWTIE])
    with Inputs(Options(dsn=db.dsn, table="t"), Caller()) as inputs:
        table = Table(spherical=False, assume_srid=0, crs_of=None, frame=None, frame_srid=None)
        variables = scan.variables_of(
            inputs.batch_table.selection,
            Request(tuple(m for m in checks.measures() if m is not EDITION)),
            table,
        )
        statement, values = statements.compose("postgis/profile", **variables)
    # As a person would run it from the server's log: prepared, with its parameters.
    arguments = sql.SQL(", ").join(map(sql.Literal, values)).as_string()
    script = f"PREPARE scan AS {statement.as_string()};\nEXECUTE scan({arguments});"
    command = ["psql", db.dsn, "-v", "ON_ERROR_STOP=1"]
    assert "Self-intersection[500005 5700005]" in subprocess.check_output(
        command, input=script, text=True
    )
