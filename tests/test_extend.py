"""The manual's example of a check from another package, found through its entry point."""

import re
import sys
from pathlib import Path

import pyarrow.compute as pc
import pyogrio
import pytest

from spatial_health import ConfigError, check, checks
from spatial_health.extend import Check, Finding, Flag, Thresholds
from tests.support import files
from tests.support.exporter import Samples
from tests.support.geometries import SOUND, parcels
from tests.support.rasters import write_raster

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
MODULE, ENTRY_POINT = (
    re.search(rf"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("python", "ini")
)
HIGH = "SRID=25832;POINT Z (500000 5700000 12)"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def package(source=MODULE):
        (info := tmp_path / "site/heights-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: heights\nVersion: 1\n")
        listed = ENTRY_POINT.replace("project.entry-points.", "").replace('"', "")
        (info / "entry_points.txt").write_text(listed)
        (tmp_path / "site/heights.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / "site")
        checks.plugins.cache_clear()

    yield package
    sys.modules.pop("heights", None)
    checks.plugins.cache_clear()


def test_it_gives_a_verdict_offenders_and_metrics(install, judge):
    install()
    rows = [HIGH, *parcels(2), SOUND["empty_curve_member"]]
    report = judge(rows, offenders="bad.gpkg", textfile="gate.prom")
    heights = report.check("heights")
    assert (report.verdict, heights.counts) == ("skip", {"no Z coordinate": 3})
    assert [(row.id, row.location) for row in heights.offenders][:2] == [
        ("2", (500000, 5700000)),
        ("3", (500020, 5700000)),
    ]
    assert sorted(pyogrio.read_dataframe("bad.gpkg", layer="locations")["source_id"]) == [
        "2",
        "3",
        "4",
    ]
    assert Samples(Path("gate.prom").read_text())("gis_check_breached", check="heights") == [1]

    assert judge([HIGH]).verdict == "pass"
    assert judge(rows, thresholds={"max_flat_ratio": 0.75}).verdict == "pass"
    assert judge(rows, on_breach={"heights": "fail"}).verdict == "fail"


def test_the_ledger_keeps_its_runs_after_it_is_uninstalled(install, gate, tmp_path):
    install()
    assert gate.check([HIGH], load="snapshot").verdict == "pass"
    (tmp_path / "site/heights-1.dist-info/entry_points.txt").unlink()
    checks.plugins.cache_clear()
    assert gate.check([HIGH], load="snapshot").verdict == "pass"
    assert gate.listed("runs") == [("b2", "pass"), ("b1", "pass")]


def test_it_is_not_evaluated_on_data_that_it_cannot_measure(install):
    install()
    assert check(write_raster("a.tif")).check("heights").verdict is None


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raise ImportError('no shapely')", "does not load: no shapely"),
        ("CHECK = 1", "listed as a check, but is a int"),
        (MODULE.replace('"heights"', '"crs"'), "two installed checks are named 'crs'"),
        (MODULE.replace("max_flat_ratio", "min_features"), "thresholds are named 'min_features'"),
    ],
    ids=["raises", "not a check", "same name", "same threshold"],
)
def test_a_broken_one_stops_the_run(install, source, message):
    install(source)
    with pytest.raises(ConfigError, match=message):
        check(files.write_csv(Path("a.csv"), [HIGH]))


@pytest.mark.parametrize(
    "kind", ["table", "frame", ".gpkg", ".shp", ".geojson", ".parquet", ".csv"]
)
def test_a_measure_sees_the_attributes_and_a_null_is_flagged(request, monkeypatch, kind):
    flag = Flag(
        "odd",
        reason="not in zone a",
        sql="zone <> 'a'",
        mask=lambda rows: pc.not_equal(rows.attributes["zone"], "a"),
        reads_attributes=True,
    )

    def evaluate(evidence, _):
        return Finding.of_flag(flag, evidence, metric="odd_ratio", max_ratio=0, next_step="Look.")

    monkeypatch.setattr(checks, "plugins", lambda: (Check("zones", [flag], Thresholds, evaluate),))
    frame, options = (
        files.frame(parcels(3)).assign(zone=["a", "b", None]),
        {"offenders": "bad.gpkg", "srid": 25832},
    )
    if kind == "table":
        db = request.getfixturevalue("db")
        db.load("t", parcels(3))
        db.execute("ALTER TABLE t ADD zone text; UPDATE t SET zone = (ARRAY['a', 'b'])[id]")
        report = db.check(table="t", **options)
    else:
        write = {".parquet": frame.to_parquet, ".csv": frame.to_csv, "frame": str}.get(
            kind, frame.to_file
        )
        write(f"a{kind}")
        report = check(frame if kind == "frame" else f"a{kind}", **options)
    assert report.check("zones").counts == {"not in zone a": 2}
    assert (
        list(pyogrio.read_dataframe("bad.gpkg", layer="offenders")["reason"])
        == ["not in zone a"] * 2
    )
