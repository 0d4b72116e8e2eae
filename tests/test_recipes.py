"""The recipes of `docs/recipes.md`, each run by its own tool on a good and a bad batch."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from psycopg.conninfo import conninfo_to_dict

from tests.support.geometries import BOWTIE, parcels
from tests.support.shell import bash

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)
FIRST = dict(reversed(BLOCKS))


def script_with(word):
    return next(code for language, code in BLOCKS if language == "sh" and word in code)


@pytest.fixture(params=["parcels", "parcels_faulty"])
def good(request):
    Path("spatial-health.toml").write_text(FIRST["toml"])
    for code in (code for language, code in BLOCKS if language == "python"):
        Path(code.split()[1]).write_text(code)  # its first line names the file
    for folder in ("data", "incoming"):
        Path(folder).mkdir()
        shutil.copy(ROOT / f"examples/{request.param}.geojson", f"{folder}/parcels.geojson")
    shutil.copy(ROOT / "examples/parcels_published.geojson", "data/published.geojson")
    return request.param == "parcels"


def test_pytest(good):
    done = bash("pytest test_data.py")
    assert (done.returncode, "AssertionError: validity" in done.stdout) == (
        0 if good else 1,
        not good,
    )


def test_a_ci_job(good):
    (step,) = yaml.safe_load(FIRST["yaml"])
    # The options with which GitHub runs a step that has `shell: bash`.
    done = bash(f"set -eo pipefail\n{step['run']}", GITHUB_STEP_SUMMARY="summary.md")
    assert (step["shell"], done.returncode) == ("bash", 0 if good else 99)
    assert Path("summary.md").read_text().startswith("    PASS" if good else "    SKIP")
    assert Path("report.html").exists()


def test_cron(webhook, tmp_path):
    lines = FIRST["crontab"].replace("127.0.0.1:8000", webhook.address)
    lines = lines.replace("/opt/spatial-health/bin", str(Path(sys.executable).parent)).splitlines()
    variables = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
    variables |= {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    shutil.copytree(ROOT / "examples", "gis")

    jobs = [line.split(maxsplit=5)[5] for line in lines if line[:1].isdigit()]
    assert "%" not in "".join(jobs)  # which cron would take for a line break
    assert [subprocess.run(["/bin/sh", "-c", job], env=variables).returncode for job in jobs] == [
        99,
        1,
    ]
    assert webhook.news() == ["districts: a batch is quarantined", "1 of 1 dataset needs attention"]
    assert Path("gis/check.log").read_text().startswith("SKIP")
    assert Path("gis/status.html").exists()


@pytest.mark.slow
def test_a_dagster_asset_check(good, tmp_path):
    Path("dagster.yaml").write_text("telemetry: {enabled: false}")
    done = bash(script_with("dagster"), DAGSTER_HOME=tmp_path)
    published = (
        Path("data/published.geojson").read_text() == Path("data/parcels.geojson").read_text()
    )
    assert (done.returncode == 0, published) == (good, good), done.stderr
    assert ("'parcels_are_healthy' on 'parcels' did not pass" in done.stderr) != good


@pytest.mark.slow
def test_dbt(db):
    for code in (code for language, code in BLOCKS if language == "sql"):
        (model := Path(code.split()[1])).parent.mkdir(parents=True)
        model.write_text(code)
    login = {"password": "", "port": 5432} | conninfo_to_dict(db.dsn)
    target = login | {"type": "postgres", "schema": "analytics", "port": int(login["port"])}
    Path("dbt_project.yml").write_text("{name: gis, profile: gis}")
    Path("profiles.yml").write_text(yaml.dump({"gis": {"target": "t", "outputs": {"t": target}}}))
    variables = db.libpq_variables | {"DO_NOT_TRACK": 1, "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}

    for rows, code in (parcels(3), 0), ([BOWTIE], 99):
        db.load("raw_parcels", rows)
        done = bash(script_with("dbt"), **variables)
        assert done.returncode == code, done.stdout + done.stderr
        assert db.value("SELECT count(*) FROM analytics.parcels") == 3
    assert db.value("SELECT count(*) FROM analytics.stg_parcels") == 4
