"""Does the batch have rows, and about as many as its reference?"""

from pydantic import Field

from spatial_health.checks.base import (
    FIRST_LOAD,
    Check,
    Evidence,
    Thresholds,
    incremental_hint,
    percent,
    plural,
)
from spatial_health.report import CheckResult, Measurement, Verdict

NAME = "volume"


class Limits(Thresholds):
    min_features: int = Field(1, ge=0, description="fewest rows that a batch may have")
    count_tolerance: float = Field(0.2, ge=0, description="snapshot: count ratio within 1 ± this")


def evaluate(evidence: Evidence, limits: Limits, on_breach: Verdict | None) -> CheckResult:
    count, reference, least = evidence.batch.features, evidence.reference, limits.min_features
    features = plural(count, "feature")
    counted = Measurement(metric="gis.etl.feature_count", value=count, minimum=least, additive=True)

    if count < least:
        found = features if count else "the batch is empty (no rows)"
        return CheckResult(
            name=NAME,
            verdict=on_breach or Verdict.FAIL,
            message=f"{found}; the minimum is {least:,}",
            measurements=(counted,),
            next_step="Make sure that the batch id or path is right, and that the load finished.",
        )
    if reference is None or evidence.load == "incremental":
        message = f"{features}; the minimum is {least:,}"
        return CheckResult(
            name=NAME, verdict=Verdict.PASS, message=message, measurements=(counted,)
        )
    if not reference.features:
        return CheckResult(
            name=NAME,
            verdict=None,
            message=f"{features}; the reference is empty",
            measurements=(counted,),
            warnings=(FIRST_LOAD,),
        )

    ratio, tolerance = count / reference.features, limits.count_tolerance
    low, high = round(1 - tolerance, 12), round(1 + tolerance, 12)
    message = (
        f"{features}, {percent(ratio, low, high)} of the reference's {reference.features:,}; "
        f"the limit is ±{tolerance * 100:g}%"
    )
    next_step = None
    if ratio < low:
        message += incremental_hint(evidence)
        next_step = "Look for a load that stopped early, or a part of the delivery that is missing."
    elif ratio > high:
        next_step = "Look for a load that ran twice."
    compared = Measurement(
        metric="gis.etl.feature_count_ratio", value=ratio, minimum=low, maximum=high
    )
    return CheckResult(
        name=NAME,
        verdict=Verdict.PASS if low <= ratio <= high else on_breach or Verdict.SKIP,
        message=message,
        measurements=(counted, compared),
        next_step=next_step,
    )


CHECK = Check(NAME, Limits, evaluate)
