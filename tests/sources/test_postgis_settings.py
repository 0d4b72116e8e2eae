"""A verdict depends neither on the session's settings, nor on the form that an export gives a value."""

import datetime as dt
from functools import partial

import geopandas
import pyarrow as pa
import pytest
import shapely
from psycopg.conninfo import make_conninfo

from spatial_health import check
from spatial_health.common import hashing, statements
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.measures import meaning
from spatial_health.measures.checksum import CHECKSUM
from tests.support.geometries import BOWTIE, parcels

MOMENT = "(timestamptz '2026-03-01 23:30:00.25+00' + n * interval '1 day')"
OF_THE_SESSION = {
    "moment": MOMENT,
    "moments": f"ARRAY[[{MOMENT}, NULL], ['infinity', '0044-03-15 12:00+00 BC']]::timestamptz[]",
    "period": f"tstzrange({MOMENT}, NULL)",
    "periods": f"tstzmultirange(tstzrange('1850-01-01 00:00+00', {MOMENT}))",
    "visits": f"ARRAY[ROW('by \"Ann\" 1', {MOMENT})::visit]",
    "lasted": "n * interval '1 day -2 hours'",
    "pauses": "ARRAY[n * interval '1 month']",
    "days": "ARRAY[date '2026-03-01' + n]",
    "share": "n / 7::float8",
    "bytes": "int4send(n * 99991)",
    "price": "(n * 1234.5 - 5000)::money",
}
ELSEWHERE = (
    "-c TimeZone=Asia/Kolkata -c IntervalStyle=iso_8601 -c DateStyle=German "
    "-c extra_float_digits=-9 -c bytea_output=escape -c quote_all_identifiers=on"
)


def fill(db, columns):
    values = ", ".join(f"{value} AS {name}" for name, value in columns.items())
    db.execute(
        "CREATE TYPE visit AS (who text, at timestamptz);"
        f"CREATE TABLE t AS SELECT n, {values}, "
        "ST_Point(500000 + n * 37, 5700000 + n % 7 * 41, 25832)::geometry(Point, 25832) AS geom "
        "FROM generate_series(1, 60) AS n;"
        "CREATE INDEX ON t USING gist (geom)"
    )


def in_sessions(db, **options):
    for settings in ("-c TimeZone=UTC", ELSEWHERE):
        yield partial(check, dsn=make_conninfo(db.dsn, options=settings), table="t", **options)


def test_a_table_is_unchanged_in_another_session(db):
    fill(db, OF_THE_SESSION)
    odd = "empty", "(-infinity,0044-03-15 12:00+00 BC]", "(,)", None
    db.execute("UPDATE t SET period = (%s::tstzrange[])[n - 1] WHERE n BETWEEN 2 AND 5", [[*odd]])
    periods = {"allowed": {"period": ['["2026-03-02 23:30:00.25+00",)']}}
    options = {"expect": periods, "on_breach": {"attributes": "warn"}, "ledger": "runs.db"}
    here, there = in_sessions(db, id_column="n", **options)
    first, second = here(batch_id="1", whole_table=True), there(batch_id="2", whole_table=True)
    assert (second.verdict, second.changes.unchanged) == ("pass", 60)
    assert second.profile[CHECKSUM] == first.profile[CHECKSUM]
    assert "58 rows" in first.check("attributes").message
    assert "58 rows" in second.check("attributes").message


@pytest.mark.parametrize("flags", [[], ["--as-exceptions"]])
def test_a_release_holds_in_another_session(cli, db, flags):
    fill(db, OF_THE_SESSION)
    db.execute("UPDATE t SET geom = NULL WHERE n < 9")
    here, there = in_sessions(db, ledger="runs.db", id_column="moment")
    held = here()
    cli("release", "--ledger", "runs.db", "--batch-id", "t", "--reason", "known", *flags)
    if flags:
        db.execute("UPDATE t SET share = 0 WHERE n = 60")
    assert (held.verdict, there().verdict) == ("skip", "pass")


def test_the_hash_of_a_table_is_the_one_that_ledgers_have(db):
    fill(db, OF_THE_SESSION)
    here, _ = in_sessions(db, ledger="runs.db")
    assert here().profile[CHECKSUM].content == -4932995662


def test_the_users_own_sql_keeps_the_sessions_time_zone_and_order_of_dates(db):
    fill(db, {"moment": MOMENT})
    db.execute("CREATE TABLE published AS TABLE t")
    _, there = in_sessions(db, reference_table="published")
    rule = {"name": "local", "sql": "moment::date = date '02.03.2026' + n"}
    report = there(reference_where="extract(hour FROM moment) = 5", rules=[rule])
    assert (report.check("rules").verdict, report.changes.unchanged) == ("pass", 60)


