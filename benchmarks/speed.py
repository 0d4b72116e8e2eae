"""Times whole processes, interleaved, and prints medians: `make bench ARGS="postgis files"`."""

import json
import os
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
from tests.support.database import new_database
from tests.support.exporter import exporter
from tests.support.servers import postgres_cluster

ROOT = Path(__file__).parents[1]
# Environments of their own, so that each program loads only what it installs.
OURS, PEERS = ROOT / ".venv/bench/bin/spatial-health", ROOT / ".venv/peers/bin"
QUIET = {"SODA_CORE_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1"}
# A fresh parent for each command: a child's peak memory starts from that of its parent.
METER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""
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


def compare(title, commands, rounds=7):
    """Each command is its words and a text that it must print. The first is ours."""
    results = {name: [] for name in commands}
    for _ in range(rounds + 1):  # the first round warms the caches
        for name, (words, expected) in commands.items():
            out = subprocess.check_output(
                [sys.executable, "-c", METER, *map(str, words)], text=True, env=os.environ | QUIET
            )
            assert expected in out, out
            results[name].append([*map(float, out.splitlines()[-1].split())])
    medians = {
        name: [statistics.median(column) for column in zip(*runs[1:], strict=True)]
        for name, runs in results.items()
    }
    ours = next(iter(medians.values()))[0]
    for name, (seconds, megabytes) in medians.items():
        print(
            f"| {title} | {name} | {seconds:.2f} s | {megabytes:.0f} MB | {ours / seconds:.2f} |",
            flush=True,
        )


def ours(*arguments, expected="1,000 of"):
    return [OURS, "check", *arguments], expected


def peer(name, path, expected="1,000 of"):
    return [PEERS / "python", ROOT / "benchmarks/peer.py", name, path], expected


def soda(folder, dsn, table="one", columns=()):
    parts = conninfo_to_dict(dsn)
    connection = {
        "host": parts["host"],
        "port": int(parts["port"]),
        "user": parts["user"],
        "password": "-",
        "database": parts["dbname"],
    }
    limits = {
        "avg(CASE WHEN ST_IsValid(geom, 0) THEN 0 ELSE 1 END)": 0.005,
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
        "dataset": f"gis/{parts['dbname']}/public/{table}",
        "columns": [
            {"name": name, "checks": [{check: {}} for check in wanted]} for name, wanted in columns
        ],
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


def postgis(folder, dsn, database):
    data.tables(database, 10)
    bare = "SELECT count(*) FILTER (WHERE NOT ST_IsValid(geom, 0)) FROM one WHERE ingestion_batch_id = 'b1'"
    compare(
        "PostGIS, 1M",
        {
            "spatial-health": ours("--dsn", dsn, "--table", "one", "--batch-id", "b1"),
            "Soda": soda(folder, dsn),
            "a bare parallel scan in psql": (
                ["psql", dsn, "-c", "SET jit = off", "-c", bare],
                "1000",
            ),
        },
    )
    others = ((name, ["missing"]) for name in ("street", "number", "zone", "area", "built"))
    compare(
        "PostGIS, 1M, a key and five columns",
        {
            "spatial-health": ours(
                "--dsn", dsn, "--table", "wide", "--batch-id", "b1", "--id-column", "id"
            ),
            "Soda": soda(folder, dsn, "wide", [("id", ["missing", "duplicate"]), *others]),
        },
    )
    whole = {
        "10M": ours("--dsn", dsn, "--table", "many", expected="10,000 of"),
        "1M": ours("--dsn", dsn, "--table", "one"),
    }
    compare("PostGIS, whole table", whole, rounds=3)
    increments = {}
    for table, rows in (("many", "10M"), ("small", "100,000")):
        shared = ["--dsn", dsn, "--ledger", dsn, "--dataset", table]
        subprocess.check_output(
            [OURS, "baseline", *shared, "--from-reference", "--reference-table", table]
        )
        increments[f"in a table of {rows}"] = ours(
            *shared,
            "--table",
            table,
            "--batch-id",
            "b3",
            "--load",
            "incremental",
            expected="pass  extent",
        )
    compare("10,000 rows, stored baseline", increments)


def files(folder, *_):
    formats = (
        ("GeoPackage", data.geopackage, ".gpkg", "GeoPandas"),
        ("GeoParquet", data.geoparquet, ".parquet", "SedonaDB"),
    )
    for title, write, suffix, other in formats:
        for shape in ("compact", "hollow"):
            path = write(folder / f"{shape}{suffix}", 1_000_000, hollow=shape == "hollow")
            peers = {name: peer(name.lower(), path) for name in ("DuckDB", other)}
            compare(f"{title}, 1M {shape}", {"spatial-health": ours(path), **peers})


def text(folder, *_):
    path = data.points_csv(folder / "points.csv", 1_000_000)
    compare("CSV, 1M points", {"spatial-health": ours(path), "DuckDB": peer("duckdb", path)})
    path = data.geojson(folder / "polygons.geojson", 200_000)
    peers = {name: peer(name.lower(), path, "200 of") for name in ("DuckDB", "GeoPandas")}
    commands = {"spatial-health": ours(path, expected="200 of"), **peers}
    compare("GeoJSON, 200,000 compact", commands, rounds=3)


def editions(folder, dsn, database):
    """The third edition is compared with the second, and with the first as its anchor."""
    key = ["--id-column", "id"]
    paths = [data.edition(folder / f"{n}.parquet", 1_000_000, n) for n in range(3)]
    data.tables(database, 0)

    def recorded(name, *sources):
        """Each round starts from a copy of the ledger that has all sources but the last."""
        kept, ledger = folder / f"{name}.db", folder / "runs.db"
        for number, source in enumerate(sources):
            words = [OURS, "check", *source, *key, "--dataset", "d"]
            if number < len(sources) - 1:
                subprocess.check_output([*words, "--ledger", kept])
        script = 'rm -f "$2"*; test ! -e "$1" || cp "$1" "$2"; shift 2; exec "$@"'
        return ["sh", "-c", script, "-", kept, ledger, *words, "--ledger", ledger], "PASS"

    files = [[path, "--batch-id", path.stem] for path in paths]
    table = ["--dsn", dsn, "--table", "wide"]
    commands = {
        "no comparison": ours(paths[0], *key, expected="PASS"),
        **{f"edition {n} in a ledger": recorded(n, *files[:n]) for n in (1, 2, 3)},
        "against a reference": ours(paths[1], "--reference", paths[0], *key, expected="PASS"),
        "diff": ([OURS, "diff", *paths[:2], *key], "removed"),
        "PostGIS, against the ledger": recorded("table", table, [*table, "--batch-id", "b1"]),
    }
    compare("1M, a key and five columns", commands, rounds=3)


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
        "GeoPandas": peer("coverage", large, "0 of"),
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
            "GeoPandas": peer("sjoin", large, "100 of"),
            "100,000": ours(small, "--config", config, expected=": 10 rows"),
        }
        compare(f"1M addresses in 1M parcels, {rule.split()[-3]}", commands, rounds=5)


def scaling(folder, *_):
    small, large = (data.geopackage(folder / f"scale{n}.gpkg", n * 1_000_000) for n in (1, 10))
    compare("GeoPackage", {"10M": ours(large, expected="9,999 of"), "1M": ours(small)}, rounds=3)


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
    every = (postgis, files, text, editions, topology, delivery, scaling, on_call)
    suites = {suite.__name__: suite for suite in every}
    print(
        "| work | program | median | peak memory | first row's time over this |\n|---|---|---|---|---|"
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
