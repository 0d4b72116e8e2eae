import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from spatial_health import Options, check
from spatial_health.pipeline import run
from tests.support import files
from tests.support.geometries import BOWTIE, parcels
from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("rows", "verdict", "code"), [(parcels(3), "pass", 0), ([BOWTIE], "skip", 99), ([], "fail", 1)]
)
def test_the_exit_code_and_both_formats_give_the_verdict(cli, tmp_path, rows, verdict, code):
    path = files.write_csv(tmp_path / "a.csv", rows)
    text, data = cli("check", path), cli("check", path, "--format", "json")
    assert (text.code, text.out.split()[0], text.err) == (code, verdict.upper(), "")
    assert (data.code, data.json["verdict"], data.json["features"]) == (code, verdict, len(rows))
    assert [check["name"] for check in data.json["checks"]] == [
        "validity",
        "crs",
        "extent",
        "volume",
        "index",
        "change",
        "duplicates",
        "attributes",
        "values",
        "consistency",
        "topology",
        "region",
        "rules",
        "links",
    ]
    assert data.json["causes"] == []


def test_the_readme_shows_what_the_faulty_example_prints(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    outcome = cli("check", "--config", "examples/spatial-health.toml")
    assert (ROOT / "examples/spatial-health.toml").read_text() in (ROOT / "README.md").read_text()
    assert outcome.out in (ROOT / "README.md").read_text()


def test_every_option_is_a_flag_and_is_documented(cli):
    usage, manual = cli("check", "--help").out, (ROOT / "docs/configuration.md").read_text()
    for name in Options.model_fields:
        is_flag = name.replace("_", "-").removesuffix("s") in usage.lower()
        assert is_flag or name in ("expect", "rules", "layers")
        assert f"`{name}`" in manual


def test_thresholds_and_verdicts_can_be_flags(cli, tmp_path):
    path = files.write_csv(tmp_path / "a.csv", [BOWTIE, *parcels(1)])
    assert (
        cli("check", path, "--threshold", "max_invalid_ratio=0.5", "--srid", "EPSG:25832").code == 0
    )
    assert cli("check", path, "--on-breach", "validity=fail").code == 1


def test_without_a_dsn_the_libpq_environment_applies(cli, db, monkeypatch):
    db.load("raw_ingestion_layer", parcels(2))
    for name, value in db.libpq_variables.items():
        monkeypatch.setenv(name, value)
    assert cli("check", "--batch-id", "b1").code == 0
    assert cli("check", "--batch-id", "b2").code == 1


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--sird", "1"], 2, "--sird"),
        (["a.gpkg", "--srid", "x"], 2, "srid"),
        (["a.gpkg", "--threshold", "x"], 2, "NAME=VALUE"),
        (["--table", "t", "--batch-id", ""], 2, "batch_id is empty"),
        (["a.gpkg"], 3, "a.gpkg does not exist"),
    ],
)
def test_an_error_is_one_line_and_one_json_object(cli, arguments, code, cause):
    outcome = cli("check", *arguments, "--format", "json")
    assert (outcome.code, outcome.json["verdict"], outcome.err.count("\n")) == (code, None, 1)
    assert cause in outcome.err


def test_no_arguments_show_the_help_and_are_no_pass(cli):
    outcome = cli()
    assert (outcome.code, "Exit codes" in outcome.out) == (2, True)


def test_a_bug_is_no_verdict(cli, monkeypatch):
    monkeypatch.setattr(run._Run, "_judge", lambda *_: 1 / 0)
    outcome = cli("check", "a.gpkg")
    assert (outcome.code, outcome.out) == (3, "")
    assert "Traceback" not in outcome.err


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://gis:hunter2@127.0.0.1:{port}/gis",
        "postgresql://gis:p@hunter2@127.0.0.1:{port}/gis",
        "postgresql://127.0.0.1:hunter2/x@127.0.0.1:{port}/gis",
        "postgresql://gis:hunter2%zz@127.0.0.1:{port}/gis",
        "postgresql+psycopg://gis:hunter2@127.0.0.1:{port}/gis",
        "host=127.0.0.1 port={port} password=hunter2",
        "host=127.0.0.1 port={port} password=my hunter2",
    ],
)
def test_no_password_is_shown(cli, dsn):
    dsn = dsn.format(port=free_port())
    for outcome in (
        cli("check", "--dsn", dsn, "--table", "t", "--format", "json"),
        cli("check", "--dns", dsn),
    ):
        assert outcome.code in (2, 3)
        assert "hunter2" not in outcome.out + outcome.err


def test_a_connection_url_given_as_a_path_shows_no_password(cli):
    assert "hunter2" not in cli("check", "postgresql://gis:hunter2@127.0.0.1/gis").err


def test_text_in_the_data_cannot_pose_as_output(cli, tmp_path):
    (tmp_path / "a.csv").write_text('id,lon,lat\n"\x1b[2J[bold]x\nPASS",,\n')
    out = cli("check", "a.csv", "--batch-id", "[/red]\x07").out
    assert "\\x1b[2J[bold]x\\nPASS" in out
    assert "batch [/red]\\x07 of a.csv" in out


def test_progress_is_shown_on_a_terminal(tmp_path):
    path = files.write(tmp_path / "a.gpkg", parcels(3))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "spatial_health", "check", path, "--format", "json"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while block := terminal.read(4096):
            shown += block
    assert b"Reading a.gpkg" in shown
    assert done.stdout.startswith(b'{"verdict": "pass"')


def modules_after(code):
    script = f"import sys, spatial_health; {code}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    )


def test_importing_help_and_status_load_nothing_heavy():
    heavy = {
        "airflow",
        "opentelemetry",
        "pyogrio",
        "pyarrow",
        "shapely",
        "pyproj",
        "psycopg",
        "numpy",
    }
    check(files.write_csv(Path("wells.csv"), [BOWTIE]), ledger="runs.db")
    commands = "assert (cli.run(['--help']), cli.run(['status', '--ledger', 'runs.db'])) == (0, 1)"
    assert not modules_after(f"from spatial_health import cli; {commands}") & heavy


def test_a_check_with_nothing_to_compare_does_not_load_polars():
    files.write_csv(Path("wells.csv"), parcels(3))
    assert "polars" not in modules_after("spatial_health.check('wells.csv')")


def test_a_postgis_check_never_loads_gdal_and_a_plain_one_no_scipy(db):
    db.load("t", [*parcels(2), BOWTIE])
    call = f"spatial_health.check(dsn={db.dsn!r}, table='t'"
    assert not modules_after(f"{call})") & {"pyogrio", "scipy"}
    assert "pyogrio" not in modules_after(f"{call}, reference_table='t')")