def test_a_ledger_reads_its_numbers_whole(db):
    db.load("t", [BOWTIE])
    db.check(table="t", ledger=db.dsn)
    with Ledger.at(make_conninfo(db.dsn, options=ELSEWHERE)).reading() as sql:
        (run,) = runs.history(sql)
    stored = db.value("SELECT recorded_at FROM spatial_health.runs")
    assert run.recorded_at == dt.datetime.fromtimestamp(stored, dt.UTC)


NESTED = {
    "counts": "ARRAY[n, n + 1]",
    "shares": "ARRAY[n / 4::float8, 2]",
    "tags": "ARRAY['a' || n, 'two words', 'é\"\\', '', 'null']",
    "none": "CASE WHEN n > 5 THEN '{}' ELSE '{7}'::int[] END",
    "bytes": "int4send(n * 99991)",
}


@pytest.mark.parametrize("export", ["own.parquet", "own.gpkg", "lists.parquet", "lists.gpkg"])
def test_a_table_equals_its_export(db, export):
    fill(db, NESTED)
    if export.startswith("own"):
        db.check(table="t", clean_rows=export)
    else:
        rows = db.execute("SELECT *, ST_AsBinary(geom) FROM t").fetchall()
        *values, _, shapes = zip(*rows, strict=True)
        columns = dict(zip(["n", *NESTED], values, strict=True))
        frame = geopandas.GeoDataFrame(columns, geometry=shapely.from_wkb(shapes), crs=25832)
        frame.to_parquet(export) if "parquet" in export else frame.to_file(export, use_arrow=True)
    report = db.check(table="t", reference=export, id_column="n")
    assert (report.why, report.changes.unchanged) == ("", 60)
    db.execute("UPDATE t SET counts[2] = 0 WHERE n = 1")
    assert db.check(table="t", reference=export, id_column="n").changes.unchanged == 59


@pytest.mark.parametrize(
    "nest",
    [
        lambda kind: (pa.list_(kind), lambda value: [value, None]),
        lambda kind: (pa.list_(kind, 1), lambda value: [value]),
        lambda kind: (pa.map_(pa.string(), kind), lambda value: [("at", value)]),
        lambda kind: (pa.large_list(pa.struct({"at": kind})), lambda value: [{"at": value}, None]),
    ],
)
def test_nested_times_are_hashed_by_their_instant(nest):
    def hashes(unit, zone, ticks):
        kind, nested = nest(pa.timestamp(unit, zone))
        column = pa.array([nested(0), None, nested(ticks)], kind)[1:]
        checksums = hashing.of_attributes(pa.record_batch({"seen": column}), 2)
        return checksums[1], meaning.of(column).hashes[1]

    # Python's objects for these differ, and differ again between versions of pyarrow.
    same = hashes("us", "UTC", 10**6), hashes("ns", "+00:00", 10**9), hashes("s", "Asia/Tokyo", 1)
    assert len(set(same)) == 1
    assert not {*same[0]} & {*hashes("ns", "UTC", 10**9 + 1)}


def test_nested_values_are_spelt_as_postgresql_does(shared_db):
    noon = dt.datetime(2026, 3, 1, 12, 0, 0, 250_000, dt.UTC)
    for values in (
        [noon, noon.replace(microsecond=0), None],
        [noon.replace(tzinfo=None)],
        [noon.date()],
        [[1, 2], [3, None]],
        [b"\0a"],
        [True, False],
        [0.1, 1e-7, 1e22, float("nan"), float("-inf")],
    ):
        with shared_db.connection.transaction():
            shared_db.execute("SET LOCAL TimeZone = 'UTC'")
            expected = shared_db.value("SELECT %b::text", [values])
        assert meaning.as_text(pa.array([values])).to_pylist() == [expected]


def test_a_server_that_cannot_watch_its_clients_is_checked_all_the_same(cli, db, monkeypatch):
    """Any server refuses -1, and with the error that PostgreSQL 14 on macOS has for 1000."""
    read = statements.read
    assert "'1000'" in read("postgis/watch_client")
    monkeypatch.setattr(statements, "read", lambda name: read(name).replace("'1000'", "'-1'"))
    db.load("t", parcels(3))
    assert db.check(table="t", ledger=db.dsn).verdict == "pass"
    db.execute("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 't_geom_idx'::regclass")
    assert cli("reindex", "--dsn", db.dsn, "--table", "t", "--apply").code == 0
