"""PostgreSQL's money, inet, time and interval, compared with the same values in a file."""

from datetime import time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from spatial_health.editions import spellings

ROWS = range(1, 61)
COLUMNS = {
    "money": ("(n * 1000.25 - 3000)::money", lambda n: Decimal(n * 100_025 - 300_000) / 100),
    "money as float": ("(n * 1000.1)::money", lambda n: round(n * 1000.1, 2)),
    "inet": ("('10.0.0.' || n)::inet", lambda n: f"10.0.0.{n}"),
    "inet6": ("('2001:db8::' || n)::inet", lambda n: f"2001:db8::{n}"),
    "time": ("make_time(8, n - 1, 1.5)", lambda n: time(8, (n - 1) % 60, 1, 500_000)),
    "time as text": ("make_time(8, n - 1, 0)", lambda n: f"08:{n - 1:02}:00.000"),
    "interval": ("(n - 9) * interval '1 day 90 minutes'", lambda n: (n - 9) * timedelta(1, 5400)),
    "interval as ISO": ("n * interval '1 month 2 hours'", lambda n: f"P{n}MT{2 * n}H"),
}


def in_file(values):
    shapes = shapely.to_wkb(shapely.points([(9 + n / 128, 51) for n in ROWS]))
    pq.write_table(pa.table({"id": ROWS, "v": values, "geometry": shapes}), "a.parquet")
    return Path("a.parquet")


@pytest.mark.parametrize(("sql", "value"), COLUMNS.values(), ids=COLUMNS)
def test_the_same_values_are_unchanged_and_others_are_not(db, sql, value):
    db.execute(
        f"CREATE TABLE t AS SELECT n AS id, {sql} AS v, ST_Point(9 + n / 128.0, 51, 4326) AS geom "
        "FROM generate_series(1, 60) AS n; CREATE INDEX ON t USING gist (geom)"
    )
    options = {"id_column": "id", "assume_srid": 4326}
    for edited in (0, 1):
        file = in_file([value(n + 1 if n <= edited else n) for n in ROWS])
        for report in (
            db.check(table="t", reference=file, **options),
            db.check(file, reference_table="t", **options),
        ):
            assert (report.verdict, report.to_dict()["changes"]["edited"]) == ("pass", edited)
    lost = in_file(["unknown"] * len(ROWS))
    assert db.check(lost, reference_table="t", **options).verdict == "skip"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("10.0.0.0/24", "10.0.0.0"),
        ("2001:db8::/32", "2001:db8::"),
        ("-00:30:00", "00:30:00"),
        ("1 mon", "30 days"),
        ("$10.00", "100"),
    ],
)
def test_different_values_stay_different(one, other):
    respell = spellings.for_sample(pa.array([one]))
    assert len(respell(pa.array([one, other])).unique()) == 2
