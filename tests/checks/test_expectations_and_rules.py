"""A team's own statements give the same rows in a table and in each kind of file."""

import sys
import tomllib
from datetime import date
from pathlib import Path

import geopandas
import pyarrow as pa
import pytest
import shapely

import spatial_health
from spatial_health import ConfigError, Options, Rule
from spatial_health.ledger import holds
from spatial_health.sources import reading
from tests.support.layers import Store, offending_ids
from tests.support.town import coverage

SHAPES = [
    *(shapely.box(500_000 + 50 * n, 5_700_000, 500_010 + 50 * n, 5_700_010 + n) for n in range(4)),
    shapely.multipolygons([shapely.box(500_300, 5_700_000, 500_310, 5_700_010)]),
    shapely.Point(500_400, 5_700_000),
]
COLUMNS = {
    "pin": ["007", "7", "a'b", "a'b", None, ""],
    "Zone": ["R1", "C2", "r1", None, "R1", "R1"],
    "floors": [1, 120, 121, 0, None, 2],
    "area_m2": [100.0, 110.5, 125.0, None, 100.0, 0.1],
    "sold": [True, False, None, True, True, True],
    "let": ["TRUE", "t", "1", "False", "0", "maybe"],
    "built": [date(2000, 1, 1), date(1999, 12, 31), None, *[date(2026, 6, 1)] * 3],
}


@pytest.fixture(params=["table", "parquet", "gpkg", "geojson", "csv"])
def judged(request, shared_db, monkeypatch):
    monkeypatch.setattr(reading, "MAX_CHUNK_ROWS", 3)
    store = Store(request.param, shared_db)
    batch = store.put(SHAPES, **COLUMNS)
    return lambda **options: store.check(batch, **options)


EXPECTATIONS = [
    ({"geometry_types": ["polygon"]}, [6]),
    ({"geometry_types": ["Point", "Polygon"], "columns": ["pin", "zone", "geom"]}, []),
    ({"unique": ["pin"]}, [3, 4]),
    ({"unique": "id"}, []),
    ({"unique": [["zone", "built"]]}, [5, 6]),
    ({"not_null": ["pin"]}, [5, 6]),
    ({"not_null": ["floors"]}, [5]),
    ({"allowed": {"zone": ["R1", "C2"]}}, [3]),
    ({"allowed": {"pin": ["007", "a'b"]}}, [2]),
    ({"allowed": {"floors": [0, 1, 2]}}, [2, 3]),
    ({"allowed": {"sold": [True]}}, [2]),
    ({"allowed": {"let": [True]}}, [4, 5, 6]),
    ({"allowed": {"let": [True, False]}}, [6]),
    ({"between": {"floors": [1, 120]}}, [3, 4]),
    ({"between": {"area_m2": [0.1, 110.5]}}, [3]),
    ({"between": {"pin": [0, float("inf")]}}, [3, 4]),
    ({"between": {"built": [date(2000, 1, 1), date(2026, 6, 1)]}}, [2]),
]


def test_each_expectation(judged):
    for expect, rows in EXPECTATIONS:
        report = judged(expect=expect)
        assert (expect, offending_ids(report, "attributes")) == (expect, rows)
        assert report.verdict == ("skip" if rows else "pass")


def test_a_share_may_break_each(judged):
    report = judged(
        expect={"not_null": ["floors", "zone"]}, thresholds={"max_unexpected_rows_ratio": 0.2}
    )
    assert (report.verdict, len(report.check("attributes").counts)) == ("pass", 2)


