"""How long `status` takes, as a whole process, with 500 configured datasets and 100,000 runs.

    python -m benchmarks.status

Two real runs, one passed and one held, are copied into a ledger of each kind: a batch a day for each
dataset. Every tenth dataset's last batch is in quarantine, and every seventh lacks a date.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import tomli_w

import spatial_health
from spatial_health.ledger.database import Ledger
from tests.support.servers import postgres_cluster

DATASETS, DAYS, REPEATS = 500, 200, 7
EXAMPLES = Path(__file__).parents[1] / "examples"


def fill(ledger):
    for name in ("parcels", "parcels_faulty"):
        spatial_health.check(EXAMPLES / f"{name}.geojson", ledger=ledger, dataset="model")
    with Ledger.at(ledger).writing() as sql:
        cursor = sql.cursor
        passed, held = cursor.execute("SELECT * FROM runs ORDER BY id").fetchall()
        columns = [column[0] for column in cursor.description]
        marks = ", ".join(
            f"{'?' if sql.dialect == 'sqlite' else '$'}{n + 1}" for n in range(len(columns))
        )
        for day in range(DAYS):
            rows = []
            for number in range(DATASETS):
                when = date(2026, 1, 1) + timedelta(day + (number % 7 == 0 and day > DAYS - 5))
                model = held if number % 10 == 0 and day == DAYS - 1 else passed
                own = {
                    "id": 3 + day * DATASETS + number,
                    "dataset": f"layer_{number}",
                    "batch_id": str(when),
                    "batch_number": day + 1,
                    "batch_date": f"{when:%Y%m%d}000000",
                }
                rows.append([own.get(*pair) for pair in zip(columns, model, strict=True)])
            cursor.executemany(f"INSERT INTO runs VALUES ({marks})", rows)
        for number in range(DATASETS):
            sql(
                "dataset_save",
                dataset=f"layer_{number}",
                now=time.time(),
                interval=None,
                owner=None,
                unchanged_since=None,
            )
        if sql.dialect == "postgres":
            cursor.execute("ANALYZE runs, datasets")  # as autovacuum would have


def seconds(ledger, folder):
    dataset = {
        "ledger": ledger,
        "id_column": "pin",
        "srid": 2263,
        "expected_interval": "26h",
        "expect": {"geometry_types": ["Polygon"], "columns": ["pin", "owner"], "unique": ["pin"]},
    }
    datasets = {f"layer_{n}": {"table": f"gis.layer_{n}", **dataset} for n in range(DATASETS)}
    Path(folder, "spatial-health.toml").write_text(tomli_w.dumps({"datasets": datasets}))
    for _ in range(REPEATS):
        start = time.perf_counter()
        command = [sys.executable, "-m", "spatial_health", "status"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        yield time.perf_counter() - start
        assert done.stdout.count(" quarantined ") > DATASETS // 10, done.stderr


def main():
    with tempfile.TemporaryDirectory() as folder, postgres_cluster() as cluster:
        for kind, ledger in ("SQLite", f"{folder}/runs.db"), ("PostgreSQL", cluster.dsn):
            fill(ledger)
            times = list(seconds(ledger, folder))
            print(f"{kind}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
