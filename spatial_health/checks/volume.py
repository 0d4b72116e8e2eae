"""The `volume` check: does the batch have rows, and about as many as its reference?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from spatial_health.checks.base import Check, Finding
from spatial_health.checks.comparing import NO_EARLIER_ROWS, count_noise, incremental_hint
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import finding_of
from spatial_health.checks.logs import routine_rows
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, judge
from spatial_health.common import sets
from spatial_health.common.wording import percent, plural, without_noise
from spatial_health.geo import geodesy
from spatial_health.measures.counts import COUNTS
from spatial_health.model.report import Measurement, Verdict


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    count, reference, least = evidence.batch.features, evidence.reference, limits.min_features
    said = plural(count, "feature") if count or not least else "the batch is empty (no rows)"
    counted = Measurement(metric="gis.etl.feature_count", value=count, minimum=least, additive=True)
    if count < least or reference is None or evidence.load == "incremental":
        step = "Make sure that the batch id or path is right, and that the load finished."
        said += f"; the minimum is {least:,}"
        return Finding(said, [counted], verdict=Verdict.FAIL, next_step=step)
    if not reference.features:
        return Finding(f"{said}; {NO_EARLIER_ROWS}", [counted], evaluated=False)

    lost, gained = judged = judge(evidence, _numbers)
    # The limits exclude the explained rows but the metric includes them, so shift the limits.
    ratio = 1 - lost.value if lost.since else count / reference.features
    usual = 1 if lost.since else 1 + _explained(evidence) / reference.features
    low = max(0, without_noise(usual - (lost.limit or 0)))
    high = without_noise(usual + (gained.limit or 0))
    metric = "gis.etl.feature_count_ratio"
    compared = Measurement(metric=metric, value=without_noise(ratio), minimum=low, maximum=high)
    said = f"{gained.number.explain(0).message}; from {percent(low)} to {percent(high)} is allowed"
    found = replace(finding_of(judged, said), measurements=[counted, compared], causes=())
    if lost.breached:
        return replace(found, message=found.message + incremental_hint(evidence))
    boxes = geodesy.compare(evidence.batch, reference) if gained.breached else None
    return replace(found, needs_diagnosis=bool(boxes and boxes.reach(margin=0) > 0))


def _explained(evidence: Evidence) -> int:
    """The net rows gained by splits, merges and a log's or window's ordinary new period.

    It is 0 for tiles, or if `count_tolerance` is set.
    """
    own = evidence.changes
    if (
        not (own and evidence.reference)
        or evidence.batch.tiles
        or "count_tolerance" in evidence.thresholds
    ):
        return 0
    net = len(own.gained) - len(own.lost)
    split = len(own.added) - len(own.removed) - net
    expired, appended = routine_rows(evidence)
    # The period may explain the net change, but not enlarge it: new rows can replace lost ones.
    routine = sorted([0, len(appended) - len(expired), net])[1]
    return round((split + routine) * evidence.reference.features / len(own.before))


def _numbers(evidence: Evidence) -> Iterator[Number]:
    assert evidence.reference is not None
    count = evidence.batch.features
    before = evidence.reference.features
    explained = _explained(evidence)
    said = f"{plural(count, 'feature')}, {percent(count / before)} of the reference's {before:,}"
    expired, appended = routine_rows(evidence)
    if explained:
        cause = "an ordinary new period" if len(appended) else "rows that were split or merged"
        said += f", with {abs(explained):,} of the difference from {cause}"
    gone, new = [], []
    if own := evidence.changes:
        is_set = "count_tolerance" in evidence.thresholds
        lost = own.removed if is_set else own.lost[~sets.among_sorted(own.lost, expired)]
        gained = own.added if is_set else own.gained[~sets.among_sorted(own.gained, appended)]
        gone = [OffendingRows(own.before, lost, "gone", absent=True)]
        new = [OffendingRows(own.after, gained, "new")]
    growth = (count - explained) / before - 1
    number = partial(Number, threshold_is_cumulative=True)
    fewer, more = count_noise(evidence, lower=True), count_noise(evidence, lower=False)
    yield number("count_lost", max(0, -growth), lambda _: Explanation(said, gone), **fewer)
    yield number(
        "count_gained", max(0, growth), lambda _: Explanation(said, new), rows=before, **more
    )


CHECK = Check("volume", [COUNTS], Limits, evaluate, needs_geometry=False)
