import subprocess
from pathlib import Path

import pytest

from spatial_health import CouldNotCheck, check
from tests.support import files
from tests.support.exporter import Samples, exporter
from tests.support.geometries import BOWTIE, parcels
from tests.support.servers import free_port

RATIO = "gis_spatial_geometry_invalid_ratio"
GOOD, BAD = parcels(10), [*parcels(9), BOWTIE]


@pytest.fixture
def scrape(gate, tmp_path):
    with exporter(tmp_path, "--ledger", gate.url) as running:
        yield running


def test_latest_values_thresholds_counters_and_quarantine(gate, scrape):
    gate.check(GOOD, "secret-batch-1", expected_interval="2d")
    for _ in range(2):
        gate.check(BAD, "secret-batch-2", thresholds={"max_invalid_ratio": 0.02})
    found = scrape()
    assert (found(RATIO, dataset="parcels"), found("gis_threshold", metric=RATIO)) == (
        [0.1],
        [0.02],
    )
    assert found("gis_gate_runs_total") == [1, 1, 0]
    assert found("gis_gate_quarantined_batches") == found("gis_ledger_up") == [1]
    assert found("gis_gate_expected_interval_seconds") == [172_800]
    assert found("gis_gate_last_run_timestamp_seconds")[0] > 1.7e9
    assert "secret" not in found.text
    assert subprocess.run(
        ["promtool", "check", "metrics"], input=found.text, text=True
    ).returncode in (0, 3)  # 3: style

    gate.release("secret-batch-2")
    assert scrape()("gis_gate_quarantined_batches") == [0]
    gate.check(BAD, "secret-batch-2")
    assert scrape()("gis_check_breached", check="validity") == [0]


def test_a_good_tile_never_hides_a_bad_one(gate, scrape):
    for name, rows in (("1.csv", BAD), ("2.csv", BAD), ("3.csv", parcels(900))):
        gate.check(rows, "survey", name)
    found = scrape()
    assert (found(RATIO), found("gis_etl_feature_count")) == ([0.1], [920])
    assert (
        found("gis_check_breached", check="validity")
        == found("gis_check_breach_streak", check="validity")
        == [1]
    )
    assert found("gis_gate_quarantined_batches") == [1]


def test_a_streak_counts_batches_and_a_breach_outlives_its_batch(gate, scrape):
    for rows in (BAD, GOOD, BAD, BAD, BAD):
        gate.check(rows)
    assert scrape()("gis_check_breach_streak", check="validity") == [3]
    gate.check(GOOD)
    found = scrape()
    assert (
        found("gis_check_breach_streak", check="validity")
        == found("gis_check_breached", check="validity")
        == [0]
    )
    assert len(found("gis_check_last_breach_timestamp_seconds", check="validity")) == 1


def test_a_baseline_that_is_still_growing_alerts_nobody(gate, scrape):
    for x in (500_000, 500_200):
        gate.check(parcels(3, x=x), load="incremental")
    assert scrape()("gis_check_breached", check="extent") == [0, 0]


def test_a_dataset_name_stays_text(gate, scrape):
    name = 'a"} 1\ngis_ledger_up 0 \\ <b>'
    gate.check(GOOD, dataset=name)
    assert (scrape()(RATIO, dataset=name), scrape()("gis_ledger_up")) == ([0], [1])


@pytest.mark.parametrize("url", ["missing.db", "postgresql://u:hunter2@127.0.0.1:{port}/x"])
def test_an_unreachable_ledger_shows_as_down(tmp_path, url):
    with exporter(tmp_path, "--ledger", url.format(port=free_port())) as scrape:
        assert [(sample.name, sample.value) for sample in scrape().all] == [("gis_ledger_up", 0)]
        listening = Path("/proc/net/tcp").read_text()
        assert f"0100007F:{scrape.port:04X} 00000000:0000" in listening  # on loopback alone
    assert "hunter2" not in (tmp_path / "exporter.log").read_text()
    assert not Path("missing.db").exists()


def test_a_configured_dataset_shows_before_it_has_run(tmp_path, db):
    Path("gate.toml").write_text('[datasets.roads]\nexpected_interval = "1h"')
    with exporter(tmp_path, "--ledger", db.dsn, "--config", "gate.toml") as scrape:
        found = scrape()
    assert (found("gis_gate_runs_total", dataset="roads"), found("gis_ledger_up")) == (
        [0, 0, 0],
        [1],
    )
    assert found("gis_gate_expected_interval_seconds") == [3600]


@pytest.mark.parametrize(("ledger", "counters"), [(None, []), ("runs.db", [0, 1, 0])])
def test_a_textfile_has_the_same_metrics(ledger, counters):
    path = files.write_csv(Path("parcels.csv"), BAD)
    check(path, textfile="gate.prom", ledger=ledger)
    found = Samples(Path("gate.prom").read_text())
    assert (found(RATIO, dataset="parcels"), found("gis_check_breached", check="validity")) == (
        [0.1],
        [1],
    )
    assert found("gis_gate_runs_total") == counters
    with pytest.raises(CouldNotCheck, match="cannot write the textfile"):
        check(path, textfile="no/such/folder.prom")