def test_a_missing_column_is_a_breach_and_a_misspelt_one_an_error(store):
    batch, renamed = store.put(SHAPES, **COLUMNS), store.put(SHAPES, zones=COLUMNS["Zone"])
    report = store.check(renamed, expect={"columns": ["zone"], "not_null": ["zone"]})
    assert report.why == "attributes: column 'zone' is missing (did you mean 'zones'?)"
    assert store.check(renamed, batch, expect={"not_null": ["zone"]}).verdict == "skip"
    for options in (
        {"expect": {"not_null": ["flors"]}},
        {"expect": {"columns": ["flors"]}, "reference": batch},
    ):
        with pytest.raises(ConfigError, match=r"'flors'.*did you mean 'floors'"):
            store.check(batch, **options)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("expect.uniqe = ['a']", "unknown key 'uniqe' in expect; did you mean 'unique'"),
        ("no_overlaps = true", "it belongs under expect"),
        ("expect.geometry_types = ['Poligon']", "did you mean 'Polygon'"),
        ("expect.between.a = [2, 1]", "the lower first"),
        ("expect.between.a = ['1', '2']", "without quotes"),
        ("expect.no_gaps = 'perhaps'", "expect.no_gaps"),
        ("rules = [{name = 'a', sqll = 'true'}]", "did you mean 'sql'"),
        ("rules = [{name = 'a', function = 'os:system'}]", "cannot name code to run"),
        (
            "rules = [{name = 'a', sql = 'true'}, {name = 'a', sql = 'false'}]",
            "two rules are named",
        ),
    ],
)
def test_mistakes_in_the_config_are_named(cli, toml, message):
    Path("spatial-health.toml").write_text(f"[datasets.d]\npath = 'x.gpkg'\n{toml}")
    outcome = cli("check")
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


RULES = [
    ("abs(ST_Area(geom) - area_m2) < 1", [3, 4]),
    ("floors BETWEEN 1 AND 120 -- a comment; with 'quotes", [3, 4, 5]),
    ("""zone = 'R1' OR "Zone" LIKE 'C%' OR zone = ':geometry'""", [3, 4]),
    ("pin IS DISTINCT FROM '007'", [1]),
    ("ST_SRID(geometry) = 25832 AND ST_NPoints(geom) = 5", [6]),
    ("built::date >= '2000-01-01'", [2, 3]),
    ("1 = 1", []),
]


def test_sql_rules_and_null_as_a_failure(judged):
    for sql, rows in RULES:
        assert (sql, offending_ids(judged(rules=[{"name": "r", "sql": sql}]), "rules")) == (
            sql,
            rows,
        )


def test_a_sql_rule_on_curves_and_on_bad_geometries(judge):
    shapes = [
        "CURVEPOLYGON(CIRCULARSTRING(0 0,20 0,0 0))",
        "POLYGON Z((0 0 1,30 0 1,30 30 1,0 0 1))",
        "POLYGON EMPTY",
        "POLYGON((0 0,9 9,9 0,0 9,0 0))",
    ]
    report = judge(
        [*(f"SRID=3857;{shape}" for shape in shapes), None],
        rules=[{"name": "r", "sql": "ST_Area(geom) > 300"}],
    )
    assert offending_ids(report, "rules") == [3, 4, 5]


def area_matches(rows):
    return abs(shapely.area(rows.geometries) - rows["area_m2"]) < 1


def test_functions(judged):
    report = judged(
        rules=[
            area_matches,
            Rule(name="r1", function=lambda rows: [z and z == "R1" for z in rows["zone"]]),
        ]
    )
    assert report.check("rules").counts == {"breaks area_matches": 2, "breaks r1": 3}
    assert sorted(row.id for row in report.check("rules").offenders if "area" in row.reason) == [
        "3",
        "4",
    ]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"sql": "flors > 0"}, "did you mean 'floors'"),
        ({"sql": "1 / (id - 3) < 5"}, "by zero"),
        ({"sql": "floors"}, "boolean|true or false"),
        ({"sql": "count(*) > 0"}, ""),
        ({"sql": "regexp_matches(pin, '7') IS NOT NULL"}, "a set|regexp_match"),
        ({"function": lambda rows: 1 / 0}, "ZeroDivisionError"),
        ({"function": lambda rows: rows["flors"]}, "did you mean 'floors'"),
        ({"function": lambda rows: True}, "true or false for each row"),
        ({"function": lambda rows: None}, "true or false for each row"),
        ({"function": lambda rows: rows["floors"]}, "true or false for each row"),
        ({"function": lambda rows: sys.exit(0)}, "SystemExit"),
    ],
)
def test_a_rule_that_raises_gives_no_verdict(store, rule, message):
    with pytest.raises(ConfigError, match=f"rule 'r' could not be evaluated.*({message})"):
        store.check(store.put(SHAPES, **COLUMNS), rules=[{"name": "r"} | rule])


