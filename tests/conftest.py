import gc
import json
import os
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

import spatial_health
from spatial_health import cli as command_line
from tests.support import clouds, files
from tests.support.airflow import airflow_server
from tests.support.browser import QUIET
from tests.support.database import new_database
from tests.support.layers import Store
from tests.support.ledger import Gate
from tests.support.otlp import otlp_receiver
from tests.support.receivers import Webhook
from tests.support.servers import postgres_cluster

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
# A developer's own collector, ledger and receivers are not the tests' to write to.
_OWN = "OTEL_", "SPATIAL_HEALTH_LEDGER", "SPATIAL_HEALTH_NOTIFY"
for _name in [name for name in os.environ if name.startswith(_OWN)]:
    del os.environ[_name]
os.environ.update(clouds.VARIABLES)
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # or the test receiver logs into each child's stderr


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "airflow" in item.fixturenames:
            item.add_marker("live_airflow")


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk all of Airflow and the other test modules


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def server_dsn():
    if dsn := os.environ.get("SPATIAL_HEALTH_TEST_DSN"):
        yield dsn
    else:
        with postgres_cluster() as cluster:
            yield cluster.dsn


@pytest.fixture(scope="session")
def postgis_template(server_dsn):
    with new_database(server_dsn) as template:
        template.execute("CREATE EXTENSION postgis")
        template.connection.close()
        yield template.name


@pytest.fixture
def db(server_dsn, postgis_template):
    with new_database(server_dsn, postgis_template) as database:
        yield database


@pytest.fixture(scope="session")
def shared_db(server_dsn, postgis_template):
    """For tests that only add tables of their own."""
    with new_database(server_dsn, postgis_template) as database:
        yield database


@pytest.fixture(scope="session")
def airflow(server_dsn, tmp_path_factory):
    with new_database(server_dsn) as metadata, otlp_receiver() as collector:
        tracing = collector.variables("grpc") | {"AIRFLOW__TRACES__OTEL_ON": "true"}
        with airflow_server(tmp_path_factory.mktemp("airflow"), metadata.dsn, **tracing) as server:
            server.collector = collector
            for pool in ("gates", "pdal_pool"):
                server.call("POST", "pools", name=pool, slots=2)
            yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


_numbers = count()


def _in_table(database, rows, reference, spherical, options):
    name, column_type = f"t{next(_numbers)}", "geography" if spherical else "geometry"
    database.load(name, rows, column_type=column_type)
    if reference is not None:
        options["reference_table"] = f"{name}_reference"
        database.load(f"{name}_reference", reference, column_type=column_type)
    return database.check(table=name, batch_id="b1", **options)


def _in_file(database, rows, reference, spherical, options):
    def write(geometries):
        query = "SELECT ST_AsEWKB(unnest(%s::text[])::geometry)"
        values = [value for (value,) in database.execute(query, [geometries])]
        edges = "spherical" if spherical else "planar"
        return files.write_wkb_parquet(Path(f"{next(_numbers)}.parquet"), values, edges=edges)

    reference = None if reference is None else write(reference)
    return spatial_health.check(write(rows), reference=reference, **options)


@pytest.fixture(scope="session")
def engines(shared_db):
    """By name, functions that check rows of EWKT."""

    def using(engine):
        def check(rows, reference=None, *, spherical=False, **options):
            return engine(shared_db, rows, reference, spherical, options)

        return check

    return {"table": using(_in_table), "file": using(_in_file)}


@pytest.fixture(params=["table", "file"])
def judge(request, engines):
    """Runs a test once with its rows in PostGIS, and once with them in a file."""
    return engines[request.param]


@pytest.fixture(params=["table", "parquet"])
def store(request, shared_db):
    """Like `judge`, for rows with attributes."""
    return Store(request.param, shared_db)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        code = command_line.run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture(params=["sqlite", "postgres"])
def gate(request, cli, tmp_path):
    url = (
        request.getfixturevalue("db").dsn
        if request.param == "postgres"
        else f"sqlite:///{tmp_path}/a b?.db"
    )
    return Gate(url, cli)
