"""Are a column's values damaged? Damage holds a batch, and values that only drift warn at most."""

from dataclasses import replace

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import (
    Judged,
    Number,
    Told,
    judge,
    learned,
    measurements,
    told_finding,
)
from spatial_health.common.wording import plural
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.statistics import STATISTICS
from spatial_health.measures.summaries import SUMMARIES
from spatial_health.model.report import Measurement

_MOST_TOLD = 5


class Limits(Thresholds):
    max_damaged_values_ratio: float | None = learned(
        "share of a column's values that may show damage"
    )
    max_scale_factor: float | None = learned("how many times larger or smaller a column may get")
    max_rewritten_ratio: float | None = learned(
        "snapshot: share of the rows in which a column may be rewritten"
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if evidence.batch.tiles:
        return Finding.not_evaluated("not for this kind of data")
    if STATISTICS not in evidence.batch:
        why = "no reference given" if evidence.reference is None else "the batch has no values"
        return Finding.not_evaluated(why)
    from spatial_health.checks import column_faults, compared_columns

    if not (columns := compared_columns.compared(evidence)):
        return Finding.not_evaluated("there are no earlier values to compare with")
    if (oldest := evidence.oldest) and not oldest.released:  # a feed's small steps add up too
        older = replace(
            evidence, history=[oldest], reference_batch=oldest.batch_id, steps=oldest.steps
        )
        evidence = replace(evidence, anchor=older)
    judged, warnings = _as_a_whole(evidence, judge(evidence, column_faults.numbers))
    first_of_each = {each.number.about: each for each in reversed(judged) if each.breached}
    told = [(each, each.number.tell(each.typical)) for each in reversed(first_of_each.values())]
    count = Measurement(
        metric="gis.spatial.damaged_column_count", value=len(told), maximum=0, additive=True
    )
    found = told_finding(
        judged,
        told,
        f"{plural(len(columns), 'column')} compared, and none shows damage",
        most=_MOST_TOLD,
        measurements=[count, *measurements(judged)],
        warnings=warnings[:_MOST_TOLD],
    )
    shown = [
        compared_columns.before_and_after(columns[each.number.about])
        for each, _ in told[:_MOST_TOLD]
        if each.number.about in columns
    ]
    return replace(found, columns=shown)


def _as_a_whole(evidence: Evidence, judged: list[Judged]) -> tuple[list[Judged], list[str]]:
    """A column that is rewritten for no known cause holds only a dataset in which no column usually is.

    So a wide layer, in which now this column is corrected and now that, is not held for each.
    """
    if evidence.load != "snapshot":
        return judged, []
    rewritten = [each for each in judged if each.number.name == "rewritten_ratio" and each.breached]
    doubtful = [each for each in rewritten if each.number.may_be_usual]
    worst = max((each.value for each in rewritten if each not in doubtful), default=0)
    anywhere = Number(
        name="rewritten_ratio",
        value=worst,
        tell=lambda _: Told(""),
        kind="values_rewritten",
        advice="",
    )
    (whole,) = judge(replace(evidence, anchor=None, steps=1), lambda _: [anywhere])
    if "max_rewritten_ratio" in evidence.thresholds:
        return judged, []
    passing = doubtful if whole.breached else rewritten
    explained = {each.number.about for each in judged if each.breached and each not in rewritten}
    warnings = [
        f"{each.number.tell(each.typical).message}, and nothing shows that this is damage"
        for each in passing
        if each.number.about not in explained
    ]
    kept = [each.excused() if each in passing else each for each in judged]
    return [*kept, replace(whole, value=0, limit=None)], warnings


CHECK = Check("values", [COUNTS, SUMMARIES], Limits, evaluate, needs_geometry=False)
