import pytest

from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points
from tests.support.ledger import Gate

GATE = "spatial_health_gate.check"
ROWS = {"pass": parcels(3), "skip": [BOWTIE], "fail": parcels(2) + points((4, 45))}


@pytest.fixture
def marks(tmp_path):
    (tmp_path / "marks").mkdir()
    return lambda: {file.name for file in (tmp_path / "marks").iterdir()}


@pytest.fixture
def start(airflow, tmp_path, marks):
    def trigger(dag_id, verdict=None, **conf):
        if verdict:
            conf["path"] = files.write_csv(tmp_path / "batch.csv", ROWS[verdict])
        return airflow.trigger(dag_id, marks=tmp_path / "marks", **conf)

    return trigger


@pytest.fixture
def ledger(db, cli):
    return Gate(db.dsn, cli)


@pytest.fixture
def review(airflow, start, db):
    conn_id = airflow.connect(db.name, db.dsn)
    return lambda verdict=None, dag_id="reviewed", **conf: start(
        dag_id, verdict, conn_id=conn_id, **conf
    )


def decisions(ledger):
    return [(each["kind"], each["by"], each["reason"]) for each in ledger.history()["decisions"]]
