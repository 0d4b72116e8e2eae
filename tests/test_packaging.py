"""The installed package works from outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.geometries import BOWTIE

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run(*command, **options):
    return subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new environment, which gets only what the package declares."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder, check=True)
    return folder / "bin"


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, check=True)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    copy = shutil.copytree(ROOT, folder / "repository", ignore=ignored)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *step, cwd=copy, check=True)
    return f"git+file://{copy}"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_an_install_runs_both_kinds_of_check(environment, db, tmp_path, requirement):
    run(environment / "pip", "uninstall", "-y", "spatial-health")
    run(
        environment / "pip",
        "install",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        requirement(tmp_path),
        check=True,
    )
    db.load("raw_ingestion_layer", [BOWTIE])
    command = environment / "spatial-health"
    assert run(command, "check", "--dsn", db.dsn, "--batch-id", "b1").returncode == 99
    assert run(command, "check", ROOT / "examples/parcels.geojson").returncode == 0
    assert list(environment.parent.glob("lib/*/site-packages/spatial_health/py.typed"))


def test_type_checkers_see_the_options_of_check(tmp_path):
    (tmp_path / "use.py").write_text(
        "import spatial_health\n"
        "ok: int = spatial_health.check('a.gpkg', srid=2263, load='incremental').features\n"
        "spatial_health.check(table='t', sird=2263)\n"
    )
    errors = run(sys.executable, "-m", "mypy", tmp_path / "use.py", cwd=ROOT).stdout
    assert [line.split(":")[1] for line in errors.splitlines() if ": error" in line] == ["3"]
