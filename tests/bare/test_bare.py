"""A tour of what the package does by itself. `make bare` runs it with no extra, and so no pandas.

It may import only the package's own dependencies, and takes nothing from `tests/conftest.py`.
"""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely

from spatial_health import check, cli
from tests.support.database import new_database
from tests.support.servers import postgres_cluster

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = 64
EXPECT = {"unique": "pin", "not_null": "pin", "between": {"land": [0, 1e9]}, "no_overlaps": True}
LISTS = {"report": "page.html", "offenders": "offenders.gpkg", "changes": "changes.gpkg"}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("OTEL_", "SPATIAL_HEALTH_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def db():
    def database(dsn):
        with new_database(dsn) as found:
            found.execute("CREATE EXTENSION postgis")
            yield found

    if dsn := os.environ.get("SPATIAL_HEALTH_TEST_DSN"):
        yield from database(dsn)
    else:
        with postgres_cluster() as cluster:
            yield from database(cluster.dsn)


def lots(shift=0.0, factor=1):
    """A coverage in EPSG:4326."""
    corners = [(9 + shift + n % 8 / 1024, 51 + n // 8 / 1024) for n in range(ROWS)]
    return pa.table(
        {
            "pin": [f"p{n}" for n in range(ROWS)],
            "land": [factor * (1000.5 + n * n % 97) for n in range(ROWS)],
            "seen": [datetime(2026, 3, 1, n % 24, tzinfo=UTC) for n in range(ROWS)],
            "geometry": [shapely.box(x, y, x + 1 / 1024, y + 1 / 1024).wkb for x, y in corners],
        }
    )


def save(name, table):
    suffix = Path(name).suffix
    if suffix == ".parquet":
        column = {"encoding": "WKB", "crs": pyproj.CRS(4326).to_json_dict()}
        geo = {"primary_column": "geometry", "columns": {"geometry": column}}
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), name)
    elif suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["pin", "land", "wkt"])
        for row in table.to_pylist():
            book.active.append([row["pin"], row["land"], shapely.from_wkb(row["geometry"]).wkt])
        book.save(name)
    else:
        pyogrio.write_arrow(
            table.drop_columns("seen") if suffix in (".shp", ".kml") else table,
            name,
            layer="lots",
            driver={".gdb": "OpenFileGDB", ".kml": "KML"}.get(suffix),
            geometry_name="geometry",
            geometry_type="Polygon",
            crs="EPSG:4326",
            layer_options={"GEOMETRY": "AS_WKT"} if suffix == ".csv" else {},
        )
    return name


def run(*arguments):
    return cli.run([*map(str, arguments)])


@pytest.mark.parametrize(
    "suffix", ["parquet", "gpkg", "shp", "fgb", "gdb", "geojson", "csv", "xlsx", "gml", "kml"]
)
def test_a_file_passes_or_is_held_with_every_output(suffix):
    options = {
        "id_column": "pin",
        "srid": 4326,
        "reference": save(f"old.{suffix}", lots()),
        **LISTS,
    }
    good = save(f"good.{suffix}", lots())
    for output in ("clean.gpkg", "clean.parquet"):
        report = check(good, expect=EXPECT, clean_rows=output, **options)
        assert (report.verdict, report.changes.unchanged) == ("pass", ROWS)
        assert check(output).features == ROWS
    report = check(save(f"bad.{suffix}", lots(shift=0.5, factor=100)), **options)
    assert report.check("extent").holds
    assert report.check("values").holds
    assert pyogrio.read_info("changes.gpkg", layer="changes")["features"] == ROWS


def test_every_kind_of_value_in_a_stream():
    values = [date(2026, 3, 1), Decimal("1.50"), timedelta(1), True, b"\0", [1], {"a": 1}, None]
    table = lots()
    for number, value in enumerate(values):
        table = table.append_column(f"c{number}", pa.array([value] * ROWS))
    for unit in ("s", "ns"):
        table = table.append_column(unit, table["seen"].cast(pa.timestamp(unit, "Europe/Berlin")))
    table = table.append_column("times", pa.array([[1]] * ROWS, pa.list_(pa.timestamp("ns"))))
    table = table.append_column("kind", table["pin"].dictionary_encode())
    reference = save("old.parquet", table)
    for output in ("clean.gpkg", "clean.parquet"):
        report = check(
            table.to_reader(),
            srid=4326,
            reference=reference,
            rules=[{"name": "positive", "function": lambda rows: rows["land"] > 0}],
            clean_rows=output,
            **LISTS,
        )
        assert (report.verdict, report.changes.unchanged) == ("pass", ROWS)


