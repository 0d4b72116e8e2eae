"""A dataset's recent runs as small charts, one for each metric."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spatial_health.ledger.runs import Run
from spatial_health.model.report import Measurement

_ALWAYS_SHOWN = "gis.etl.feature_count"


@dataclass(frozen=True)
class Chart:
    """On a plot of 300 by 104. A run has the same x in every chart."""

    caption: str
    points: list[tuple[float, float, Run, str]]
    limits: list[tuple[float, str]]
    ticks: list[tuple[float, int]]
    notable: bool


def metric_name(metric: str) -> str:
    return metric.rpartition(".")[2].removesuffix("_meters").replace("_", " ")


def metric_value(metric: str, value: float) -> str:
    if metric.endswith("_ratio"):
        return f"{value * 100:,.0f}%" if value >= 10 else f"{value * 100:.4g}%"
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} m" if metric.endswith("_meters") else number


def charts(runs: Sequence[Run]) -> Iterator[Chart]:
    """`runs` are oldest first."""
    series: dict[str, dict[int, Measurement]] = {}
    for position, run in enumerate(runs):
        for measured in (m for check in run.report.checks for m in check.measurements):
            series.setdefault(measured.metric, {})[position] = measured
    if len(runs) > 1:
        yield from (_chart(metric, measured, runs) for metric, measured in series.items())


def _chart(metric: str, measured: dict[int, Measurement], runs: Sequence[Run]) -> Chart:
    latest = measured.get(len(runs) - 1)
    limits = [
        limit for limit in ((latest.minimum, latest.maximum) if latest else ()) if limit is not None
    ]
    values = [*(each.value for each in measured.values()), *limits]
    low, span = min(values), (max(values) - min(values)) or 1

    def x(position: int) -> float:
        return round(12 + position * 230 / (len(runs) - 1), 1)

    def y(value: float) -> float:
        return round(78 - 64 * (value - low) / span, 1)

    now = metric_value(metric, latest.value) if latest else "not measured"
    return Chart(
        caption=f"{metric_name(metric)}: {now} in run {runs[-1].id}",
        points=[
            (x(n), y(each.value), runs[n], metric_value(metric, each.value))
            for n, each in measured.items()
        ],
        limits=[(y(limit), metric_value(metric, limit)) for limit in limits],
        ticks=[(x(n), runs[n].id) for n in range(len(runs) - 1, -1, -(len(runs) // 8 + 1))],
        notable=metric == _ALWAYS_SHOWN or any(each.breached for each in measured.values()),
    )