@pytest.mark.parametrize(
    "sql",
    [
        "(SELECT count(*) FROM 'own.csv') > 0",
        "EXISTS (FROM 'own.csv')",
        "true) FROM batch; DROP TABLE batch; --",
        "true) OR (true",
        "pg_read_file('PG_VERSION') <> ''",
        "PG_READ_FILE /* */ ('PG_VERSION') <> ''",
        "('PG_VERSION'::text).pg_read_file <> ''",
        """U&"pg_read_fil\\0065"('PG_VERSION') <> ''""",
        "E'\\'' <> $$ $$",
        "lo_create(0) > 0",
        "set_config('transaction_read_only', 'off', true) = 'off'",
        "RS_Width(RS_FromPath('own.csv')) > 0",
    ],
)
def test_a_rule_can_neither_write_nor_read_files(store, sql):
    Path("own.csv").write_text("a\n1\n")
    with pytest.raises(ConfigError, match="rule 'r'"):
        store.check(store.put(SHAPES), rules=[{"name": "r", "sql": sql}])


def test_without_sedonadb_the_install_command_is_given(shared_db, monkeypatch):
    monkeypatch.setitem(sys.modules, "sedonadb", None)
    with pytest.raises(ConfigError, match=r"pip install 'spatial-health\[sql\]'"):
        spatial_health.check(
            Store("gpkg", shared_db).put(SHAPES), rules=[{"name": "r", "sql": "true"}]
        )


def test_frames_and_streams_in_memory():
    frame = geopandas.GeoDataFrame(COLUMNS, geometry=SHAPES, crs=25832)
    for data in (frame, pa.table(frame.to_arrow()).to_reader()):
        report = spatial_health.check(
            data, expect={"unique": "pin", "no_overlaps": True}, rules=[area_matches]
        )
        assert [
            sum(report.check(name).counts.values()) for name in ("attributes", "rules", "topology")
        ] == [2, 2, 0]


def test_a_run_adds_to_its_datasets_rules_and_cannot_drop_them_to_pass(store):
    batch = store.put(SHAPES, **COLUMNS)
    Path("spatial-health.toml").write_text(
        "[datasets.d]\nledger = 'runs.db'\nexpect.unique = ['pin']"
    )
    report = store.check(batch, dataset="d", expect={"not_null": "zone"}, rules=[area_matches])
    assert len(report.check("attributes").counts) == 2
    assert "held earlier" in store.check(batch, dataset="d").check("rules").message


def test_a_boundarys_signed_url_stays_out_of_the_ledger():
    options = Options(expect={"within": "https://user:secret@127.0.0.1/a.gpkg?signature=secret"})
    assert "secret" not in str(holds.settings_of(options, "", None))


def test_init_writes_only_what_the_gate_cannot_learn(cli, store):
    cells = coverage(50)
    batch = store.put(
        cells,
        id=[1] * 50,
        area=shapely.area(cells),
        pin=[f"p{n}" for n in range(50)],
        note=[None] * 50,
    )
    source = ["--table", batch] if store.kind == "table" else [batch]
    assert cli("init", *source, "--dataset", "d", "--dsn", store.database.dsn).code == 0
    written = tomllib.loads(Path("spatial-health.toml").read_text())["datasets"]["d"]
    assert (written["srid"], written.keys() & {"id_column", "expect"}) == (25832, set())
    assert cli("check", "--dataset", "d", "--dsn", store.database.dsn).code == 0
