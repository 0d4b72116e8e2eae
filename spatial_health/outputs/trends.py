"""A dataset's recent runs as small charts, one for each metric."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spatial_health.common.dates import day_in
from spatial_health.ledger.runs import Run
from spatial_health.model.report import Measurement, Report

_ALWAYS_SHOWN = "gis.etl.feature_count"
_LONGEST_LABEL, _LINE_HEIGHT = 7, 14
_PREFIXES = (1e9, "G"), (1e6, "M"), (1e3, "k")
_LEFT = 68
_WIDTH = 172
_BOTTOM = 98
_HEIGHT = 80


@dataclass(frozen=True)
class Chart:
    """A chart in a 300 x 124 viewport. A run has the same x in every chart."""

    caption: str
    points: list[tuple[float, float, Run, str]]
    limits: list[tuple[float, float, str]]
    """(y of the line, y of its label, label) for each limit."""
    levels: list[tuple[float, str]]
    """The ticks of the y axis."""
    ticks: list[tuple[float, str]]
    notable: bool


def metric_name(metric: str) -> str:
    return metric.rpartition(".")[2].removesuffix("_meters").replace("_", " ")


def metric_value(metric: str, value: float, digits: int = 3) -> str:
    if metric.endswith("_ratio"):
        return f"{value * 100:,.0f}%" if value >= 10 else f"{value * 100:.{digits + 1}g}%"
    number = f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:,.{digits}g}"
    return f"{number} m" if metric.endswith("_meters") else number


def limits_in_words(measured: Measurement) -> str:
    low, high = (
        None if v is None else metric_value(measured.metric, v)
        for v in (measured.minimum, measured.maximum)
    )
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "no limit"


def charts(report: Report, runs: Sequence[Run], layer: str | None = None) -> Iterator[Chart]:
    """Captions and limits are those of `report`, or of its `layer`. `runs` are oldest first."""
    if len(runs) < 2:
        return
    series: dict[str, dict[int, Measurement]] = {}
    for position, run in enumerate(runs):
        for metric, measured in _measured(run.report, layer).items():
            series.setdefault(metric, {})[position] = measured
    own = _measured(report, layer)
    when = f"run {report.run_id}" if report.run_id else "this run"
    for metric, history in series.items():
        yield _chart(metric, history, runs, own.get(metric), when)


def _measured(report: Report, layer: str | None) -> dict[str, Measurement]:
    own = report if layer is None else report.layers.get(layer)
    return {m.metric: m for check in (own.checks if own else ()) for m in check.measurements}


def _chart(
    metric: str,
    history: dict[int, Measurement],
    runs: Sequence[Run],
    own: Measurement | None,
    when: str,
) -> Chart:
    limits = [limit for limit in ((own.minimum, own.maximum) if own else ()) if limit is not None]
    values = [each.value for each in history.values()]
    # Omit limits far below the values, such as a minimum of 1 row, which would flatten the chart.
    limits = [limit for limit in limits if limit >= min(values) / 2 or (own and own.breached)]
    levels = _levels([*values, *limits])

    def x(position: int) -> float:
        return round(_LEFT + position * _WIDTH / (len(runs) - 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - _HEIGHT * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    middle = [len(runs) // 2] if len(runs) % 2 or len(runs) > 10 else []
    now = metric_value(metric, own.value) if own else "not measured"
    return Chart(
        caption=f"{metric_name(metric)}: {now} in {when}"
        + (f" ({limits_in_words(own)})" if own else ""),
        points=[
            (x(n), y(each.value), runs[n], metric_value(metric, each.value))
            for n, each in history.items()
        ],
        limits=[
            (y(limit), at, _short(metric, limit))
            for limit, at in zip(limits, _apart([*map(y, limits)]), strict=True)
        ],
        levels=[(y(level), _short(metric, level, digits=6)) for level in levels],
        ticks=[(x(n), _day(runs[n])) for n in sorted({0, len(runs) - 1, *middle})],
        notable=metric == _ALWAYS_SHOWN or any(each.breached for each in history.values()),
    )


def batch_name(run: Run) -> str:
    """The batch id. A path is shortened to its dated part onward, or else to the file name."""
    parts = run.batch_id.split("/") if run.batch_id.startswith("/") or "://" in run.batch_id else []
    dated = (n for n in reversed(range(len(parts))) if day_in("/".join(parts[n:])))
    return "/".join(parts[next(dated, -1) :]) or run.batch_id


def _day(run: Run) -> str:
    return str(day_in(run.batch_id) or run.recorded_at.date())


def _short(metric: str, value: float, digits: int = 3) -> str:
    """A label that fits beside the plot."""
    if len(label := metric_value(metric, value, digits)) <= _LONGEST_LABEL:
        return label
    unit = "%" if metric.endswith("_ratio") else " m" if metric.endswith("_meters") else ""
    value *= 100 if unit == "%" else 1
    size, prefix = next(((s, p) for s, p in _PREFIXES if abs(value) >= s), (1, ""))
    labels = (f"{value / size:.{n}g}{prefix}{unit}" for n in range(7, 0, -1))
    return next((own for own in labels if len(own) <= _LONGEST_LABEL), f"{value:.0e}")


def _apart(heights: list[float]) -> list[float]:
    """Spread the labels of the minimum and the maximum so that they do not overlap."""
    if len(heights) < 2 or heights[0] - heights[1] >= _LINE_HEIGHT:
        return heights
    return [round((sum(heights) + side * _LINE_HEIGHT) / 2, 1) for side in (1, -1)]


def _levels(values: Sequence[float]) -> list[float]:
    """Evenly spaced round axis ticks that span the values."""
    low = min(values)
    high = max(values)
    third = ((high - low) or abs(high) or 1) / 3
    power = 10.0 ** math.floor(math.log10(third))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= third)
    step = max(step, 1) if all(isinstance(value, int) for value in values) else step
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]
