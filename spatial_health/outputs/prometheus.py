"""The status of datasets as Prometheus metrics, for the exporter and for a textfile."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, write_to_textfile
from prometheus_client.registry import Collector

from spatial_health.model.errors import CouldNotCheck, SpatialHealthError
from spatial_health.model.report import Measurement
from spatial_health.model.status import Breach, DatasetStatus

_HELP = {
    "gis_threshold": "The limit that applied to the latest batch.",
    "gis_check_breached": "Whether an item of the latest batch is past this limit.",
    "gis_check_breach_streak": "How many of the latest batches in a row breached this check.",
    "gis_check_last_breach_timestamp_seconds": "When a batch was last past this limit.",
    "gis_gate_runs_total": "Runs by verdict. Retries are not counted.",
    "gis_gate_quarantined_batches": "Quarantined batches that nobody has released or rejected.",
    "gis_gate_last_run_timestamp_seconds": "When the gate last reached a verdict.",
    "gis_gate_expected_interval_seconds": "The longest normal gap between runs.",
    "gis_ledger_up": "Whether the ledger could be read.",
}
_Sample = tuple[str, dict[str, str], float | None]

_log = logging.getLogger("spatial_health")


def _combined(measurements: Sequence[Measurement]) -> Measurement:
    """Aggregate a metric over a batch's items: the sum if it is additive, or else the worst."""
    worst = max(measurements, key=lambda measured: measured.excess)
    total = sum(measured.value for measured in measurements)
    return worst.model_copy(update={"value": total}) if worst.additive else worst


def _labels(check: str, metric: str) -> dict[str, str]:
    return {"check": check, "metric": metric.replace(".", "_")}


def _samples(status: DatasetStatus) -> Iterator[_Sample]:
    measured: dict[Breach, list[Measurement]] = {}
    results = [check for report in status.latest for check in report.checks]
    for check in results:
        for measurement in check.measurements:
            measured.setdefault((check.name, measurement.metric), []).append(measurement)
    for (_, metric), measurements in measured.items():
        combined = _combined(measurements)
        metric = metric.replace(".", "_")
        yield metric, {}, combined.value
        yield "gis_threshold", {"metric": metric, "bound": "min"}, combined.minimum
        yield "gis_threshold", {"metric": metric, "bound": "max"}, combined.maximum

    breached = {(check.name, metric) for check in results for metric in check.breaches}
    for breach in sorted(measured.keys() | breached):
        yield "gis_check_breached", _labels(*breach), breach in breached
    for breach, at in status.last_breach_at.items():
        yield "gis_check_last_breach_timestamp_seconds", _labels(*breach), at
    for name, streak in status.streaks.items():
        yield "gis_check_breach_streak", {"check": name}, streak
    for verdict in ("pass", "skip", "fail") if status.runs is not None else ():
        yield "gis_gate_runs_total", {"verdict": verdict}, (status.runs or {}).get(verdict, 0)
    yield "gis_gate_quarantined_batches", {}, status.quarantined
    yield "gis_gate_last_run_timestamp_seconds", {}, status.last_run_at
    yield "gis_gate_expected_interval_seconds", {}, status.expected_interval


def _families(samples: Iterable[_Sample]) -> list[Metric]:
    families: dict[str, Metric] = {}
    for name, labels, value in samples:
        if value is None:
            continue
        if name not in families:
            kind = "counter" if name.endswith("_total") else "gauge"
            text = _HELP.get(name, "Of the latest batch.")
            families[name] = Metric(name.removesuffix("_total"), text, kind)
        families[name].add_sample(name, labels, float(value))
    return list(families.values())


@dataclass(frozen=True)
class _StatusCollector(Collector):
    read: Callable[[], Sequence[DatasetStatus]]
    reports_health: bool

    def collect(self) -> list[Metric]:
        samples: list[_Sample] = []
        try:
            for status in self.read():
                own = {"dataset": status.name} | ({"owner": status.owner} if status.owner else {})
                samples += [(n, own | labels, v) for n, labels, v in _samples(status)]
        except SpatialHealthError as error:
            _log.error("spatial-health: %s", error)
            return _families([("gis_ledger_up", {}, 0)])
        return _families([*samples, ("gis_ledger_up", {}, 1 if self.reports_health else None)])


def registry(
    read: Callable[[], Sequence[DatasetStatus]], *, reports_health: bool = True
) -> CollectorRegistry:
    """A registry that calls `read` on every scrape."""
    collectors = CollectorRegistry()
    collectors.register(_StatusCollector(read, reports_health))
    return collectors


def write_textfile(path: Path, statuses: Sequence[DatasetStatus]) -> None:
    """Write atomically, so that node-exporter never reads a partial file."""
    try:
        # Omit `gis_ledger_up`: it has no dataset label, and textfiles must not repeat a series.
        write_to_textfile(str(path), registry(lambda: statuses, reports_health=False))
    except OSError as error:
        raise CouldNotCheck(f"cannot write the textfile {path}: {error.strerror}") from None
