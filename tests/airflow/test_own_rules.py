"""The DAG is in `airflow_dags/own_rules.py`."""

from pathlib import Path

import fsspec
import geopandas
import pytest

from spatial_health import ConfigError, CouldNotCheck, Options
from spatial_health.airflow import storage
from spatial_health.inputs.caller import Caller
from spatial_health.pipeline.run import run as run_check
from tests.airflow.conftest import GATE
from tests.support import files
from tests.support.geometries import parcels
from tests.support.servers import free_port


@pytest.mark.slow
def test_functions_and_sql_run_in_the_gate(start, tmp_path):
    rows = (f'{number},2026-03-01,"{shape}"' for number, shape in enumerate(parcels(4), 1))
    (path := tmp_path / "a.csv").write_text("\n".join(["id,day,wkt", *rows]))
    run = start("own_rules", path=path, clean=tmp_path / "clean.gpkg").wait()
    assert run.states[GATE] == "skipped"
    assert (
        run.xcom(GATE, "report")["why"]
        == "rules: breaks not_the_first: 1 row (25%); breaks not_the_second: 1 row (25%)"
    )
    assert list(geopandas.read_file(tmp_path / "clean.gpkg").id) == ["3", "4"]


@pytest.mark.slow
def test_a_signed_url_is_masked_in_the_rendered_options(start, tmp_path):
    url = f"http://127.0.0.1:{free_port()}/a.csv?signature=hunter2hunter2"
    run = start("own_rules", path=url, clean=tmp_path / "clean.gpkg").wait()
    rendered = str(run.tasks[GATE]["rendered_fields"])
    assert "/a.csv?***" in rendered
    assert "hunter2" not in rendered + run.log(GATE)


@pytest.fixture
def bucket():
    store = fsspec.filesystem("memory")
    store.store.clear()
    store.pipe("/in/a.gpkg", files.write(Path("a.gpkg"), parcels(4)).read_bytes())
    return store


def upload(**given):
    with storage.uploading(Options.of(given), {}, None) as local:
        return run_check(local, Caller())


def test_a_failed_run_leaves_no_earlier_output_in_object_storage(bucket):
    outputs = {"report": "memory://out/report.html", "clean_rows": "memory://out/clean.gpkg"}
    for _ in range(2):
        assert upload(path="a.gpkg", **outputs).verdict == "pass"
        assert bucket.find("/out") == ["/out/clean.gpkg", "/out/report.html"]
    with pytest.raises(CouldNotCheck):
        upload(path="missing.gpkg", **outputs)
    assert bucket.find("/out") == ["/out/report.html"]
    assert b"missing.gpkg" in bucket.cat("/out/report.html")


def test_nor_does_a_batch_that_has_no_clean_rows(bucket):
    upload(path="a.gpkg", clean_rows="memory://out/clean.gpkg")
    assert upload(path="a.gpkg", srid=4326, clean_rows="memory://out/clean.gpkg").verdict == "fail"
    assert bucket.find("/out") == []


@pytest.mark.parametrize(
    "given",
    [
        {"path": "memory://in/a.gpkg", "clean_rows": "memory://in/a.gpkg"},
        {"path": "memory://in/", "clean_rows": "memory://in/deep/clean.gpkg"},
        {"path": "a.gpkg", "reference": "memory://i*/*.gpkg", "clean_rows": "memory://in/a.gpkg"},
        {"path": "a.gpkg", "report": "memory://in/a.gpkg"},
    ],
)
def test_an_upload_replaces_no_input_and_no_file_of_another_kind(bucket, given):
    with pytest.raises(ConfigError, match=r"among the data|not an HTML page"):
        upload(**given)
    assert bucket.cat(bucket.find("/in")) == {"/in/a.gpkg": Path("a.gpkg").read_bytes()}
