"""What earlier releases stored keeps opening. The files in `stored/` are never edited."""

import json
import tomllib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from spatial_health import check
from spatial_health.config import datasets as config
from spatial_health.ledger.migrations import format_5
from tests.support.geometries import BOWTIE, SLIGHT_BOWTIE, parcels
from tests.support.stored_data import lots

STORED = Path(__file__).with_name("stored")


def test_a_ledger_of_format_1(gate, db):
    gate.load_format(1)
    assert gate.listed("runs") == [("moved", "skip"), ("bowtie", "skip"), ("clean", "pass")]
    assert gate.listed("quarantine") == [("moved", "skip")]
    assert gate.cli("history", "--format", "json").json["runs"][0]["causes"][0]["kind"] == "shifted"
    db.load("t", [*parcels(19), BOWTIE], batch="bowtie")
    db.load("t", parcels(20, x=600_000), batch="new")
    options = {"table": "t", "ledger": gate.url, "dataset": "parcels", "load": "snapshot"}
    assert db.check(batch_id="new", **options).reference == "the baseline (batch clean)"
    assert db.check(batch_id="bowtie", **options).release.reason == "known fault"

    # Its quarantine holds under any options, and its baselines still hold what they did.
    db.load("t", parcels(20, x=600_000), batch="moved")
    assert db.check(batch_id="moved", **options | {"load": "incremental"}).verdict == "skip"
    assert gate.baseline("incremental")["bounds"] == [500_000, 5_700_000, 500_190, 5_700_030]
    assert gate.execute("SELECT max(version) FROM ledger_format") == [(5,)]


def test_a_ledger_of_format_2(gate):
    def judged(dataset, batch_id, count, x=500_000, first=1, zone="a", **options):
        places = (
            f"{x + n % 10 * 37 + first % 7} {5_700_000 + n // 10 * 41 + first % 11}"
            for n in range(count)
        )
        lines = (
            f"{first + n},{zone},SRID=25832;POINT({place})\n" for n, place in enumerate(places)
        )
        Path("batch.csv").write_text("id,zone,wkt\n" + "".join(lines))
        return check("batch.csv", ledger=gate.url, dataset=dataset, batch_id=batch_id, **options)

    gate.load_format(2)
    assert len(gate.listed("runs")) == 8
    assert sorted(gate.listed("quarantine")) == [("2026-03-03", "skip"), ("held", "skip")]
    assert gate.show("--dataset", "parcels", "--run", 2)["release"]["reason"] == "an annexation"

    # Its baselines have no row summaries, and still hold a gross change.
    snapshot = partial(judged, "parcels", "2026-03-04", load="snapshot")
    assert snapshot(20).check("volume").holds
    assert snapshot(60, 500_900).check("extent").holds
    assert "'zone' has a value in 0%" in snapshot(60, zone="").why
    feed = partial(judged, "events", "2026-03-04", first=4000, load="incremental")
    assert "where 50 are usual" in feed(500).why
    assert "'zone' has a value in 0%" in feed(50, zone="").why
    assert (feed(50).why, snapshot(60).why) == ("", "")
    assert judged("parcels", "2026-03-05", 59, load="snapshot").changes.removed == 1

    # Data that was held without a comparison goes on once it is mended.
    expect = {"allowed": {"zone": ["a"]}}
    assert "held earlier" in judged("rules", "again", 5, zone="z").why
    assert judged("rules", "again", 5, expect=expect).verdict == "pass"


def test_the_states_and_decisions_of_format_2(gate):
    rejection = '{"by":"ada","reason":"a test export","at":"2026-03-03T09:00:00Z"}'
    gate.load_format(
        2,
        f"UPDATE runs SET rejection = '{rejection}', rejected_run = id WHERE id = 8;\n"
        'UPDATE runs SET report = replace(report, \'"skip","message":"\','
        ' \'"skip","message":"held earlier, under other options: \') WHERE id = 8',
    )
    listed = gate.history()
    assert [run["state"] for run in listed["runs"]][::-1] == [
        *("passed", "released", "released", "quarantined"),
        *("passed", "passed", "passed", "rejected"),
    ]
    assert [(each["run_id"], each["by"]) for each in listed["decisions"]] == [
        (8, "ada"),
        (2, "gis"),
    ]

    def again():
        lines = (f"{1 + n},z,SRID=25832;POINT({500_001 + n * 37} 5700001)\n" for n in range(5))
        Path("batch.csv").write_text("id,zone,wkt\n" + "".join(lines))
        return check("batch.csv", ledger=gate.url, dataset="rules", batch_id="again")

    held = again()
    assert (held.rejection.by, "held earlier" in held.why) == ("ada", False)
    assert gate.release("held").code == 0
    # Its values are not known any more, so that release reaches no other batch.
    assert (again().verdict, again().rejection) == ("skip", None)
    assert gate.release("again").code == 0
    assert again().verdict == "pass"


def test_a_ledger_of_format_4(gate):
    def judged(dataset, batch_id, path, **options):
        return check(path, ledger=gate.url, dataset=dataset, batch_id=batch_id, **options)

    gate.load_format(4, f"UPDATE runs SET item = replace(item, '/data', '{Path.cwd()}')")
    assert len(gate.listed("runs")) == 11
    assert gate.listed("quarantine") == [("2026-03-04", "skip")]
    assert "90 rows" in gate.cli("show", "--dataset", "parcels").out

    snapshot = partial(judged, "parcels", id_column="lot")
    assert snapshot("2026-03-02", lots(90)).release.reason == "an annexation"
    assert snapshot("again", lots(90, price=100), ignore_columns=["price"]).rejection.by == "gis"
    assert "held earlier" in snapshot("moved", lots(90, east=900), on_breach={"extent": "warn"}).why
    latest = snapshot("2026-03-05", lots(89))
    assert (latest.why, latest.changes.removed, latest.changes.unchanged) == ("", 1, 89)

    feed = partial(judged, "events", "2026-03-04")
    assert "where 30 are usual" in feed(lots(300, first=4000)).why
    assert feed(lots(30, first=4000)).why == ""
    expect = {"allowed": {"zone": ["a", "b"]}}
    assert judged("rules", "second", lots(3, price=2), id_column="lot", expect=expect).why == ""
    Path("county").mkdir()
    lots(25, name="county/lots.csv")
    assert (
        "'sheds', which had 25" in judged("county", "2026-04-01", "county", layers={"lots": {}}).why
    )


def test_a_repair_backup_of_format_1(cli, db):
    db.execute((STORED / "repair_backups_1.sql").read_text())
    assert cli("repair", "--dsn", db.dsn, "--undo", "first", "--apply").code == 0
    assert db.value("SELECT ST_AsEWKT(geom) FROM t") == SLIGHT_BOWTIE


def test_a_config_of_the_first_release():
    (dataset,) = config.read_datasets(STORED / "config_1.toml").values()
    assert (
        dataset.model_fields_set
        == tomllib.loads((STORED / "config_1.toml").read_text())["datasets"]["parcels"].keys()
    )


def test_a_run_of_format_1_that_passed_by_a_release_says_what_was_waived():
    check = {"name": "validity", "waived": True, "measurements": [], "counts": {"empty": 2}}
    run = SimpleNamespace(report=json.dumps({"checks": [check]}), held_under="{}")
    migrated = {name: json.loads(text) for name, text in format_5._with_known_holds(run).items()}
    assert migrated["held_under"] == {"validity": {"options": "not recorded"}}
    assert migrated["report"]["checks"][0]["grounds"]["empty"] > 10**9
