"""A config that several teams keep: defaults, owners, and variables."""

import json
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from spatial_health import ConfigError, check
from spatial_health.config.datasets import read_datasets
from spatial_health.model import secrets
from tests.support import files
from tests.support.geometries import BOWTIE, parcels
from tests.support.ledger import Gate
from tests.support.lots import load, lots, save

TOML = Path("spatial-health.toml")
TWO_TEAMS = """
[defaults]
ledger = "runs.db"
owner = "cadastre"
thresholds = { min_features = 2, max_invalid_ratio = 0.1 }
[owners.cadastre]
[owners.water]
notify = "${WATER_HOOK}"
expected_interval = "8d"
[datasets.lots]
path = "lots.csv"
thresholds = { min_features = 3 }
[datasets.wells]
path = "wells.csv"
owner = "water"
"""


@pytest.fixture(autouse=True)
def _teams(monkeypatch):
    monkeypatch.setattr(secrets, "_NAMES_BY_VALUE", {})
    TOML.write_text(TWO_TEAMS)
    files.write_csv(Path("lots.csv"), parcels(3))
    files.write_csv(Path("wells.csv"), [BOWTIE, *parcels(3)])


@pytest.fixture
def hook(webhook, monkeypatch):
    monkeypatch.setenv("WATER_HOOK", f"json://{webhook.address}/water")
    return webhook


def test_a_dataset_lies_over_its_owner_and_that_over_the_defaults():
    own, wells = read_datasets(TOML).values()
    assert own.thresholds == {"min_features": 3, "max_invalid_ratio": 0.1}
    assert (own.owner, own.ledger, own.notify) == ("cadastre", Path("runs.db"), ())
    assert (wells.owner, wells.expected_interval) == ("water", 8 * 86_400)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('owner = "water"', 'owner = "watre"', "has no 'watre'; did you mean 'water'"),
        ('"runs.db"', '"${NO_SUCH}/runs.db"', "defaults: ledger names the variable NO_SUCH"),
        ('"lots.csv"', '"${NO_SUCH}.csv"', "'lots': path names the variable NO_SUCH"),
        ("[defaults]", '[defaults]\nclean_rows = "a.gpkg"', "needs its own clean_rows"),
        ("[defaults]", "[default]", "did you mean 'defaults'"),
        ("[defaults]", "[defaults]\nqqqq = 1", r"'qqqq'; the nearest of \d+ names are '.{9,90}$"),
    ],
)
def test_a_mistake_is_named(old, new, problem):
    TOML.write_text(TWO_TEAMS.replace(old, new))
    with pytest.raises(ConfigError, match=problem):
        read_datasets(TOML)


def test_a_variable_stands_in_any_text_and_can_be_escaped(monkeypatch):
    monkeypatch.setenv("NAME", "lots")
    TOML.write_text(
        '[datasets.a]\npath = ["${NAME}.csv"]\nrules = [{name = "$${NAME}", sql = "true"}]'
    )
    own = read_datasets(TOML)["a"]
    assert (own.path, own.row_rules[0].name) == (["lots.csv"], "${NAME}")


def test_a_receiver_s_variable_is_needed_only_to_send_to_it(cli):
    assert (cli("check", "lots.csv").code, cli("status", "--owner", "cadastre").code) == (0, 0)
    for command in (["check", "wells.csv"], ["status", "--notify"]):
        refused = cli(*command)
        assert (refused.code, "WATER_HOOK, which is not set" in refused.err) == (2, True)


def test_an_escaped_variable_in_one_dataset_does_not_hide_an_unset_one_in_another(cli):
    own = 'table = "t"\ndsn = "host=/nowhere password={}{{NOT_SET}}"\n'
    TOML.write_text(f"[datasets.a]\n{own.format('$$')}[datasets.b]\n{own.format('$')}")
    assert "cannot connect" in cli("check", "--dataset", "a").err
    assert "NOT_SET, which is not set" in cli("check", "--dataset", "b").err


def test_the_owner_is_in_status_messages_and_metrics(cli, hook):
    assert cli("check", "wells.csv", "--textfile", "m.prom").code == 99
    assert hook.news() == ["wells (owner water): a batch is quarantined"]
    assert 'quarantined_batches{dataset="wells",owner="water"} 1' in Path("m.prom").read_text()
    assert "owner" in cli("status", "--report", "s.html").out.splitlines()[1]
    assert "owner water" in Path("s.html").read_text()

    TOML.unlink()  # the ledger knows it too
    (only,) = cli("status", "--ledger", "runs.db", "--owner", "water", "--format", "json").json[
        "datasets"
    ]
    assert (only["dataset"], only["owner"]) == ("wells", "water")
    assert "did you mean 'water'" in cli("status", "--ledger", "runs.db", "--owner", "watr").err


@pytest.mark.parametrize(
    ("flags", "code", "checked"),
    [
        ("--dataset wells --dataset lots", 99, ["wells", "lots"]),
        ("--all --owner cadastre", 0, ["lots"]),
    ],
)
def test_some_datasets_are_checked_in_one_command(cli, hook, flags, code, checked):
    done = cli("check", *flags.split(), "--format", "json")
    assert (done.code, [each["dataset"] for each in done.json["datasets"]]) == (code, checked)


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("check --dataset lots --dataset wels", "did you mean 'wells'"),
        ("check lots.csv --dataset lots --dataset wells", "path is about one dataset"),
        ("check --table a --table b", "--table can be given only once"),
        ("verify --dataset lots --dataset wells", "--dataset can be given only once"),
    ],
)
def test_a_repeated_flag_never_drops_one_silently(cli, command, problem):
    refused = cli(*command.split())
    assert (refused.code, problem in refused.err) == (2, True)


