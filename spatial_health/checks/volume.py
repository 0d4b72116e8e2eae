"""Does the batch have rows, and about as many as its reference?"""

from pydantic import Field

from spatial_health.checks.base import Check, Evidence, Finding, Thresholds
from spatial_health.checks.comparing import FIRST_LOAD, anchor, incremental_hint
from spatial_health.common.wording import percent, plural
from spatial_health.geo import geodesy
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.samples import BY_ID, BY_PLACE
from spatial_health.measures.sizes import SIZES
from spatial_health.model.report import Measurement, Verdict


class Limits(Thresholds):
    min_features: int = Field(1, ge=0, description="fewest rows that a batch may have")
    count_tolerance: float = Field(0.2, ge=0, description="snapshot: count ratio within 1 ± this")


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    count, reference, least = evidence.batch.features, evidence.reference, limits.min_features
    features = plural(count, "feature")
    counted = Measurement(metric="gis.etl.feature_count", value=count, minimum=least, additive=True)

    if count < least or reference is None or evidence.load == "incremental":
        found = features if count or not least else "the batch is empty (no rows)"
        return Finding(
            f"{found}; the minimum is {least:,}",
            [counted],
            verdict=Verdict.FAIL,
            next_step="Make sure that the batch id or path is right, and that the load finished.",
        )
    if not reference.features:
        message = f"{features}; the reference is empty"
        return Finding(message, [counted], warnings=[FIRST_LOAD], evaluated=False)

    tolerance, against = limits.count_tolerance, f"the reference's {reference.features:,}"
    low, high = round(1 - tolerance, 12), round(1 + tolerance, 12)
    ratio, editions = count / reference.features, evidence.editions
    older = anchor(evidence, "volume")
    if older and low <= ratio <= high and count / older.profile.features < low:
        ratio, editions = count / older.profile.features, evidence.matched_with(older.profile)
        against = f"the {older.profile.features:,} of batch {older.batch_id}, an older accepted one"
    message = f"{features}, {percent(ratio, low, high)} of {against}"

    compared = Measurement(
        metric="gis.etl.feature_count_ratio", value=ratio, minimum=low, maximum=high
    )
    if (
        compared.breached
        and "count_tolerance" not in evidence.thresholds
        and editions
        and editions.regrouped
    ):
        unlimited = Measurement(metric=compared.metric, value=ratio)
        return Finding(f"{message}, but with the same total length or area", [counted, unlimited])
    message += f"; the limit is ±{tolerance * 100:g}%"
    next_step = "Look for a load that ran twice."
    if ratio < low:
        message += incremental_hint(evidence)
        next_step = "Look for a load that stopped early, or a part of the delivery that is missing."
    boxes = geodesy.compare(evidence.batch, reference) if ratio > high else None
    grew = bool(boxes and boxes.reach(margin=0) > 0)
    return Finding(message, [counted, compared], next_step=next_step, about_place=grew)


CHECK = Check("volume", [COUNTS], Limits, evaluate, also_measures=[SIZES, BY_PLACE, BY_ID])
