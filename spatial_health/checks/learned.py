"""Limits that follow a dataset's accepted batches, unless the user sets them.

Each of these rules has a metric `gis.spatial.NAME`, in which higher is worse, and a threshold
`max_NAME`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from spatial_health.checks.base import Evidence, Finding
from spatial_health.common.wording import figure, percent, plural
from spatial_health.model.report import Cause, CauseKind, Measurement

FEWEST_BATCHES = 5
"""From this many accepted batches on, their history may tighten a limit."""
FEWEST_ROWS = 3
"""A share of the rows is no breach if it is fewer rows than this."""


def learned(description: str) -> Any:
    """A threshold that has no fixed default."""
    return Field(None, ge=0, description=description)


@dataclass(frozen=True)
class Limit:
    value: float
    origin: str


@dataclass(frozen=True)
class Rule:
    name: str
    value: float
    limit: Limit | None
    """None if there is nothing to compare with."""
    says: str
    """What was found, and where."""
    kind: CauseKind
    cause: str
    """What usually lies behind it, and what to do."""

    def measurement(self, evidence: Evidence) -> Measurement:
        limit = self.applied(evidence)
        return Measurement(
            metric=f"gis.spatial.{self.name}",
            value=round(self.value, 9),
            maximum=round(limit.value, 9) if limit else None,
        )

    def applied(self, evidence: Evidence) -> Limit | None:
        threshold = f"max_{self.name}"
        if threshold in evidence.thresholds:
            return Limit(evidence.thresholds[threshold], f"set by {threshold}")
        return self.limit


def in_history(batches: int) -> str:
    return (
        "from the last accepted batch"
        if batches == 1
        else f"from the last {batches} accepted batches"
    )


def usual_change(
    evidence: Evidence, check: str, name: str, *, default: float, least: float
) -> Limit:
    """For a change between editions: twice the largest among the accepted batches.

    One released change is an exception, and widens nothing. Two show that such changes are usual.
    """
    metric = f"gis.spatial.{name}"
    found = sorted(
        (past.metrics[metric], check in past.breached)
        for past in evidence.history
        if metric in past.metrics
    )
    values = [value for value, _ in (found[:-1] if found and found[-1][1] else found)]
    widest = 2 * max(values, default=0)
    if len(values) < FEWEST_BATCHES and widest <= default:
        return Limit(default, "the default")
    # Unless it was released, a change widens the limit only so far, or it could grow step by step.
    ceiling = float("inf") if any(released for _, released in found[:-1]) else default
    return Limit(max(least, min(widest, ceiling)), in_history(len(found)))


def usual_level(
    evidence: Evidence, name: str, in_reference: float | None, allowance: float
) -> Limit | None:
    """For a share that good data has too: half as much again as the highest accepted, and `allowance`."""
    metric = f"gis.spatial.{name}"
    levels = [past.metrics[metric] for past in evidence.history if metric in past.metrics]
    if in_reference is not None and in_reference >= max(levels, default=0) and len(levels) < 2:
        level, origin = in_reference, "from the reference"
    elif levels:
        level, origin = max(*levels, in_reference or 0), in_history(len(levels))
    else:
        return None
    return Limit(level + min(level, 1 - level) / 2 + allowance, origin)


def at_least_rows(limit: Limit | None, rows: int, fewest: int = FEWEST_ROWS) -> Limit | None:
    """In a small batch, one row is a large share."""
    if limit and (share := (fewest - 0.5) / max(rows, 1)) > limit.value:
        return Limit(share, f"for a batch of {plural(rows, 'row')}")
    return limit


def finding_of(evidence: Evidence, rules: Sequence[Rule], summary: str, **more: Any) -> Finding:
    """The message has each rule that is breached, with its limit and where that came from.

    `summary` is the message if there is none.
    """
    measurements = [rule.measurement(evidence) for rule in rules]
    breached = [
        rule for rule, measured in zip(rules, measurements, strict=True) if measured.breached
    ]
    parts = []
    for rule in breached:
        limit = rule.applied(evidence)
        assert limit is not None
        shown = (
            percent(limit.value, rule.value)
            if rule.name.endswith("_ratio")
            else figure(limit.value, rule.value)
        )
        parts.append(f"{rule.says} (limit {shown}, {limit.origin})")
    return Finding(
        "; ".join(parts) or summary,
        measurements,
        causes=[
            Cause(kind=rule.kind, message=f"{rule.says[0].upper()}{rule.says[1:]}. {rule.cause}")
            for rule in breached[:1]
        ],
        next_step=breached[0].cause if breached else None,
        **more,
    )
