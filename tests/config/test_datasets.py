import tomllib
from pathlib import Path

import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import BOWTIE, parcels

TOML = Path("spatial-health.toml")


@pytest.fixture(autouse=True)
def _data(tmp_path):
    files.write(tmp_path / "data/a.gpkg", [*parcels(9), BOWTIE])


@pytest.mark.parametrize(
    ("settings", "verdict", "check_verdict"),
    [
        ("", "skip", "skip"),
        ("thresholds.max_invalid_ratio = 0.1", "pass", "pass"),
        ('on_breach.validity = "warn"', "pass", "warn"),
        ('on_breach.validity = "fail"', "fail", "fail"),
    ],
)
def test_a_dataset_sets_thresholds_and_verdicts(settings, verdict, check_verdict):
    TOML.write_text(f'[datasets.parcels]\npath = "data/a.gpkg"\n{settings}')
    for report in (check(dataset="parcels"), check(), check("./data/a.gpkg"), check(config=TOML)):
        assert (report.verdict, report.check("validity").verdict) == (verdict, check_verdict)
        assert report.dataset == "parcels"


def test_paths_are_taken_from_the_folder_of_the_file_which_may_have_a_bom_and_crlf():
    Path("data/gate.toml").write_bytes(
        '\ufeff[datasets."Flurstücke"]\r\npath = "*.gpkg"\r\n'.encode()
    )
    assert check(config="data/gate.toml", dataset="Flurstücke").features == 10


def test_the_options_of_a_run_win_and_thresholds_add_up():
    TOML.write_text('[datasets.p]\ntable = "t"\nsrid = 4326\nthresholds.max_invalid_ratio = 0.1')
    report = check("data/a.gpkg", dataset="p", srid=25832, thresholds={"min_features": 11})
    assert [result.verdict for result in report.checks[:5]] == ["pass", "pass", None, "fail", None]


def test_another_file_does_not_take_a_dataset_that_was_not_asked_for():
    TOML.write_text('[datasets.p]\npath = "other.gpkg"\nthresholds.max_invalid_ratio = 1')
    assert check("data/a.gpkg").verdict == "skip"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[datasets.p]\nrefrence = "x"',
            "dataset 'p': unknown option 'refrence'; did you mean 'reference'",
        ),
        ('[datasets.p]\nbatch-column = "x"', "did you mean 'batch_column'"),
        ("[datasets.p]\nSRID = 4326", "did you mean 'srid'"),
        ("[datasets.p]\nmax_invalid_ratio = 1", "belongs under thresholds"),
        ("[datasets.p.thresholds]\nmax_invalid_ration = 1", "did you mean 'max_invalid_ratio'"),
        (
            "[datasets.p.thresholds]\nmax_invalid_ratio = 5",
            "max_invalid_ratio: .* less than or equal to 1",
        ),
        ("[datasets.p.thresholds]\nmax_drift_meters = nan", "max_drift_meters: .* finite"),
        ("[datasets.p.thresholds]\nmax_invalid_ratio = true", "max_invalid_ratio"),
        ('[datasets.p.on_breach]\nvalidty = "warn"', "did you mean 'validity'"),
        ('[datasets.p.on_breach]\ncrs = "pass"', "on_breach.crs: .*'skip', 'fail' or 'warn'"),
        ('[datasets.p]\nload = "full"', "'snapshot', 'incremental' or 'changes'"),
        ("[dataset.p]", "did you mean 'datasets'"),
        ("srid = 4326", r"belongs under a \[datasets.NAME\]"),
        ("[datasets]\nsrid = 4326", r"its own \[datasets.NAME\]"),
        ("[datasets.p]\nsrid = 0,5", "not valid TOML.*line 2"),
        ("[datasets.pp]", "no dataset 'p'; did you mean 'pp'"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message):
    TOML.write_text(text)
    with pytest.raises(ConfigError, match=message):
        check("data/a.gpkg", dataset="p")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to check"),
        ({"table": "t", "batch_id": " "}, "batch_id is empty"),
        ({"path": "a", "reference": ""}, "reference is empty"),
        ({"path": "a", "table": "t"}, "cannot both"),
        ({"table": "t", "reference_where": "true"}, "needs reference_table"),
        ({"path": "a", "sird": None}, "did you mean 'srid'"),
        ({"path": "a", "config": "none.toml"}, "cannot read none.toml"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises(ConfigError, match=message):
        check(**options)


def test_init_writes_a_config_that_works_and_keeps_what_is_there(cli):
    assert cli("init", "data/a.gpkg").code == 0
    assert cli("check", "--dataset", "a").code == 99
    first = TOML.read_text()
    assert tomllib.loads(first)["datasets"]["a"]["srid"] == 25832

    assert cli("init", "data/a.gpkg").code == 2
    assert cli("init", "data", "--dataset", 'all "of" it').code == 0
    assert TOML.read_text().startswith(first)
    assert cli("check", "--dataset", 'all "of" it').code == 99

    TOML.write_text(first + "[datasets.a.thresholds]\nmax_invalid_ratio = 0.1")
    assert cli("check", "--dataset", "a").code == 0


def test_init_inspects_a_table_and_stores_no_password(cli, db):
    db.load('"Raw Parcels"', parcels(3))
    assert cli("init", "--dsn", f"password=hunter2 {db.dsn}", "--table", "Raw Parcels").code == 0
    assert "hunter2" not in TOML.read_text()
    stored = tomllib.loads(TOML.read_text())["datasets"]["raw_parcels"]
    assert (stored["table"], stored.get("geometry_column"), stored["srid"]) == (
        '"Raw Parcels"',
        None,
        25832,
    )
    assert (
        cli("check", "--dsn", db.dsn, "--batch-id", "b1", "--format", "json").json["dataset"]
        == "raw_parcels"
    )
