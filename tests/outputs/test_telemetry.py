import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from spatial_health import check, checks
from spatial_health.outputs import telemetry
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points
from tests.support.otlp import attributes, otlp_receiver
from tests.support.servers import free_port, wait_for

ERROR = 2
CHECKS = set(checks.BUILT_IN)


@pytest.fixture
def receiver():
    with otlp_receiver() as running:
        yield running


def run(variables, *arguments):
    command = [sys.executable, "-m", "spatial_health", "check", *arguments]
    return subprocess.run(command, env=os.environ | variables, text=True, capture_output=True)


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_run_is_a_trace_and_a_set_of_metrics(receiver, db, protocol):
    db.load("t", [*parcels(9), BOWTIE])
    db.execute("CREATE VIEW slow AS SELECT t.* FROM t, pg_sleep(0.3)")
    arguments = [
        "--table",
        "slow",
        "--batch-id",
        "b1",
        "--reference-table",
        "t",
        "--dataset",
        "parcels",
    ]
    done = run(receiver.variables(protocol), "--dsn", f"password=hunter2 {db.dsn}", *arguments)
    assert (done.returncode, done.stderr) == (99, "")

    spans = {span.name: span for span in receiver.spans}
    root = spans.pop("spatial_integrity_check")
    assert spans.keys() == {
        "catalogs",
        "scan reference",
        "compare",
        "scan",
        "conditions",
        "between rows",
        "pair rows",
        *CHECKS,
    }
    assert (
        attributes(root).items()
        >= {
            "spatial.dataset": "parcels",
            "spatial.batch_id": "b1",
            "spatial.feature_type": "Polygon",
            "spatial.validation_engine": "postgis",
            "spatial.feature_count": 10,
            "spatial.verdict": "skip",
        }.items()
    )
    validity = attributes(spans["validity"])
    assert [validity[f"spatial.{key}"] for key in ("value", "threshold", "verdict")] == [
        0.1,
        0.005,
        "skip",
    ]
    for span in spans.values():
        assert span.parent_span_id == root.span_id
        assert (
            root.start_time_unix_nano
            <= span.start_time_unix_nano
            <= span.end_time_unix_nano
            <= root.end_time_unix_nano
        )
    assert spans["scan"].end_time_unix_nano - spans["scan"].start_time_unix_nano >= 0.3e9
    assert ERROR not in {span.status.code for span in receiver.spans}

    metrics = {metric.name: metric for metric in receiver.metrics}
    assert {name: metric.unit for name, metric in metrics.items()}.items() >= {
        "gis.spatial.geometry_invalid_ratio": "1",
        "gis.spatial.crs_mismatch_count": "{feature}",
        "gis.spatial.extent_drift_meters": "m",
        "gis.spatial.extent_area_ratio": "1",
        "gis.etl.feature_count": "{feature}",
        "gis.etl.feature_count_ratio": "1",
        "gis.spatial.check_duration": "s",
    }.items()
    (point,) = metrics["gis.spatial.geometry_invalid_ratio"].gauge.data_points
    assert (point.as_double, attributes(point)) == (0.1, {"dataset": "parcels"})
    assert (receiver.services, b"hunter2" in receiver.raw) == ({"spatial-health"}, False)


def test_a_fail_and_an_error_set_the_error_status(receiver):
    files.write_csv(Path("a.csv"), parcels(2) + points((4, 45)))
    variables = receiver.variables("http/protobuf")
    run(variables, "a.csv")
    run(variables, "--table", "t", "--dsn", f"postgresql://u:hunter2@127.0.0.1:{free_port()}/x")
    errors = [
        (span.name, attributes(span)["spatial.verdict"])
        for span in receiver.spans
        if span.status.code == ERROR
    ]
    assert errors == [
        ("crs", "fail"),
        ("spatial_integrity_check", "fail"),
        ("spatial_integrity_check", "error"),
    ]
    assert b"hunter2" not in receiver.raw


def test_the_standard_variables_apply(receiver):
    files.write_csv(Path("a.csv"), parcels(2))
    variables = receiver.variables("http/protobuf")
    run(variables | {"OTEL_SDK_DISABLED": "true"}, "a.csv")
    assert receiver.raw == b""
    parent = f"00-{'ab' * 16}-{'cd' * 8}-01"
    run(
        variables
        | {"OTEL_METRICS_EXPORTER": "none", "OTEL_SERVICE_NAME": "etl", "TRACEPARENT": parent},
        "a.csv",
    )
    assert (receiver.metrics, receiver.services) == ([], {"etl"})
    assert {span.trace_id.hex() for span in receiver.spans} == {"ab" * 16}


def test_with_no_variable_set_opentelemetry_is_not_even_loaded():
    files.write_csv(Path("a.csv"), parcels(2))
    script = "import sys, spatial_health; spatial_health.check('a.csv'); print('opentelemetry' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_no_global_provider_is_set(receiver, monkeypatch):
    from opentelemetry import metrics, trace

    for name, value in receiver.variables("grpc").items():
        monkeypatch.setenv(name, value)
    before = trace.get_tracer_provider(), metrics.get_meter_provider()
    check(files.write_csv(Path("a.csv"), parcels(2)))
    assert receiver.spans
    assert (trace.get_tracer_provider(), metrics.get_meter_provider()) == before


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
@pytest.mark.parametrize("listens", [True, False], ids=["never answers", "refuses"])
def test_a_dead_collector_changes_no_verdict_and_does_not_hang(protocol, listens):
    files.write_csv(Path("a.csv"), [BOWTIE])
    with socket.socket() as collector:
        collector.bind(("127.0.0.1", 0))
        if listens:
            collector.listen()
        endpoint = f"http://127.0.0.1:{collector.getsockname()[1]}"
        start = time.monotonic()
        done = run(
            {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol},
            "a.csv",
        )
    # Loose, to suit a busy machine. The exporters' defaults would take 10 s or more.
    assert time.monotonic() - start < 4 * telemetry.DEADLINE_SECONDS
    assert (done.returncode, done.stderr.count("\n"), "telemetry was not sent" in done.stderr) == (
        99,
        1,
        True,
    )


@pytest.mark.slow
def test_inside_airflow_the_spans_nest_under_the_task(airflow, tmp_path):
    collector = airflow.collector
    run = airflow.trigger(
        "chain", path=files.write_csv(tmp_path / "a.csv", [BOWTIE]), marks=tmp_path
    ).wait()

    def ancestors():
        spans = {span.span_id: span for span in collector.spans}
        roots = [
            s
            for s in spans.values()
            if s.name == "spatial_integrity_check"
            and attributes(s).get("spatial.batch_id") == run.run_id
        ]
        names, span = [], next(iter(roots), None)
        while span and (span := spans.get(span.parent_span_id)):
            names.append(span.name)
        return [name for name in names if "spatial_health_gate.check" in name]

    assert wait_for(ancestors, what="the task's span")
    points = [
        point
        for metric in collector.metrics
        if metric.name == "gis.spatial.geometry_invalid_ratio"
        for point in metric.gauge.data_points
    ]
    assert (1.0, {"dataset": "chain"}) in [(point.as_double, attributes(point)) for point in points]
