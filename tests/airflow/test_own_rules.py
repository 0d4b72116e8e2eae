"""The DAG is in `airflow_dags/own_rules.py`."""

from pathlib import Path

import geopandas
import pytest

from spatial_health.airflow import storage
from tests.airflow.conftest import GATE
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


@pytest.mark.parametrize("written", [None, "no verdict"])
def test_a_failed_run_leaves_no_earlier_output_in_object_storage(written):
    from airflow.sdk import ObjectStoragePath

    def run(text, error=None):
        with storage.uploading(
            "memory://outputs/report.html", None, stale_on_failure=True
        ) as local:
            if text:
                Path(local).write_text(text)
            if error:
                raise error

    run("pass")
    with pytest.raises(TimeoutError):
        run(written, TimeoutError())
    remote = ObjectStoragePath("memory://outputs/report.html")
    assert (remote.read_text() if remote.exists() else None) == written
