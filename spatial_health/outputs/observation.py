"""The input to telemetry, and the OTEL_* variables that configure its export."""

import os
from dataclasses import dataclass

from spatial_health.model.report import Report
from spatial_health.model.timing import Timing

# Including start-up and exit, an unresponsive collector delays a run by less than 3 s.
DEADLINE_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A finished run: its report, or the error that ended it."""

    dataset: str
    batch_id: str | None
    engine: str | None
    whole: Timing
    steps: list[Timing]
    report: Report | None = None
    error: BaseException | None = None


def setting(signal: str, name: str) -> str:
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return (os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or general).strip()


def exporter_name(signal: str) -> str | None:
    """The OTLP exporter that is configured for `TRACES` or `METRICS`, if one is."""
    implied = "otlp" if setting(signal, "ENDPOINT") else ""
    names = (os.environ.get(f"OTEL_{signal}_EXPORTER") or implied).lower().split(",")
    return next((name.strip() for name in names if name.strip().startswith("otlp")), None)
