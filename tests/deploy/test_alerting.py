"""The rules, the routes, the dashboard and the compose file, with real Prometheus and Alertmanager."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.exporter import exporter, get
from tests.support.geometries import parcels, points
from tests.support.servers import free_port, running, wait_for

ROOT = Path(__file__).parents[2]
RULES, ROUTES = ROOT / "alert_rules/spatial_health.rules.yml", ROOT / "alert_rules/alertmanager.yml"
RULE_TESTS = ROOT / "alert_rules/spatial_health.test.yml"
ALERTS = [
    rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())


def test_the_rules_pass_their_unit_tests():
    done = subprocess.run(["promtool", "test", "rules", RULE_TESTS], text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_each_alert_has_both_cases_a_runbook_and_a_route(rule):
    cases = [
        case
        for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]
        for case in test["alert_rule_test"]
    ]
    expected = [case["exp_alerts"] for case in cases if case["alertname"] == rule["alert"]]
    assert [] in expected
    assert any(
        alert["exp_labels"].items() >= rule["labels"].items()
        for alerts in expected
        for alert in alerts
    )

    page, anchor = rule["annotations"]["runbook_url"].split("#")
    sections = {part.split()[0].lower(): part for part in (ROOT / page).read_text().split("\n## ")}
    assert "```sh" in sections[anchor]

    labels = [f"{name}={value}" for name, value in rule["labels"].items()]
    command = ["amtool", "config", "routes", "test", f"--config.file={ROUTES}", *labels]
    assert subprocess.check_output(command, text=True).strip() == rule["labels"]["team"]


def test_no_rule_drops_the_owner():
    assert {*re.findall(r"by \(dataset(.{7})", RULES.read_text())} == {", owner"}


def test_the_compose_file_fits_the_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    assert subprocess.run([*command, ROOT / "docker-compose.yaml"]).returncode == 0


@pytest.mark.parametrize("name", COMPOSE["services"])
def test_each_service_is_pinned_checked_and_on_loopback(name):
    service = COMPOSE["services"][name]
    image = service.get("image") or (ROOT / service["build"]["dockerfile"]).read_text().split()[1]
    assert re.search(r":.*\d+\.\d+", image)
    assert service["healthcheck"]["test"]
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    mounted = [volume.split(":")[0] for volume in service.get("volumes", [])]
    assert all((ROOT / source).exists() for source in mounted if source.startswith("."))


def mounted(service, folder, addresses):
    """The config file that compose mounts, with its neighbours' addresses put on loopback."""
    source = ROOT / COMPOSE["services"][service]["volumes"][0].split(":")[0]
    text = source.read_text()
    for address, port in addresses.items():
        text = text.replace(address, f"127.0.0.1:{port}")
    (folder / source.name).write_text(text)
    return folder / source.name


@pytest.mark.slow
def test_a_mixed_srid_batch_reaches_its_owner_and_its_team_and_a_clean_one_resolves_it(
    db, tmp_path
):
    db.load("master", parcels(4))
    db.load("raw_ingestion_layer", parcels(3) + points((4, 45)), batch="mixed")
    db.load("raw_ingestion_layer", parcels(4), batch="clean")
    db.execute("SET enable_seqscan = off; SELECT FROM master WHERE geom && 'POINT(0 0)'")
    webhook, alertmanager, prometheus = free_port(), free_port(), free_port()

    def judge(batch_id):
        limits = {"min_index_rows": 0, "min_index_scans": 0, "min_index_utilization": 0}
        db.execute("SELECT FROM master WHERE geom && 'POINT(0 0)'")
        db.execute("SELECT pg_stat_force_next_flush()")
        return db.check(
            batch_id=batch_id,
            reference_table="master",
            ledger=db.dsn,
            thresholds=limits,
            owner="water",
        ).verdict

    def notified(status):
        lines = map(json.loads, (tmp_path / "webhook.log").read_text().splitlines())
        found = [
            (line["receiver"], line["severity"], line["dataset"], line["owner"])
            for line in lines
            if (line["alertname"], line["status"]) == ("SpatialCrsMismatch", status)
        ]
        return sorted(found) if len(found) > 1 else None

    with ExitStack() as stack:
        scrape = stack.enter_context(exporter(tmp_path, "--ledger", db.dsn))
        addresses = {
            "exporter:9466": scrape.port,
            "alertmanager:9093": alertmanager,
            "alert-log:9099": webhook,
        }
        (tmp_path / "alert_rules").symlink_to(ROOT / "alert_rules")
        commands = {
            "webhook": [sys.executable, ROOT / "deploy/alert_log.py", "127.0.0.1", webhook],
            "alertmanager": [
                "prometheus-alertmanager",
                f"--config.file={mounted('alertmanager', tmp_path, addresses)}",
                f"--web.listen-address=127.0.0.1:{alertmanager}",
                "--cluster.listen-address=",
                f"--storage.path={tmp_path}/alerts",
            ],
            "prometheus": [
                "prometheus",
                f"--config.file={mounted('prometheus', tmp_path, addresses)}",
                f"--web.listen-address=127.0.0.1:{prometheus}",
                f"--storage.tsdb.path={tmp_path}/series",
            ],
        }
        for name, command in commands.items():
            stack.enter_context(running(command, tmp_path / f"{name}.log"))

        assert judge("mixed") == "fail"
        both = [
            (to, "critical", "raw_ingestion_layer", "water") for to in ("gis-platform", "water")
        ]
        assert wait_for(lambda: notified("firing"), 120, "the alert", pause=0.5) == both
        assert judge("clean") == "pass"
        assert (
            wait_for(lambda: notified("resolved"), 180, "the alert to resolve", pause=0.5) == both
        )

        dashboard = json.loads((ROOT / "deploy/grafana/dashboards/spatial-health.json").read_text())
        for target in [target for panel in dashboard["panels"] for target in panel["targets"]]:
            answer = get(
                f"http://127.0.0.1:{prometheus}/api/v1/query",
                query=target["expr"]
                .replace("$dataset", ".*")
                .replace("$metric", "gis_spatial_crs_mismatch_count"),
            )
            assert answer.json()["data"]["result"], target["expr"]
