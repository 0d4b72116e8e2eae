"""Suggested commands are run as printed, in a shell, from another folder."""

import json
import re
import sys
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from spatial_health import cli as command_line
from tests.support import files
from tests.support.geometries import BOWTIE, SLIGHT_BOWTIE, parcels
from tests.support.ledger import Gate
from tests.support.servers import postgres_cluster
from tests.support.shell import bash


@pytest.fixture(autouse=True)
def _batch():
    files.write_csv(Path("a.csv"), [BOWTIE])
    Path("elsewhere").mkdir()


WHY = " --reason 'it was surveyed so'"


def printed(text, command):
    """With the reason that a person must add to a decision."""
    found = re.search(rf": (\S*spatial-health {command} .*)", text)[1]
    return found + WHY * (command != "show")


@pytest.mark.parametrize(("command", "code"), [("release", 0), ("reject", 99)])
@pytest.mark.parametrize("batch_id", [None, "--it's $(touch x) `a`\nb\\"])
def test_with_a_file_as_the_ledger(cli, command, code, batch_id):
    check = [
        "check",
        "a.csv",
        "--ledger",
        "my runs.db",
        *([f"--batch-id={batch_id}"] * bool(batch_id)),
    ]
    done = bash(printed(cli(*check).out, command), cwd="elsewhere")
    assert (done.returncode, done.stderr, list(Path("elsewhere").iterdir())) == (0, "", [])
    again = cli(*check)
    assert (again.code, "surveyed so\n" in again.out, f"spatial-health {command}" in again.out) == (
        code,
        True,
        False,
    )


@pytest.fixture
def guarded():
    """The connection string of a server that asks for its password."""
    with postgres_cluster() as cluster:
        with psycopg.connect(cluster.dsn) as connection:
            connection.execute("ALTER ROLE postgres PASSWORD 'hunter2'")
        cluster.stop()
        (cluster.data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256")
        cluster.start()
        yield make_conninfo(cluster.dsn, password="hunter2", sslpassword="hunter2")


@pytest.mark.parametrize(
    ("way", "named_as"),
    [
        ("flag", "--ledger '"),
        ("variable", '--ledger "$SPATIAL_HEALTH_LEDGER"'),
        ("flag from a variable", '--ledger "$WAREHOUSE"'),
        ("config", "--config /"),
    ],
)
def test_with_a_password_which_is_neither_printed_nor_stored(
    cli, guarded, monkeypatch, way, named_as
):
    flags = ["--ledger", guarded] if "flag" in way else []
    if "variable" in way:
        monkeypatch.setenv("WAREHOUSE" if flags else "SPATIAL_HEALTH_LEDGER", guarded)
    if way == "config":
        Path("spatial-health.toml").write_text(
            f'[datasets.a]\npath = "a.csv"\nledger = {json.dumps(guarded)}'
        )
    checked, shown = (
        cli("check", "a.csv", "--report", "r.html", *flags).out,
        cli("show", *flags).out,
    )
    assert named_as in (command := printed(checked, "release"))
    assert printed(shown, "release") == command
    stored = repr(Gate(guarded, cli).dump())
    assert "hunter2" not in checked + shown + stored + Path("r.html").read_text()

    if way == "flag":
        assert "put it in ~/.pgpass or PGPASSWORD" in bash(command).stderr
    libpq = {"PGPASSWORD": "hunter2"} if way == "flag" else {}
    assert bash(command, cwd="elsewhere", **libpq).returncode == 0
    assert cli("check", "a.csv", *flags).code == 0


def test_a_command_decides_only_on_the_run_that_printed_it(gate):
    first = gate.check([BOWTIE], "survey", "1.csv", [1])
    second = gate.check([BOWTIE], "survey", "2.csv", [2])
    assert bash(first.release_command + WHY).returncode == 0
    assert bash(printed(gate.cli("show", "--run", "1").out, "show")).stdout.startswith("Run 2")

    gate.check([BOWTIE, *parcels(3)], "survey", "2.csv")
    stale = bash(second.release_command + WHY)
    assert (stale.returncode, "judged again since run 2" in stale.stderr) == (2, True)
    assert gate.listed("quarantine") == [("survey", "skip")]


def test_a_program_that_is_not_on_the_path_names_itself_by_its_own():
    program = Path(sys.executable).with_name("spatial-health")
    path = {"PATH": "/usr/bin:/bin"}
    out = bash(f"{program} check a.csv --ledger runs.db", **path).stdout
    assert bash(printed(out, "release"), cwd="elsewhere", **path).returncode == 0


@pytest.mark.parametrize("name", sorted(command_line.COMMANDS.keys() - {"check", "init"}))
def test_no_other_command_has_the_help_of_check(cli, name):
    text = " ".join(cli(name, "--help").out.split())
    assert f"spatial-health {name}" in text
    for phrase in (
        "is checked",
        "Check the whole",
        "Where runs are recorded",
        "compare the batch with",
        "as in the config file",
    ):
        assert phrase not in text


def test_the_commands_after_init_and_repair_run_as_printed(db, cli):
    db.load("t", [SLIGHT_BOWTIE])
    source = "--dsn", db.dsn, "--table", "t", "--batch-id", "b1"
    after_init = cli("init", *source).out.rpartition("Next: ")[2]
    undo = cli("repair", *source, "--apply").out.rpartition("To undo it: ")[2]
    assert [bash(command).returncode for command in (after_init, undo, after_init)] == [0, 0, 99]
