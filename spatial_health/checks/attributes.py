"""Is a column gone, of another type, or emptied? Do the expectations hold?"""

from collections.abc import Sequence

from pydantic import Field

from spatial_health.checks import expectations, stated
from spatial_health.checks.base import Check, Evidence, Finding, Thresholds
from spatial_health.checks.learned import in_history
from spatial_health.common.wording import first_few, percent, plural
from spatial_health.measures.columns import COLUMNS, ColumnFacts
from spatial_health.measures.counts import COUNTS
from spatial_health.model.profile import Profile
from spatial_health.model.report import Cause, Measurement

_NEXT_STEP = "Look for a change in the supplier's schema, or a join or a cast that failed."
# A column that had this many values or fewer may be empty by chance, and JSON then leaves it out.
_FEW_VALUES = 5


class Limits(Thresholds):
    max_values_lost_ratio: float = Field(
        0.2, ge=0, le=1, description="share of its usual values that a column may lose"
    )
    max_unexpected_rows_ratio: float = Field(
        0, ge=0, le=1, description="share of rows that may break each expectation"
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    expected = expectations.evaluate(evidence, limits.max_unexpected_rows_ratio)
    return stated.together(expected, _against_earlier(evidence, limits))


def _against_earlier(evidence: Evidence, limits: Limits) -> Finding:
    batch, reference = evidence.batch, evidence.reference
    if COLUMNS not in batch:
        return Finding.not_evaluated("not for this kind of data")
    earlier = [past.profile for past in evidence.history if COLUMNS in past.profile]
    origin, binding = in_history(len(earlier)), True
    if not earlier:
        # With `incremental`, a reference may be no more than a service area.
        if not (
            evidence.load == "snapshot"
            and reference
            and reference.features
            and COLUMNS in reference
        ):
            return Finding.not_evaluated("there are no earlier columns to compare with")
        earlier, origin, binding = [reference], "from the reference", evidence.same_format

    faults = [
        f"column {name!r} {fault}"
        for name in earlier[0][COLUMNS].by_name
        if (fault := _fault(name, batch, earlier, limits, sampled=evidence.load == "incremental"))
    ]
    columns = plural(len(batch[COLUMNS].by_name), "column")
    listed = first_few(faults, between="; ")
    if faults and not binding:
        warning = f"against the reference, which is stored in another way, {listed}"
        return Finding(f"{columns}; {len(faults):,} of the reference's differ", warnings=[warning])
    return Finding(
        f"{listed} (what is usual comes {origin})"
        if faults
        else f"{columns}; none is gone, retyped or emptied",
        [
            Measurement(
                metric="gis.spatial.column_fault_count", value=len(faults), maximum=0, additive=True
            )
        ],
        causes=[
            Cause(
                kind="columns_changed", message=f"The columns have changed: {listed}. {_NEXT_STEP}"
            )
        ],
        next_step=_NEXT_STEP,
    )


def _fault(
    name: str, batch: Profile, earlier: Sequence[Profile], limits: Limits, *, sampled: bool
) -> str | None:
    now, then = batch[COLUMNS].by_name.get(name), [p[COLUMNS].by_name.get(name) for p in earlier]
    # A snapshot follows its latest edition. Each batch of a feed is as good a guide as the next.
    guides = list(zip(then, earlier, strict=True))[: None if sampled else 1]
    usual = min((facts or ColumnFacts()).filled / profile.features for facts, profile in guides)
    due, share = usual * batch.features, (now.filled if now else 0) / batch.features
    if now is None:
        always_there = all(facts for facts, _ in guides)
        return (
            "is gone" if always_there and (not sampled or usual == 1 or due > _FEW_VALUES) else None
        )

    kinds = {kind for facts, _ in guides for kind in (facts.kinds if facts else ())}
    if kinds and set(now.kinds) - kinds:
        return f"was {' or '.join(sorted(kinds))}, and is now {' and '.join(now.kinds)}"
    # Rows that are added without a value empty nothing.
    if not sampled and then[0]:
        due = min(due, then[0].filled)
    chance = 3 * (due * (1 - usual)) ** 0.5 if sampled else 0
    emptied = (
        now.filled == 0
        and (usual == 1 or due > _FEW_VALUES + chance)
        and limits.max_values_lost_ratio < 1
    )
    if emptied or due - now.filled > max(limits.max_values_lost_ratio * due + chance, _FEW_VALUES):
        return f"has a value in {percent(share)} of the rows, against {percent(usual)} before"
    return None


CHECK = Check(
    "attributes",
    [COUNTS],
    Limits,
    evaluate,
    also_measures=[COLUMNS],
    conditions=lambda evidence, _: expectations.conditions(evidence),
)
