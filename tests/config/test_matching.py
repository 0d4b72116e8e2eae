"""A run cannot miss its dataset, or its history, by spelling the source another way."""

import tomllib
from pathlib import Path

import pytest

from spatial_health import check
from tests.support import files
from tests.support.geometries import parcels

TOML = Path("spatial-health.toml")
STRICT = "thresholds.min_features = 100"


@pytest.mark.parametrize(
    ("configured", "given", "applies"),
    [
        ("public.parcels", "parcels", True),
        ("parcels", "public.Parcels", True),
        ('"parcels"', "parcels", True),
        ("other.parcels", "parcels", False),
    ],
)
def test_a_table_is_matched_by_what_its_name_resolves_to(db, configured, given, applies):
    db.execute("CREATE SCHEMA other")
    for table in ("parcels", "other.parcels"):
        db.load(table, parcels(3))
    TOML.write_text(f"[datasets.p]\ntable = '{configured}'\n{STRICT}")
    report = db.check(table=given)
    assert (report.verdict, report.dataset) == (("fail", "p") if applies else ("pass", None))


@pytest.mark.parametrize(
    ("configured", "given", "applies"),
    [
        ("in/*.gpkg", "in/a.gpkg", True),
        ("in", "in/a.gpkg", True),
        ("**/*.gpkg", "in/a.gpkg", True),
        ("in/*.gpkg", "in", True),
        ("in/*.gpkg", "in/a*", True),
        ("in/b_2026-03-01.gpkg", "in/b_2026-03-02.gpkg", True),
        ("in/*.shp", "in/a.gpkg", False),
        ("*.gpkg", "in/a.gpkg", False),
        ("in/a.gpkg", "in", False),
    ],
)
def test_files_are_matched_by_what_the_pattern_covers(configured, given, applies):
    for name in ("a", "b_2026-03-02"):
        files.write(Path(f"in/{name}.gpkg"), parcels(3))
    TOML.write_text(f'[datasets.p]\npath = "{configured}"\n{STRICT}')
    assert check(given).verdict == ("fail" if applies else "pass")


def test_every_report_says_which_config_applied(cli):
    files.write(Path("a.gpkg"), parcels(3))
    assert "with no dataset from a config file" in cli("check", "a.gpkg").out
    TOML.write_text('[datasets.p]\npath = "a.gpkg"')
    assert (
        "the settings of dataset p in spatial-health.toml"
        in cli("check", "a.gpkg", "--report", "r.html").out
    )
    assert "dataset p in spatial-health.toml" in Path("r.html").read_text()
    assert cli("check", "a.gpkg", "--format", "json").json["config"] == "spatial-health.toml"


def test_a_repeated_reference_is_all_of_them(cli):
    rows = parcels(20)
    paths = [
        files.write_csv(Path(f"{n}.csv"), part)
        for n, part in enumerate([rows, rows[:10], rows[10:]])
    ]
    found = cli(
        "check", paths[0], "--reference", paths[1], "--reference", paths[2], "--format", "json"
    ).json
    assert found["metrics"]["gis.etl.feature_count_ratio"] == 1


@pytest.mark.parametrize("name", ["parcels_{}.gpkg", "parcels/{}.gpkg", "{}/parcels.gpkg"])
def test_dated_files_are_one_dataset(name):
    def daily(date, rows):
        return check(files.write(Path(name.format(date)), rows), ledger="runs.db", load="snapshot")

    first, second = daily("2026-03-01", parcels(50)), daily("2026-03-02", parcels(20))
    assert (first.dataset, second.dataset, second.verdict) == ("parcels", "parcels", "skip")


def test_both_spellings_of_a_table_share_their_history(db):
    db.load("parcels", parcels(50), batch="1")
    db.load("parcels", parcels(20), batch="2")
    options = {"ledger": "runs.db", "load": "snapshot"}
    db.check(table="public.parcels", batch_id="1", **options)
    assert db.check(table="parcels", batch_id="2", **options).verdict == "skip"


def test_init_fits_the_next_delivery_too_and_keeps_a_duration_as_typed(cli):
    files.write(Path("parcels_2026-03-01.gpkg"), parcels(3))
    out = cli("init", "parcels_2026-03-01.gpkg", "--expected-interval", "8d").out
    stored = tomllib.loads(TOML.read_text())["datasets"]["parcels"]
    assert (stored["path"], stored["expected_interval"]) == ("parcels_*.gpkg", "8d")
    assert "check parcels_2026-03-01.gpkg --dataset parcels" in out
    assert check(files.write(Path("parcels_2026-03-02.gpkg"), parcels(3))).config == str(TOML)
