"""Does the batch have rows, and about as many as its reference?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pydantic import Field

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.comparing import (
    NO_EARLIER_ROWS,
    count_noise,
    incremental_hint,
)
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number, finding_of, judge
from spatial_health.checks.signals import learned
from spatial_health.common.wording import percent, plural, without_noise
from spatial_health.geo import geodesy
from spatial_health.measures.counts import COUNTS
from spatial_health.model.report import Measurement, Verdict


class Limits(Thresholds):
    min_features: int = Field(1, ge=0, description="fewest rows that a batch may have")
    count_tolerance: float | None = learned(
        "snapshot: count ratio within 1 ± this", "gis.etl.feature_count_ratio"
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    count, reference, least = evidence.batch.features, evidence.reference, limits.min_features
    features = plural(count, "feature")
    counted = Measurement(metric="gis.etl.feature_count", value=count, minimum=least, additive=True)

    if count < least or reference is None or evidence.load == "incremental":
        said = features if count or not least else "the batch is empty (no rows)"
        return Finding(
            f"{said}; the minimum is {least:,}",
            [counted],
            verdict=Verdict.FAIL,
            next_step="Make sure that the batch id or path is right, and that the load finished.",
        )
    if not reference.features:
        message = f"{features}; {NO_EARLIER_ROWS}"
        return Finding(message, [counted], evaluated=False)

    lost, gained = judged = judge(evidence, _numbers)
    # The limits are on the rows that are really lost or new, and the metric is of all of them.
    ratio = 1 - lost.value if lost.since else count / reference.features
    redivided = 0 if lost.since else ratio - 1 - _growth(evidence)
    low, high = (
        without_noise(1 - (lost.limit or 0) + redivided),
        without_noise(1 + (gained.limit or 0) + redivided),
    )
    compared = Measurement(
        metric="gis.etl.feature_count_ratio",
        value=without_noise(ratio),
        minimum=max(low, 0),
        maximum=high,
    )
    summary = f"{_said(evidence)}; from {percent(max(low, 0))} to {percent(high)} is allowed"
    found = finding_of(judged, summary, measurements=[counted, compared], causes=())
    if lost.breached:
        return replace(found, message=found.message + incremental_hint(evidence))
    boxes = geodesy.compare(evidence.batch, reference) if gained.breached else None
    return replace(found, about_place=bool(boxes and boxes.reach(margin=0) > 0))


def _growth(evidence: Evidence) -> float:
    """As a share of the reference's rows. Those that were only split or merged do not count."""
    assert evidence.reference is not None
    growth, changes = evidence.batch.features / evidence.reference.features - 1, evidence.changes
    if changes and not evidence.batch.tiles and "count_tolerance" not in evidence.thresholds:
        split = len(changes.added) - len(changes.gained) - len(changes.removed) + len(changes.lost)
        growth -= split / len(changes.before)
    return growth


def _said(evidence: Evidence) -> str:
    assert evidence.reference is not None
    count, before = evidence.batch.features, evidence.reference.features
    said = f"{plural(count, 'feature')}, {percent(count / before)} of the reference's {before:,}"
    if split := abs(count - before - round(_growth(evidence) * before)):
        said += f", with {split:,} of the difference from rows that were split or merged"
    return said


def _numbers(evidence: Evidence) -> Iterator[Number]:
    def explain(lower: bool, typical: float) -> Explanation:
        if not (changes := evidence.changes):
            return Explanation(_said(evidence))
        from spatial_health.checks.naming import Named

        plain = "count_tolerance" in evidence.thresholds
        gone = Named(
            changes.before, changes.removed if plain else changes.lost, "gone", absent=True
        )
        new = Named(changes.after, changes.added if plain else changes.gained, "new")
        return Explanation(_said(evidence), [gone if lower else new])

    for name, lower in (("count_lost", True), ("count_gained", False)):
        noise, swing = count_noise(evidence, lower=lower)
        yield Number(
            name=name,
            value=max(0, -_growth(evidence) if lower else _growth(evidence)),
            rows=None if lower or not evidence.reference else evidence.reference.features,
            noise=noise,
            swing=swing,
            threshold="count_tolerance",
            always_adds_up=True,
            explain=partial(explain, lower),
        )


CHECK = Check("volume", [COUNTS], Limits, evaluate, needs_geometry=False)
