"""What follows when a layer of a delivery is not there."""

import os
from pathlib import Path

import pytest

from spatial_health import check
from tests.support.lots import load, lots


def delivery(*names):
    Path("d.gpkg").unlink(missing_ok=True)
    for name in names:
        lots().to_file("d.gpkg", layer=name)
    return "d.gpkg"


@pytest.mark.parametrize("has_history", [False, True])
def test_a_missing_layer_with_a_dot_in_its_name_holds(db, monkeypatch, has_history):
    options = {"layers": {"a": {"expect": {"references": {"pin": "lots.v2.pin"}}}}}
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    if has_history:
        options |= {"ledger": "runs.db", "dsn": db.dsn}
        assert check(delivery("a", "b", "lots.v2"), **options).why == ""
    report = check(delivery("a", "b"), **options)
    assert (report.verdict, "lots.v2" in report.why) == ("skip", True)


@pytest.mark.parametrize("schema", [None, "gis", "public"])
@pytest.mark.parametrize("batch_id", [None, "b1"])
def test_a_vanished_layer_s_rows_leave_the_table_of_offenders(db, schema, batch_id):
    db.execute("CREATE SCHEMA gis; CREATE SCHEMA audit")
    options = {"offenders_table": "audit.bad", "id_column": "pin", "batch_id": batch_id}
    options |= {"dataset": "d", "expect": {"allowed": {"zone": ["a", "b"]}}}

    def listed(*names):
        if schema:
            db.execute(f"DROP TABLE IF EXISTS {schema}.c")
            for name in names:
                load(db, f"{schema}.{name}", lots())
        db.check(**{"schema": schema} if schema else {"path": delivery(*names)}, **options)
        return db.value("SELECT count(DISTINCT source) FROM audit.bad")

    assert listed("a", "b", "c") == 3
    db.check(table=load(db, "audit.another_item", lots()), whole_table=True, **options)
    assert listed("a", "b") == 3
