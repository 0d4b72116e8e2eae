"""The part of the `extent` check that finds strays: spatial outliers, far from all other rows."""

from dataclasses import replace

from spatial_health.checks import naming
from spatial_health.checks.base import Finding, count_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number, judge
from spatial_health.common.wording import distance, plural, without_noise
from spatial_health.compare.strays import Strays
from spatial_health.editions.edition import Edition

_SET = {"max_stray_meters", "max_stray_ratio"}
OUTSIDE = "outside the reference"


def added_to(finding: Finding, evidence: Evidence, batch: Edition, apart: Strays) -> Finding:
    """Add strays to `finding`. `apart` has the candidates, and history can raise their limit."""
    furthest = float(apart.metres.max(initial=0))
    limits = evidence.thresholds
    number = Number("stray_meters", furthest, lambda _: Explanation(""), noise=apart.far)
    (judged,) = judge(evidence, lambda _: [number])
    rows = apart.rows[apart.metres > (far := judged.limit or 0)]
    count = batch.scaled_up(len(rows))
    allowed = int(without_noise(limits.get("max_stray_ratio", 0) * evidence.batch.rows))
    # Where rows are added all the time, one or two may be geocoded to a distant namesake.
    has_new_rows = evidence.recorded.batches and (evidence.recorded.area or evidence.turnover)
    warns = has_new_rows and count < number.amount.min_rows and not limits.keys() & _SET
    counted = count_of("stray", count, count if warns else allowed)
    if counted.breached and finding.waived:  # drop waived measurements, or they would breach too
        finding = replace(finding, measurements=[], waived=False)
    both = replace(
        finding,
        measurements=[*finding.measurements, counted],
        numbers={**finding.numbers, **dict.fromkeys(() if warns else judged.for_ledger, furthest)},
        unusual=[*finding.unusual, *(judged.for_ledger if counted.breached else ())],
    )
    if not count:
        return both
    by_size = far == without_noise(apart.far) and "max_stray_meters" not in limits
    says = (
        f"{plural(count, 'row')} {'lies' if count == 1 else 'lie'} apart from the rest, up to "
        f"{distance(furthest)} from any known place, {batch.where(apart.beside_furthest)} "
        f"(limit {distance(far)}, {'from the size of the layer' if by_size else judged.origin})"
    )
    warnings = [f"{says}: {', '.join(filter(None, batch.names(rows)))}"] if warns else []
    both = replace(
        both,
        warnings=warnings,
        message=(f"{finding.message}; " if finding.is_breach else "") + says,
    )
    outside = naming.OffendingRows(batch, rows, OUTSIDE, misplaced=True, left_out=True)
    return naming.added_to(both, [outside, *finding.named])
