"""Sends the telemetry that the standard OTEL_* variables ask for, within a deadline."""

import logging
import os
import sys
import threading
import time
from typing import Any

from spatial_health.model.errors import first_line
from spatial_health.outputs.observation import DEADLINE_SECONDS, Observation, exporter_name

_log = logging.getLogger("spatial_health")


def _host_tracer() -> Any:
    """The host program's tracer, if it has set up tracing as Airflow does."""
    if "opentelemetry.sdk.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    return (
        provider.get_tracer("spatial_health") if hasattr(provider, "add_span_processor") else None
    )


def send(observation: Observation) -> None:
    """Never raises, and never sets a global provider."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return
    host = _host_tracer()
    signals = [
        s for s in ("TRACES", "METRICS") if exporter_name(s) and not (host and s == "TRACES")
    ]
    if not (host or signals):
        return
    failures = dict.fromkeys(signals, "the collector did not answer in time")
    try:
        from spatial_health.outputs import otlp

        if host:
            otlp.record_spans(host, observation)

        def export(signal: str) -> None:
            try:
                otlp.export(signal, observation, hosted=host is not None)
                del failures[signal]
            except Exception as error:
                failures[signal] = first_line(error)

        # The exporters' own timeouts do not cover DNS lookups or every retry.
        threads = [
            threading.Thread(target=export, args=[signal], daemon=True) for signal in signals
        ]
        deadline = time.monotonic() + DEADLINE_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
    except Exception as error:
        failures = {"TRACES": first_line(error)}
    if causes := list(failures.values()):
        _log.warning("spatial-health: telemetry was not sent: %s", causes[0])
