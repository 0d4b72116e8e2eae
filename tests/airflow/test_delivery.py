"""The DAG is in `airflow_dags/delivery.py`."""

import pyogrio
import pytest

from tests.airflow.test_lineage import last_event
from tests.support import county


@pytest.mark.slow
def test_every_store_gives_one_verdict_and_the_same_offenders(airflow, start, db, tmp_path):
    bad = county.shifted(
        county.changed(county.county(), "owners", 3, pin="P999"), "addresses", 5, east=50
    )
    county.load(db, bad, "county")
    paths = {kind: county.write(tmp_path / f"county.{kind}", bad) for kind in ("gpkg", "gdb")}
    run = start("lineage_of_deliveries", **paths, conn_id=airflow.connect(db.name, db.dsn)).wait()
    assert run.states == {f"{kind}.check": "skipped" for kind in ("gpkg", "gdb", "schema")}
    for task in run.states:
        held = {
            name
            for name, own in run.xcom(task, "report")["layers"].items()
            if own["verdict"] == "skip"
        }
        listed = pyogrio.read_dataframe(task.replace("check", "gpkg"), layer="offenders")
        assert (held, sorted(listed["source_id"])) == ({"addresses", "owners"}, ["A5", "D3"])
    rows = {
        table["name"]: table["inputFacets"]["dataQualityMetrics"]["rowCount"]
        for table in last_event(run, "schema.check")["inputs"]
    }
    assert rows == {f"{db.name}.county.{name}": len(own) for name, own in bad.items()}
