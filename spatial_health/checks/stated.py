"""Helpers for the checks of the user's own expectations and rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from spatial_health.checks.base import Finding, Mark, chained
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import round_robin
from spatial_health.common.wording import limit_percent, percent, plural
from spatial_health.geo.rows import Rows
from spatial_health.measures.condition import Condition
from spatial_health.model.report import Measurement


def of_conditions(
    evidence: Evidence, conditions: Sequence[Condition], name: str, max_ratio: float, all_hold: str
) -> Finding:
    """Allow each condition to fail on `max_ratio` of the rows. The metric is `<name>_ratio`."""
    batch = evidence.batch
    broken = {condition: found for condition in conditions if (found := batch[condition]).count}
    ratio = max((found.count / batch.rows for found in broken.values()), default=0)
    listed = [
        f"{condition.reason}: {plural(found.count, 'row')} ({percent(found.count / batch.rows, max_ratio)})"
        for condition, found in broken.items()
    ]

    def mark(rows: Rows) -> Iterator[Mark]:
        return (Mark(c.indices(rows), c.reason, condition=c) for c in broken)

    limit = f"; the limit is {limit_percent(max_ratio)}" if max_ratio else ""
    return Finding(
        "; ".join(listed) + limit if listed else all_hold,
        [Measurement(metric=f"gis.spatial.{name}_ratio", value=ratio, maximum=max_ratio)],
        counts={condition.reason: found.count for condition, found in broken.items()},
        offenders=round_robin(found.offenders for found in broken.values()),
        marker=mark if broken else None,
        next_step="Correct those rows at their source, or go on without them: see --clean-rows.",
    )


def together(one: Finding, other: Finding) -> Finding:
    """Merge two findings of one check. If either is a breach, the message has only the breaches."""
    if not (one.evaluated and other.evaluated):
        return replace(one if one.evaluated else other, numbers={**one.numbers, **other.numbers})
    both = [one, other]
    explained = [found for found in both if found.is_breach] or both
    return replace(
        explained[0],
        message="; ".join(found.message for found in explained),
        measurements=[*one.measurements, *other.measurements],
        counts={**one.counts, **other.counts},
        offenders=[*one.offenders, *other.offenders],
        warnings=[*one.warnings, *other.warnings],
        examples=[*one.examples, *other.examples],
        numbers={**one.numbers, **other.numbers},
        unusual=[*one.unusual, *other.unusual],
        causes=[cause for found in explained for cause in found.causes],
        named=[*one.named, *other.named],
        marker=chained(one.marker, other.marker),
    )
