"""Times whole processes, interleaved, and prints medians: `make bench ARGS="full plain"`."""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from benchmarks import data
from benchmarks.layouts import layouts
from benchmarks.timing import (
    OURS,
    PEERS,
    ROOT,
    as_of,
    bare_scan,
    compare,
    ours,
    peer,
    recorded,
    sent,
)
from tests.support.airflow import airflow_server
from tests.support.database import new_database
from tests.support.exporter import exporter
from tests.support.servers import postgres_cluster

RELEASE_WITHOUT_EDITIONS = "d3396a6"
# The worst case for a scrape: every run is a batch in quarantine.
COPIES = "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 4999)"
KEPT = "dataset, item, fingerprint, verdict, latest, in_baseline, recorded_at, report"
MULTIPLY_RUNS = f"""
{COPIES} INSERT INTO runs (id, batch_id, batch_number, {KEPT})
SELECT id + 1000 * n, batch_id || n, batch_number + n, {KEPT}
FROM runs, copies;
{COPIES} INSERT INTO breaches
SELECT run_id + 1000 * n, check_name, metric, dataset, recorded_at FROM breaches, copies
"""


def soda(folder, dsn):
    parts = conninfo_to_dict(dsn)
    connection = {
        "host": parts["host"],
        "port": int(parts["port"]),
        "user": parts["user"],
        "password": "-",
        "database": parts["dbname"],
    }
    limits = {
        "avg(CASE WHEN ST_IsValid(geom) THEN 0 ELSE 1 END)": 0.005,
        "count(DISTINCT ST_SRID(geom))": 1,
    }
    checks = [
        {
            "metric": {
                "qualifier": f"q{n}",
                "expression": expression,
                "threshold": {"must_be_less_than_or_equal": limit},
            }
        }
        for n, (expression, limit) in enumerate(limits.items())
    ]
    contract = {
        "dataset": f"gis/{parts['dbname']}/public/one",
        "columns": [],
        "filter": "ingestion_batch_id = 'b1'",
        "checks": checks,
    }
    (folder / "source.yml").write_text(
        json.dumps({"type": "postgres", "name": "gis", "connection": connection})
    )
    (folder / "contract.yml").write_text(json.dumps(contract))
    return [
        PEERS / "soda",
        "contract",
        "verify",
        "-ds",
        folder / "source.yml",
        "-c",
        folder / "contract.yml",
    ], "PASSED"