def test_a_dataset_that_hangs_is_stopped_and_the_next_is_checked(cli, db, hook):
    db.execute("CREATE VIEW slow AS SELECT 'POINT(0 0)'::geometry AS geom FROM pg_sleep(60)")
    slow = f'[datasets.slow]\ntable = "slow"\ndsn = {json.dumps(db.dsn)}\nowner = "water"\n'
    TOML.write_text(f'{slow}time_limit = "1s"\n{TWO_TEAMS}')
    done = cli("check", "--dataset", "slow", "--dataset", "lots", "--format", "json")
    assert (done.code, [each["verdict"] for each in done.json["datasets"]]) == (3, [None, "pass"])
    assert hook.news() == ["slow (owner water): a batch could not be checked"]
    assert "time limit of 1 s" in cli("status").out
    db.settle()


def test_a_secret_is_neither_printed_nor_stored(cli, db, monkeypatch):
    secret = "c0rrect-h0rse"
    monkeypatch.setenv("SHARE", secret)
    Path(secret).mkdir()
    files.write_csv(Path(secret, "a.csv"), [BOWTIE, *parcels(3)])
    load(db, "earlier", lots())
    handler = partial(SimpleHTTPRequestHandler, directory=os.curdir)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        TOML.write_text(f"""
            [defaults]
            ledger = "runs.db"
            [datasets.gone]
            path = "http://127.0.0.1:{server.server_port}/${{SHARE}}/gone.csv"
            [datasets.a]
            path = "http://127.0.0.1:{server.server_port}/${{SHARE}}/a.csv"
            dsn = {json.dumps(db.dsn)}
            reference_table = "earlier"
            reference_where = "pin <> '${{SHARE}}'"
            report = "r.html"
            offenders = "o.gpkg"
            rules = [{{ name = "r", sql = "'${{SHARE}}' = ''" }}]
            """)
        commands = "check --all", "check --dataset a --format json", "show --dataset a", "status"
        said = [cli(*command.split()) for command in commands]
        server.shutdown()
    assert [each.code for each in said] == [3, 99, 0, 1]
    left = repr([said, Gate("runs.db", cli).dump(), *map(Path.read_bytes, Path().glob("[ro].*"))])
    assert "${SHARE}/a.csv" in left
    assert secret not in left


def test_init_repeats_nothing_that_a_dataset_inherits(cli):
    files.write_csv(Path("pumps.csv"), parcels(3))
    flags = "--ledger", "runs.db", "--owner", "water", "--expected-interval", "8d"
    assert cli("init", "pumps.csv", *flags).code == 0
    added = TOML.read_text().removeprefix(TWO_TEAMS)
    assert ['owner = "water"' in added, "ledger" in added, "8d" in added] == [True, False, False]
    assert check(dataset="pumps", record=False).verdict == "pass"


def test_expectations_add_up_from_the_defaults_to_the_run():
    TOML.write_text(
        '[defaults.expect]\nnot_null = ["a"]\nbetween = { a = [0, 1], b = [0, 1] }\n'
        '[datasets.d.expect]\nnot_null = ["b"]\nbetween = { b = [0, 9] }\n'
        "[datasets.e.expect]\nnot_null = []"
    )
    own, other = (each.expectations for each in read_datasets(TOML).values())
    assert (own.not_null, own.between) == (["a", "b"], {"a": [0, 1], "b": [0, 9]})
    assert other.not_null == []
    path = save(lots().assign(a=None, b=1), "d.parquet")
    assert "a has no value" in check(path, dataset="d", expect={"not_null": ["pin"]}).why


@pytest.mark.parametrize(
    ("setting", "secret"),
    [
        ('expect.allowed.zone = ["${DB_PASSWORD}"]', "pw\\Hunter22"),
        ('rules = [{ name = "r", sql = "zone = ${DB_PASSWORD}" }]', "pwHunter22"),
    ],
)
def test_a_secret_is_masked_also_where_it_is_escaped_or_in_lower_case(
    cli, monkeypatch, setting, secret
):
    monkeypatch.setenv("DB_PASSWORD", secret)
    TOML.write_text(f'[datasets.d]\npath = "d.parquet"\nledger = "runs.db"\n{setting}')
    save(lots(), "d.parquet")
    done = cli("check", "--dataset", "d", "--report", "page.html")
    written = b"".join(file.read_bytes() for file in (*Path().glob("runs.db*"), Path("page.html")))
    assert (done.code > 0, b"hunter22" in (written + f"{done}".encode()).lower()) == (True, False)


def test_a_misspelt_private_column_stops_the_run_before_anything_is_kept():
    options = {"ledger": "own.db", "dataset": "d"}
    TOML.unlink()
    with pytest.raises(ConfigError, match="'zoen', which is no column; did you mean 'zone'"):
        check(save(lots(), "d.parquet"), private_columns=["zoen"], **options)
    report = check("d.parquet", private_columns=["owner_phone"], **options)
    assert (report.first_load, report.verdict) == (True, "pass")
