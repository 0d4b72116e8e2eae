"""A finished run as OpenTelemetry spans and metrics, and sending them over OTLP."""

import os
from importlib import import_module
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from spatial_health.model.errors import first_line, redact
from spatial_health.model.report import CheckResult, Verdict
from spatial_health.outputs.observation import DEADLINE_SECONDS, Observation, exporter_name, setting

# A collector appends `_ratio` to the name of a gauge whose unit is 1.
_UNITS = {"ratio": "1", "meters": "m", "factor": "{time}"}
_DURATION_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 1800)


def export(signal: str, observation: Observation, *, hosted: bool) -> None:
    """Send `TRACES` or `METRICS` through a private provider. Raises if the export fails."""
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "spatial-health"}))
    data: Any
    if signal == "TRACES":
        spans = InMemorySpanExporter()
        tracing = TracerProvider(resource=resource, shutdown_on_exit=False)
        tracing.add_span_processor(SimpleSpanProcessor(spans))
        record_spans(tracing.get_tracer("spatial_health"), observation)
        data = spans.get_finished_spans()
        module = "trace_exporter"
        name = "OTLPSpanExporter"
    else:
        reader = InMemoryMetricReader()
        metering = MeterProvider([reader], resource=resource, shutdown_on_exit=False)
        _record_metrics(metering.get_meter("spatial_health"), observation)
        data = reader.get_metrics_data()
        module = "metric_exporter"
        name = "OTLPMetricExporter"
    if not data:  # not sampled
        return
    package = f"opentelemetry.exporter.otlp.proto.{_protocol(signal, hosted)}.{module}"
    exporter = getattr(import_module(package), name)(timeout=DEADLINE_SECONDS / 2)
    try:
        if exporter.export(data).name != "SUCCESS":
            raise ConnectionError("the collector could not be reached, or refused the data")
    finally:
        exporter.shutdown()


def _protocol(signal: str, hosted: bool) -> str:
    stated = setting(signal, "PROTOCOL") or (exporter_name(signal) or "").removeprefix("otlp")
    if stated:
        return "grpc" if "grpc" in stated else "http"
    # The specification's default is HTTP. Python's own, which Airflow follows, is gRPC.
    endpoint = setting(signal, "ENDPOINT")
    return "grpc" if ":4317" in endpoint or (hosted and ":4318" not in endpoint) else "http"


def record_spans(tracer: trace.Tracer, observation: Observation) -> None:
    """Create the spans after the run, from its recorded timings, so that tracing cannot affect it."""
    parent, report = None, observation.report
    if not trace.get_current_span().get_span_context().is_valid:
        header = {"traceparent": os.environ.get("TRACEPARENT", "")}
        parent = TraceContextTextMapPropagator().extract(header)
    shared = {
        "dataset": observation.dataset,
        "batch_id": observation.batch_id,
        "validation_engine": observation.engine,
        "feature_type": report and next(iter(report.profile.types), None),
        "feature_count": report and report.features,
    }
    root = tracer.start_span("spatial_integrity_check", parent, start_time=observation.whole.start)
    results = {check.name: check for check in report.checks} if report else {}
    for step in observation.steps:
        span = tracer.start_span(step.step, trace.set_span_in_context(root), start_time=step.start)
        _describe(span, **shared)
        if result := results.get(step.step):
            _describe_check(span, result)
        span.end(step.end)

    _describe(root, **shared, verdict=_verdict(observation))
    if report:
        _describe(root, source=report.source, reason=report.why or None)
        root.set_attributes(report.metrics)
    if report and report.verdict == Verdict.FAIL:
        root.set_status(StatusCode.ERROR, report.why)
    if error := observation.error:
        root.set_attribute("error.type", type(error).__name__)
        root.set_status(StatusCode.ERROR, redact(first_line(error)))
    root.end(observation.whole.end)


def _verdict(observation: Observation) -> str:
    return observation.report.verdict.value if observation.report else "error"


def _describe(span: trace.Span, **attributes: Any) -> None:
    span.set_attributes({f"spatial.{n}": own for n, own in attributes.items() if own is not None})


def _describe_check(span: trace.Span, result: CheckResult) -> None:
    verdict = result.verdict.value if result.verdict else "not_evaluated"
    _describe(span, check=result.name, verdict=verdict, reason=result.message)
    span.set_attributes({measured.metric: measured.value for measured in result.measurements})
    if worst := max(result.measurements, key=lambda measured: measured.breached, default=None):
        _describe(span, metric=worst.metric, value=worst.value, threshold=worst.nearest_limit)
    if result.verdict == Verdict.FAIL:
        span.set_status(StatusCode.ERROR, result.message)


def _record_metrics(meter: Any, observation: Observation) -> None:
    labels = {"dataset": observation.dataset}
    for name, value in observation.report.metrics.items() if observation.report else ():
        unit = _UNITS.get(name.rpartition("_")[2], "{feature}")
        meter.create_gauge(name, unit=unit).set(value, labels)
    meter.create_histogram(
        "gis.spatial.check_duration",
        unit="s",
        description="How long a run took",
        explicit_bucket_boundaries_advisory=_DURATION_BUCKETS,
    ).record(
        (observation.whole.end - observation.whole.start) / 1e9,
        labels | {"verdict": _verdict(observation)},
    )
