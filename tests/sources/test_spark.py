"""Real pyspark, with two executor processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from spatial_health import check
from spatial_health.geo import wkt
from tests.support import files
from tests.support.geometries import BAD, SOUND, parcels, points

pytestmark = pytest.mark.slow

OWN = """{
    "srid": 25832,
    "expect": {"unique": "k", "within": "region.gpkg"},
    "rules": [{"name": "s", "sql": "ST_Area(geom) > 0 AND k <> 7"}, lambda rows: rows["k"] != 9],
}"""
DRIVER = """
import json, os, time
from pyspark.sql import SparkSession
import pyarrow.parquet as pq, spatial_health

spark = (
    SparkSession.builder.master("local-cluster[2,1,1024]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.scheduler.minRegisteredResourcesRatio", "1")
    .config("spark.cores.max", "2")
    .config("spark.driver.maxResultSize", "1500k")  # less than all rows
    .getOrCreate()
)
rows = spark.read.parquet("rows.parquet").repartitionByRange(6, "id").sortWithinPartitions("id").cache()
executors = rows.rdd.mapPartitions(lambda _: [time.sleep(1) or os.getsid(0) * 10**7 + os.getpgid(0)]).distinct().count()
options = {"reference": "reference.csv", "assume_srid": 25832}
result = {
    "executors": executors,
    "with ids": spatial_health.check(rows, **options).model_dump(mode="json"),
    "without": spatial_health.check(rows.drop("id"), **options).model_dump(mode="json"),
    "empty": spatial_health.check(rows.limit(0), srid=25832).verdict,
}
valued = rows.selectExpr("*", "(id % 97 + 1) * 100 AS land").where("id > 40")
result["changed"] = spatial_health.check(valued, reference="valued.parquet", id_column="id", assume_srid=25832).to_dict()
kept = {"ledger": "runs.db", "dataset": "d", "id_column": "id", "assume_srid": 25832}
earlier = rows.selectExpr("*", "id % 97 + 1 AS land").where("id % 600 <> 1")
result["kept"] = [spatial_health.check(own, batch_id=n, **kept).why for n, own in enumerate([earlier, earlier.withColumn("land", earlier.land * 100)])]
keyed, own = rows.where("id % 600 <> 1").selectExpr("*", "id % 29000 AS k"), eval(open("own.py").read())
result["own"] = spatial_health.check(keyed, **own).to_dict()["checks"]
for name, refused in {"topology": {"expect": {"no_gaps": True}}, "clean": {"clean_rows": "c.gpkg"}, "raises": {"rules": [lambda rows: 1 / 0]}}.items():
    try:
        spatial_health.check(keyed, srid=25832, **refused)
    except spatial_health.ConfigError as error:
        result[name] = str(error)
for name, frame in {"text": rows.selectExpr("hex(g) AS geometry"), "broken": rows.where("raise_error('lost') IS NULL")}.items():
    try:
        spatial_health.check(frame)
    except spatial_health.SpatialHealthError as error:
        result[name] = error.exit_code
open("result.json", "w").write(json.dumps(result))
spark.stop()
"""


def test_the_report_equals_the_local_one(cli):
    import pyarrow.parquet as pq
    import pyspark

    rows = [row.removeprefix("SRID=25832;") for row in parcels(30_000)]
    for number, row in enumerate(
        [*SOUND.values(), *(row for row, _ in BAD.values()), *points((4, 45))]
    ):
        rows[number * 600] = row
    files.write_wkb_parquet(Path("rows.parquet"), wkt.to_wkb(rows))
    whole = pq.read_table("rows.parquet")
    pq.write_table(whole.append_column("land", [whole["id"].to_numpy() % 97 + 1]), "valued.parquet")
    files.write_csv(Path("reference.csv"), points((9, 51), (9.1, 52)))
    files.write(
        Path("region.gpkg"),
        ["POLYGON((500000 5700000, 500400 5700000, 500000 5790000, 500000 5700000))"],
    )
    Path("own.py").write_text(OWN)
    Path("home").mkdir()
    for part in ("bin", "jars", "python"):  # a home of its own, since executors write into it
        Path("home", part).symlink_to(Path(pyspark.__file__).parent / part)
    variables = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_SCALA_VERSION": "2.13",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # starts faster
    }
    variables |= {"PYSPARK_PYTHON": sys.executable, "SPARK_HOME": str(Path("home").absolute())}
    subprocess.run(
        [sys.executable, "-c", DRIVER], env=os.environ | variables, check=True, timeout=240
    )

    result = json.loads(Path("result.json").read_text())
    assert [result[key] for key in ("executors", "empty", "text", "broken")] == [2, "fail", 2, 3]
    assert "Spark does not allow" in result["topology"]
    assert "Spark does not allow" in result["clean"]
    assert "ZeroDivisionError" in result["raises"]
    assert (result["kept"][0], "land is 100 times what it was" in result["kept"][1]) == ("", True)
    assert cli("export", "--ledger", "runs.db", "--dataset", "d", "--output", "e.parquet").code == 0
    assert pq.read_table("e.parquet").sort_by("id")["land"].to_pylist() == [
        row % 97 + 1 for row in whole["id"].to_pylist() if row % 600 != 1
    ]
    table = pq.read_table("rows.parquet")
    keyed = table.append_column("k", [table["id"].to_numpy() % 29000]).filter(
        table["id"].to_numpy() % 600 != 1
    )
    local = check(keyed, geometry_column="g", diagnose=False, **eval(OWN))
    assert result["own"] == local.to_dict()["checks"]
    assert [len(local.check(name).counts) for name in ("attributes", "region", "rules")] == [
        1,
        1,
        2,
    ]
    for name, data in (("with ids", table), ("without", table.drop_columns("id"))):
        local = check(
            data, geometry_column="g", reference="reference.csv", assume_srid=25832, diagnose=False
        )
        assert local.profile.bad_rows == len(BAD)
        result[name]["profile"]["states"]["stored"]["format"] = "Table"
        assert result[name] | {"source": "Table"} == local.model_dump(mode="json")
    valued = table.append_column("land", [(table["id"].to_numpy() % 97 + 1) * 100])[40:]
    options = {"reference": "valued.parquet", "id_column": "id", "assume_srid": 25832}
    local = check(valued, geometry_column="g", diagnose=False, **options)
    assert (local.changes.removed, "land is 100 times what it was" in local.why) == (40, True)
    assert result["changed"] | {"source": "Table"} == local.to_dict()
