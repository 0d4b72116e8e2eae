"""Each section of the tutorial, run as it is printed."""

import re
import tomllib
from pathlib import Path

from tests.support.archive import USUAL, monthly
from tests.support.cadastre import ADDRESSES, PARCELS, load
from tests.support.receivers import Webhook
from tests.support.shell import bash

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/tutorial.md").read_text()


def blocks(language, section=""):
    text = PAGE.split(f"## {section}")[1].split("\n## ")[0] if section else PAGE
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.S))


def run(script, **variables):
    lines = [line for line in script.splitlines() if not line.startswith("source")]
    return bash("".join(f'{line}\necho "exit $?"\n' for line in lines), **variables)


def test_files_a_delivery_and_then_staging(db, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = run(blocks("sh") + "pwd")
    assert done.stderr == ""
    assert re.findall(r"^(PASS|SKIP|exit [1-9].*)", done.stdout, re.M) == [
        *("PASS", "SKIP", "exit 99", "SKIP"),  # the districts
        *("PASS", "SKIP", "exit 99", "PASS"),  # the county
    ]
    assert "1 new gap of 1.57 km²" in done.stdout
    assert "srid = " in (tmp_path / "trial/spatial-health.toml").read_text()
    assert (tmp_path / "trial/report.html").exists()
    exceptions = done.stdout.split("Known exceptions")[-1]
    assert re.findall(r"links +(5 Row 2|D5008) ", exceptions) == ["5 Row 2", "D5008"]

    monkeypatch.chdir(done.stdout.splitlines()[-2])
    Path("publish.py").write_text(blocks("python", "From staging"))
    zone = """psql -Atc "SELECT 'D42 is ' || zone FROM published WHERE code = 'D42'\""""
    script = blocks("bash", "From staging").replace("publish.py\n", f"publish.py\n{zone}\n")
    done = run(script, **db.libpq_variables)
    assert re.findall(r"^(PASS|SKIP|exit [1-9].*|D42 is \w+)", done.stdout, re.M) == [
        *("PASS", "D42 is rural"),
        *("exit 1", "D42 is rural", "PASS", "D42 is urban"),
        *("exit 1", "D42 is urban", "PASS", "D42 is rural"),
    ]
    unchecked, rejected = done.stderr.splitlines()
    assert ("has judged this data" in unchecked, "D42 is rural" in rejected) == (True, True)
    assert "The baseline is now batch 2026-03-01" in done.stdout
    assert db.value("SELECT count(*) FROM published") == 60


def test_forty_tables_and_two_teams(db, webhook):
    """With three tables for its forty."""
    db.execute("CREATE SCHEMA gis; CREATE SCHEMA water")
    load(db, "gis.parcels", PARCELS)
    load(db, "gis.addresses", ADDRESSES)
    load(db, "water.wells", USUAL[["pin", "geometry"]][:450])
    monthly("archive/wells_{}.gpkg", *[USUAL[["pin", "geometry"]]] * 2)
    monthly("archive/parcels_{}.gpkg", PARCELS, PARCELS)
    monthly("archive/addresses_{}.gpkg", ADDRESSES)
    (config := Path("spatial-health.toml")).write_text(blocks("toml", "Forty"))
    with Webhook() as water:
        secrets = {
            "GIS_DSN": db.dsn,
            "CADASTRE_WEBHOOK": f"json://{webhook.address}/cadastre",
            "WATER_WEBHOOK": f"json://{water.address}/water",
        }
        done = run(blocks("bash", "Forty"), **secrets)
    codes = re.findall(r"^exit (\d+)", done.stdout, re.M)
    assert (codes, done.stderr) == (["0", "0", "0", "99", "1"], "")
    assert water.news() == [
        "water_wells (owner water): a batch is quarantined",
        "1 of 1 dataset needs attention",
    ]
    assert "450 features, 50% of the reference's 900" in water.last
    assert (len(webhook.news()), "wells" in webhook.last) == (1, False)

    datasets = tomllib.loads(config.read_text())["datasets"]
    assert [own.get("owner") for own in datasets.values()] == [None, None, "water"]
    shared = {"dsn", "ledger", "expected_interval", "notify"}
    assert not any(shared & own.keys() for own in datasets.values())
    written = done.stdout + config.read_text() + Path("status.html").read_text()
    assert not any(secret in written for secret in secrets.values())
    assert Path("backtest.html").exists()