def _with_baseline(folder, dsn, database, title, paths, rows):
    """The last edition, in a table and in a file, against the peers."""
    tables = [["--dsn", dsn, "--table", data.as_table(database, p), "--whole-table"] for p in paths]
    of_table = recorded(folder, "table", *tables)
    peers = {"a bare parallel scan": bare_scan(dsn, tables[-1][3], str(rows // 1000))}
    compare(f"PostGIS, {title}", {"spatial-health": of_table, **peers})
    sent(f"PostGIS, {title}", of_table, rows)
    of_file = recorded(folder, "file", *([path] for path in paths))
    peers = {"DuckDB": peer("duckdb", *paths[:-3:-1], expected=f"{rows // 1000:,} of")}
    compare(f"GeoParquet, {title}", {"spatial-health": of_file, **peers})
    times = (folder / "runs.db-editions").stat().st_size / paths[-1].stat().st_size
    print(f"| GeoParquet, {title} | all kept editions | {times:.2f} times one file | | |")


def full(folder, dsn, database):
    """The twelfth edition is compared with the eleventh, and with the first as its anchor."""
    paths = [data.edition(folder / f"{n}.parquet", 1_000_000, n) for n in range(data.EDITIONS)]
    _with_baseline(folder, dsn, database, "the twelfth edition", paths, 1_000_000)
    kept = ["--dataset", "d", "--ledger", folder / "file.db"]
    of_kept = {
        "diff of two files": ([OURS, "diff", *paths[:2], "--id-column", "id"], "removed"),
        "diff of kept editions": ([OURS, "diff", *kept, "--from-run", "10"], "removed"),
        "export": ([OURS, "export", *kept, "--output", folder / "export.parquet"], "Wrote"),
    }
    compare("GeoParquet", of_kept, rounds=1)


def uncached(folder, dsn, database):
    """Runs in which every row is new or changed, against the last release that kept no rows."""
    first = data.edition(folder / "first.parquet", 1_000_000, 0)
    revalued = data.edition(folder / "revalued.parquet", 1_000_000, 1, revalued=True)
    nudged = data.edition(folder / "nudged.parquet", 1_000_000, 1, nudge=0.001)
    files = {path: [path] for path in (first, revalued, nudged)}
    tables = {
        p: ["--dsn", dsn, "--table", data.as_table(database, p), "--whole-table"] for p in files
    }
    cases = {
        "a first run": [first],
        "a value has changed in every row": [first, revalued],
        "every shape has moved by 1 mm": [first, nudged],
    }
    programs = {"spatial-health": [OURS], "release 0.1.0": as_of(RELEASE_WITHOUT_EDITIONS, folder)}
    for source, words in {"PostGIS": tables, "GeoParquet": files}.items():
        for number, (case, paths) in enumerate(cases.items()):
            editions = [words[path] for path in paths]
            commands = {
                name: recorded(folder, f"{source}{number}{name[0]}", *editions, program=program)
                for name, program in programs.items()
            }
            compare(f"{source}, {case}", commands, rounds=3)


def changes(folder, *_):
    """On a full load, and on eleven editions, where the result is also compared with an anchor."""
    paths = [data.edition(folder / f"{n}.parquet", 1_000_000, n) for n in range(data.EDITIONS - 1)]
    for title, earlier in {"one edition": paths[:1], "eleven editions": paths}.items():
        batch = data.changes(folder / "changes.parquet", earlier[-1], 1000)
        words, _, restore = recorded(folder, title, *([path] for path in (*earlier, batch)))
        words += ["--load", "changes", "--deleted", "op=D"]
        commands = {"spatial-health": (words, "100 added", restore)}
        compare(f"1,000 changes on 1M kept rows, after {title}", commands)


def detailed(folder, dsn, database):
    """Polygons of 200 vertices, in their third edition."""
    paths = [data.edition(folder / f"{n}.parquet", 200_000, n, shape="detailed") for n in range(3)]
    _with_baseline(folder, dsn, database, "200,000 of 200 vertices", paths, 200_000)


def plain(folder, dsn, database):
    """With nothing to compare, and no ledger."""
    data.tables(database, 0)
    of_table = {
        "spatial-health": ours("--dsn", dsn, "--table", "one", "--batch-id", "b1"),
        "a bare parallel scan": bare_scan(dsn, "one WHERE ingestion_batch_id = 'b1'"),
        "Soda": soda(folder, dsn),
    }
    compare("PostGIS, plain", of_table)
    sent("PostGIS, plain", of_table["spatial-health"], 1_000_000)
    for shape in ("compact", "hollow", "holed"):
        path = data.geopackage(folder / f"{shape}.gpkg", 1_000_000, shape)
        compare(
            f"GeoPackage, {shape}", {"spatial-health": ours(path), "DuckDB": peer("duckdb", path)}
        )
    path = data.points_csv(folder / "points.csv", 1_000_000)
    compare("CSV, 1M points", {"spatial-health": ours(path), "DuckDB": peer("duckdb", path)})


def held(folder, *_):
    """A second edition that is held, diagnosed and drawn, against one that passes."""
    first, good = (data.edition(folder / f"{n}.parquet", 1_000_000, n) for n in (0, 1))
    faults = {
        "a district gone and a column rescaled": data.damaged(folder / "bad.parquet", good),
        "every row shifted by 50 m": data.edition(folder / "far.parquet", 1_000_000, 1, nudge=50),
    }
    passing = recorded(folder, "kept", [first], [good])
    for name, path in faults.items():
        words, _, restore = recorded(folder, "kept", [path])
        words[words.index("--batch-id") + 1] = "held"
        of_held = words, "SKIP", restore
        compare(f"1M rows, {name}", {"held": of_held, "a passing run": passing}, rounds=3)
    path = data.edition(folder / "detailed.parquet", 100_000, 0, shape="detailed")
    few = data.as_text(folder / "few.gpkg", path, 19_000)
    page = {
        "with --report": ours(few, "--report", folder / "page.html", expected="PASS"),
        "without": ours(few, expected="PASS"),
    }
    compare("a page of 3.8M vertices", page, rounds=3)


def text(folder, *_):
    """Plain runs on 100,000 polygons with six columns, against reading them."""
    source = data.edition(folder / "source.parquet", 200_000, 0)
    for suffix in ("geojson", "gml"):
        path = data.as_text(folder / f"parcels.{suffix}", source, 100_000)
        commands = {
            "spatial-health": ours(path, expected="PASS"),
            "GDAL's read": peer("gdal", path, expected="100,000 of"),
        }
        compare(f"100,000 polygons as {suffix}", commands, rounds=3)


def small(folder, *_):
    """1,000 rows through the command and through Python, against Python's start with the libraries."""
    source = data.edition(folder / "source.parquet", 100_000, 0)
    path = data.as_text(folder / "small.gpkg", source, 1000)
    python = OURS.with_name("python")
    in_python = f"import spatial_health; print(spatial_health.check({str(path)!r}).verdict)"
    words, _, restore = recorded(folder, "small", *[[path]] * 2, key="pin")
    commands = {
        "the command": ours(path, expected="PASS"),
        "Python": ([python, "-c", in_python], "pass"),
        "the command, with a baseline": (words, "PASS", restore),
        "DuckDB": peer("duckdb", path, expected="2 of"),
    }
    compare("1,000 polygons", commands)


def gate(folder, dsn, _):
    """The duration of the gate's task on a live Airflow, beside a task that does next to nothing."""
    large = data.edition(folder / "large.parquet", 1_000_000, 0)
    sources = {"1,000": data.as_text(folder / "small.gpkg", large, 1000), "1M": large}
    with airflow_server(folder, dsn) as airflow:
        for rows, path in sources.items():
            runs = [
                airflow.trigger("chain", path=path, marks=folder).wait().tasks for _ in range(4)
            ]
            for name, task in {
                "the gate": "spatial_health_gate.check",
                "a trivial task": "ingest",
            }.items():
                assert {run[task]["state"] for run in runs} == {"success"}
                seconds = statistics.median(run[task]["duration"] for run in runs[1:])
                print(f"| {rows} polygons in Airflow | {name} | {seconds:.2f} s | | |", flush=True)
    compare("1M polygons", {"the command": ours(large, expected="PASS")}, rounds=3)


def scaling(folder, *_):
    """The second edition, in GeoParquet."""
    sizes = {"1M": (1, 1), "3M": (3, 1), "10M": (10, 1), "1M of 50 columns": (1, 10)}
    commands = {}
    for name, (millions, times) in sizes.items():
        paths = (folder / f"{name}_{n}.parquet" for n in (0, 1))
        editions = ([data.edition(p, millions * 10**6, n, times)] for n, p in enumerate(paths))
        commands[name] = recorded(folder, name, *editions)
    compare("with a baseline", commands, rounds=1)
    alone = {n: ours(folder / f"{n}_0.parquet", expected="PASS") for n in ("1M", "10M")}
    compare("plain", alone, rounds=1)


def increments(folder, dsn, database):
    data.tables(database, 10)
    commands = {}
    for table, rows in (("many", "10M"), ("small", "100,000")):
        shared = ["--dsn", dsn, "--ledger", dsn, "--dataset", table]
        subprocess.check_output(
            [OURS, "baseline", *shared, "--from-reference", "--reference-table", table]
        )
        batch = "--table", table, "--batch-id", "b3", "--load", "incremental"
        commands[f"in a table of {rows}"] = ours(*shared, *batch, expected="pass  extent")
    compare("10,000 rows, stored baseline", commands)


def topology(folder, dsn, database):
    (config := folder / "config.toml").write_text(
        "[datasets.d]\nexpect = {no_overlaps = true, no_gaps = true}"
    )

    def both(*source, expected="no overlaps and no gaps"):
        return ours(*source, "--config", config, "--on-breach", "topology=warn", expected=expected)

    large, small = (
        data.stored(f"cells{n}", data.voronoi(n), folder, database) for n in (1_000_000, 100_000)
    )
    pile = data.stored("pile", data.voronoi(9)[:1].repeat(100_000), folder, database)
    of_file = {
        "spatial-health": both(large),
        "GeoPandas": peer("coverage", large, expected="0 of"),
        "100,000": both(small),
    }
    compare("topology, GeoPackage, 1M", of_file, rounds=3)
    join = (
        "SELECT count(*) || ' overlaps' FROM cells1000000 AS a JOIN cells1000000 AS b "
        "ON a.geom && b.geom AND a.id < b.id WHERE ST_Relate(a.geom, b.geom, '2********')"
    )
    of_table = {
        "spatial-health": both("--dsn", dsn, "--table", "cells1000000"),
        "an indexed self-join, overlaps only": (
            ["psql", dsn, "-c", "SET jit = off", "-c", join],
            " 0 overlaps",
        ),
        "100,000": both("--dsn", dsn, "--table", "cells100000"),
    }
    compare("topology, PostGIS, 1M", of_table, rounds=1)
    piles = {"GeoPackage": [pile], "PostGIS": ["--dsn", dsn, "--table", "pile"]}
    compare(
        "a pile of 100,000",
        {name: both(*source, expected="99,999 overlaps") for name, source in piles.items()},
        rounds=1,
    )


def delivery(folder, *_):
    large, small = (data.county(folder / f"county{n}.gpkg", n) for n in (1_000_000, 100_000))
    for rule in ('within_layer = "parcels"', 'within_layer = "parcels", within_by = "pin"'):
        (config := folder / "config.toml").write_text(
            f"[datasets.d.layers.addresses]\nexpect = {{{rule}}}\non_breach.links = 'warn'"
        )
        commands = {
            "spatial-health": ours(large, "--config", config, expected=": 100 rows"),
            "GeoPandas": peer("sjoin", large, expected="100 of"),
            "100,000": ours(small, "--config", config, expected=": 10 rows"),
        }
        compare(f"1M addresses in 1M parcels, {rule.split()[-3]}", commands, rounds=3)


def on_call(folder, dsn, _):
    from spatial_health.ledger.database import Ledger

    example = ROOT / "examples/parcels_faulty.geojson"
    for kind, url in (("SQLite", folder / "runs.db"), ("PostgreSQL", dsn)):
        for dataset in range(20):
            subprocess.run(
                [OURS, "check", example, "--ledger", url, "--dataset", f"d{dataset}"],
                capture_output=True,
            )
        with Ledger.at(url, timeout=600).writing() as sql:
            for statement in MULTIPLY_RUNS.split(";"):
                sql.cursor.execute(statement)
            sql.cursor.execute("ANALYZE" if kind == "PostgreSQL" else "SELECT 1")
        with exporter(folder, "--ledger", url) as scrape:
            seconds = []
            for _ in range(7):
                start = time.perf_counter()
                assert sum(scrape()("gis_gate_runs_total", verdict="skip")) == 100_000
                seconds.append(time.perf_counter() - start)
        print(
            f"| a scrape at 100,000 runs | {kind} | {statistics.median(seconds):.2f} s | | |",
            flush=True,
        )

    with socket.create_server(("127.0.0.1", 0), backlog=100) as silent:
        words, expected = ours(ROOT / "examples/parcels.geojson", expected="PASS")
        endpoint = f"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{silent.getsockname()[1]}"
        commands = {"no telemetry": (words, expected)}
        for protocol in ("grpc", "http/protobuf"):
            commands[protocol] = (
                ["env", endpoint, f"OTEL_EXPORTER_OTLP_PROTOCOL={protocol}", *words],
                expected,
            )
        compare("a collector that never answers", commands, rounds=3)


def main(names):
    every = (
        full,
        uncached,
        changes,
        detailed,
        plain,
        held,
        text,
        small,
        gate,
        scaling,
        layouts,
        topology,
        delivery,
        increments,
        on_call,
    )
    suites = {suite.__name__: suite for suite in every}
    print(
        "| work | program | median | peak memory | the first's time over this |\n"
        + "|---" * 5
        + "|"
    )
    for name in names or suites:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            database = stack.enter_context(
                new_database(stack.enter_context(postgres_cluster()).dsn)
            )
            suites[name](folder, database.dsn, database)


if __name__ == "__main__":
    main(sys.argv[1:])
