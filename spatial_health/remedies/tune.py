"""Proposes thresholds just above a dataset's usual values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from spatial_health.checks import limits, signals
from spatial_health.checks.history import Observed
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import CheckResult, Measurement, Report, Verdict, worst

FEWEST_BATCHES = 10


@dataclass(frozen=True)
class _Tunable:
    threshold: str
    ideal: float
    floor: float | None = None
    """The lowest limit to propose, so one stray row passes. If None, the tightest past limit."""


_TUNABLES = {
    "gis.spatial.geometry_invalid_ratio": _Tunable("max_invalid_ratio", 0, 0.001),
    "gis.spatial.extent_drift_meters": _Tunable("max_drift_meters", 0, 1),
    "gis.spatial.extent_area_ratio": _Tunable("area_tolerance", 1, 0.01),
    "gis.etl.feature_count_ratio": _Tunable("count_tolerance", 1, 0.01),
    # These set `max_NAME` on the metric `gis.spatial.NAME`.
    **{
        f"gis.spatial.{name}": _Tunable(f"max_{name}", 0)
        for name in signals.OF_CHANGE | signals.OF_DUPLICATES
        if not name.endswith("_ids_ratio")  # ids that are unique and complete must stay so
    },
}


@dataclass(frozen=True)
class Proposal:
    value: float
    typical: float
    batches: int


def propose(reports: Sequence[Report], margin: float) -> dict[str, Proposal]:
    """A proposal for each threshold with enough accepted batches. `reports` are newest first."""
    accepted = [r for r in reports if r.verdict == Verdict.PASS and not r.rejection]
    proposals = {}
    for metric, tunable in _TUNABLES.items():
        found = [(r, measured) for r in accepted if (measured := _measurement(r, metric))]
        history = [Observed(abs(m.value - tunable.ideal), None, m.breached) for _, m in found]
        tightest = min((m.maximum or 0 for _, m in found), default=0)
        if len(history) >= FEWEST_BATCHES:
            limit = limits.suggested_threshold(history, tunable.floor or 0, margin)
            value = _rounded_up(max(limit.value, 0 if tunable.floor else tightest))
            value = min(value, 1) if tunable.threshold == "max_invalid_ratio" else value
            proposals[tunable.threshold] = Proposal(value, limit.typical, len(history))
    if not proposals:
        raise ConfigError(
            f"too little history: {len(accepted)} accepted batches, and tuning needs {FEWEST_BATCHES}"
        )
    return proposals


def _measurement(report: Report, metric: str) -> Measurement | None:
    """The metric's measurement, unless it was taken against a baseline that was still growing."""
    found = (
        measured
        for check in report.checks
        for measured in check.measurements
        if measured.metric == metric
        and measured.nearest_limit is not None
        and not (_is_tiled(report) and check.name == "validity")
        and (report.release or not check.waived)
    )
    return next(found, None)


def _is_tiled(report: Report) -> bool:
    return bool(report.profile.types.keys() & {"Raster", "PointCloud"})


def _rounded_up(value: float) -> float:
    """To two significant digits, ignoring floating-point noise."""
    return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{value:.8g}"))


def replay(
    report: Report, proposals: Mapping[str, Proposal], on_breach: Mapping[str, str]
) -> Verdict:
    """The verdict that a past run would have had."""

    def is_over(measured: Measurement) -> bool | None:
        """Whether it breaches its proposed limit. None if it has none."""
        tunable = _TUNABLES.get(measured.metric)
        if not tunable or tunable.threshold not in proposals or measured.nearest_limit is None:
            return None
        return abs(measured.value - tunable.ideal) > proposals[tunable.threshold].value

    def again(check: CheckResult) -> Verdict | None:
        tuned = {m.metric: over for m in check.measurements if (over := is_over(m)) is not None}
        is_fixed = check.name == "validity" and (report.profile.damage or _is_tiled(report))
        if not tuned or check.waived or is_fixed or set(check.breaches) - tuned.keys():
            return check.verdict
        return Verdict(on_breach.get(check.name, "skip")) if any(tuned.values()) else Verdict.PASS

    verdict = worst(map(again, report.checks))
    return verdict if verdict.holds else Verdict.PASS