def test_m_values_and_a_doubled_row():
    point = {"attributes": {"pin": "a"}, "geometry": {"x": 9, "y": 51, "m": 7}}
    reply = {"spatialReference": {"wkid": 4326}, "features": [point, point]}
    Path("a.json").write_text(json.dumps(reply))
    assert check("a.json", expect={"unique": "pin"}, clean_rows="clean.parquet").verdict == "skip"
    assert check("clean.parquet").features == 1
    assert pq.ParquetFile("clean.parquet").schema[1].logical_type.type != "NONE"


def test_a_table_against_a_file_and_against_a_ledger_in_its_database(db):
    db.execute(
        "CREATE TABLE lots (pin text PRIMARY KEY, land float8, seen timestamptz, geom geometry);"
        "CREATE INDEX ON lots USING gist (geom)"
    )
    for row in lots().to_pylist():
        db.execute(
            "INSERT INTO lots VALUES (%s, %s, %s, ST_GeomFromWKB(%s, 4326))", [*row.values()]
        )
    options = {"table": "lots", "id_column": "pin", "expect": EXPECT, **LISTS}
    report = db.check(reference=save("old.gpkg", lots()), clean_rows="clean.parquet", **options)
    assert (report.verdict, report.changes.unchanged) == ("pass", ROWS)
    options |= {"ledger": db.dsn, "whole_table": True, "offenders_table": "offenders"}
    assert db.check(batch_id="1", **options).verdict == "pass"
    db.execute("UPDATE lots SET land = land * 100, geom = ST_Translate(geom, 0.5, 0)")
    assert db.check(batch_id="2", **options).check("extent").holds
    assert db.value("SELECT count(*) FROM offenders")


def test_the_ledger_and_its_commands():
    ledger = "--ledger", "runs.db", "--dataset", "lots"
    for number, (factor, code) in enumerate([(1, 0), (1, 0), (100, 99)]):
        batch = (
            save("lots.parquet", lots(factor=factor)),
            "--batch-id",
            number,
            "--id-column",
            "pin",
        )
        assert run("check", *batch, *ledger, "--textfile", "metrics.prom") == code
    assert run("show", *ledger, "--batch-id", 2, "--report", "page.html") == 0
    assert run("release", *ledger, "--batch-id", 2, "--reason", "new unit") == 0
    assert run("check", *batch, *ledger, "--format", "json") == 0
    for command in ("history", "status", "baseline", "exceptions"):
        assert run(command, *ledger) == 0


def test_editions_are_kept_exported_and_compared(capsys):
    ledger = "--ledger", "runs.db", "--dataset", "lots"
    tagged = lots().append_column("tags", pa.array([[n] for n in range(ROWS)]))
    for table in (tagged, tagged[1:].rename_columns({"land": "area"})):
        name = save("lots.parquet", table)
        assert (
            run(
                "check",
                name,
                *ledger,
                "--keep-editions",
                2,
                "--on-breach",
                "attributes=warn",
                "--on-breach",
                "topology=warn",
            )
            == 0
        )
    assert run("export", *ledger, "--output", "last.gpkg") == 0
    assert run("diff", *ledger, "--from-run", 1, "--output", "changes.gpkg") == 0
    assert "land is now called area" in capsys.readouterr().out


def test_a_delivery_and_the_other_commands():
    shutil.copytree(EXAMPLES / "county", "county")
    march, april = sorted(Path("county").glob("*.gpkg"))
    assert len(check(april, reference=march, **LISTS).layers) > 1
    faulty = EXAMPLES / "parcels_faulty.geojson"
    assert run("diff", EXAMPLES / "parcels.geojson", faulty, "--output", "diff.gpkg") == 0
    assert run("repair", faulty, "--output", "repaired.gpkg", "--max-area-change", 1) in (0, 1)
    assert run("correct", "repaired.gpkg", "--to-crs", 3857, "--output", "fixed.parquet") == 0
    assert run("init", save("lots.gpkg", lots())) == 0
    assert run("check", "--all") == 0


def test_the_command_starts():
    done = subprocess.run(
        [sys.executable, "-m", "spatial_health", "check", EXAMPLES / "parcels.geojson"],
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
