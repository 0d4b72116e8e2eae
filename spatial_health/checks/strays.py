"""The part of `extent` that looks for rows far from all others."""

from dataclasses import replace
from typing import TYPE_CHECKING

from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number, finding_from, judge
from spatial_health.common.wording import distance, plural, without_noise
from spatial_health.model.report import Measurement

if TYPE_CHECKING:
    from spatial_health.compare.strays import Strays
    from spatial_health.editions.edition import Edition

_SET = {"max_stray_meters", "max_stray_ratio"}
OUTSIDE = "outside the reference"


def added_to(finding: Finding, evidence: Evidence, batch: "Edition", apart: "Strays") -> Finding:
    """`apart` has the rows that are far for a layer of this size. History may show that more is usual."""
    number = Number(
        name="stray_meters",
        value=float(apart.metres.max(initial=0)),
        noise=apart.far,
        explain=lambda typical: Explanation(""),
    )
    (judged,) = judge(evidence, lambda _: [number])
    far, learned = judged.limit or 0, finding_from([judged], [], "")
    rows = apart.rows[apart.metres > far]
    count = batch.in_all(len(rows))
    allowed = int(evidence.thresholds.get("max_stray_ratio", 0) * evidence.batch.rows + 1e-9)
    # Where new rows come all the time, one or two may be geocoded to a namesake far away.
    has_new_rows = evidence.recorded.area or evidence.turnover
    may_warn = has_new_rows and evidence.recorded.batches and not evidence.thresholds.keys() & _SET
    is_single = may_warn and count < number.amount.min_rows
    counted = Measurement(
        metric="gis.spatial.stray_count",
        value=count,
        maximum=count if is_single else allowed,
        additive=True,
    )
    if counted.breached and finding.waived:  # what only warns must not show as a breach beside this
        finding = replace(finding, measurements=[], waived=False)
    both = replace(
        finding,
        measurements=[*finding.measurements, counted],
        numbers={} if is_single else learned.numbers,  # nobody has said that it is right
        unusual=[*finding.unusual, *(learned.unusual if counted.breached else ())],
    )
    if not count:
        return both
    from spatial_health.checks import naming

    by_size = far == without_noise(apart.far) and "max_stray_meters" not in evidence.thresholds
    says = (
        f"{plural(count, 'row')} {'lies' if count == 1 else 'lie'} apart from the rest, up to "
        f"{distance(number.value)} from any known place, {batch.where(apart.beside_furthest)} "
        f"(limit {distance(far)}, {'from the size of the layer' if by_size else judged.origin})"
    )
    return replace(
        both,
        warnings=[f"{says}: {', '.join(filter(None, batch.names(rows)))}"] if is_single else [],
        message=f"{finding.message}; {says}" if finding.is_breach else says,
        **naming.fields([naming.Named(batch, rows, OUTSIDE, misplaced=True, left_out=True)]),
    )
