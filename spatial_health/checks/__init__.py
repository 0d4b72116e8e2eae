"""The checks, in the order in which reports list them."""

from collections.abc import Mapping

from spatial_health.checks import crs, extent, index, validity, volume
from spatial_health.checks.base import Evidence
from spatial_health.report import CheckResult, Timing, Verdict, timed

__all__ = ["CHECKS", "THRESHOLDS", "Evidence", "evaluate"]

CHECKS = (validity.CHECK, crs.CHECK, extent.CHECK, volume.CHECK, index.CHECK)
THRESHOLDS = {
    name: field for check in CHECKS for name, field in check.thresholds.model_fields.items()
}


def evaluate(
    evidence: Evidence,
    thresholds: Mapping[str, float],
    on_breach: Mapping[str, str],
    timings: list[Timing],
) -> tuple[CheckResult, ...]:
    """Run every check, so that one breach never hides another."""
    results = []
    for check in CHECKS:
        chosen = Verdict(on_breach[check.name]) if check.name in on_breach else None
        with timed(check.name, timings):
            results.append(
                check.evaluate(evidence, check.thresholds.model_validate(thresholds), chosen)
            )
    return tuple(results)
