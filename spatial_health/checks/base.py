"""What a check is, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import limit_percent, percent, plural
from spatial_health.measures.base import Measure
from spatial_health.measures.condition import Condition
from spatial_health.measures.flag import Flag
from spatial_health.model.offences import Offence
from spatial_health.model.report import (
    Cause,
    CheckResult,
    ColumnView,
    Measurement,
    RowChanges,
    Verdict,
    worst,
)
from spatial_health.model.rows import Offender

if TYPE_CHECKING:
    from spatial_health.checks.naming import Named
    from spatial_health.geo.arrays import Indices
    from spatial_health.geo.rows import Rows


class Thresholds(BaseModel):
    """The base of each check's thresholds. Their names are unique across all checks."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class Mark:
    """The rows of a chunk that a check singles out, and why."""

    indices: "Indices"
    reason: str
    offends: bool = True
    """Whether they go on the map and into the file of offenders."""
    misplaced: bool = False
    """Whether the diagnosis is to treat them as lying in the wrong place."""
    left_out: bool = True
    """Whether the batch may go on without them. Not if they only differ from what came before."""
    condition: Flag | None = None
    """What they break."""
    of_edition: bool = False
    """Whether they are rows of the edition, as in the finding's `named`."""


Marker = Callable[["Rows"], Iterable[Mark]]


def chained(*markers: Marker | None) -> Marker:
    return lambda rows: [mark for marker in markers if marker for mark in marker(rows)]


def count_of(what: str, count: int, maximum: int | None = 0) -> Measurement:
    """The metric `gis.spatial.WHAT_count`. A batch's is the sum of its items'."""
    metric = f"gis.spatial.{what}_count"
    return Measurement(metric=metric, value=count, maximum=maximum, additive=True)


@dataclass(frozen=True)
class Finding:
    """What a check found. A measurement that is past its limit is a breach."""

    message: str
    measurements: Sequence[Measurement] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """Offending rows by reason."""
    offenders: Sequence[Offender] = ()
    between_rows: Sequence[Offence] = ()
    """Faults with a shape of their own, such as overlaps."""
    named: "Sequence[Named]" = ()
    """The offenders that were found in an edition, the absent ones too."""
    columns: Sequence[ColumnView] = ()
    examples: Sequence[str] = ()
    """Values of rows. They reach only those who could read the data, so no message may have any."""
    changes: RowChanges | None = None
    numbers: Mapping[str, float] = field(default_factory=dict)
    """What the ledger keeps, for later limits to follow."""
    unusual: Sequence[str] = ()
    """Those of them that are past their limits."""
    causes: Sequence[Cause] = ()
    """Shown only on a breach."""
    marker: Marker | None = None
    """Picks out every offending row, where the rows are read again."""
    warnings: Sequence[str] = ()
    next_step: str | None = None
    """Shown only on a breach."""
    breached: bool = False
    """Set it for a breach that no measurement shows."""
    verdict: Verdict = Verdict.SKIP
    """The verdict of a breach, unless the dataset's `on_breach` gives another."""
    at_least: Verdict = Verdict.WARN
    """The mildest verdict that `on_breach` may give."""
    waived: bool = False
    """Whether a breach only warns and alerts nobody, as while a baseline is new."""
    evaluated: bool = True
    about_place: bool = False
    """Whether a breach calls for the diagnosis, which looks for wrong coordinates."""

    @classmethod
    def not_evaluated(cls, reason: str, *warnings: str, **more: Any) -> "Finding":
        return cls(reason, warnings=warnings, evaluated=False, **more)

    @classmethod
    def of_flag(
        cls, flag: Flag, evidence: Evidence, *, metric: str, max_ratio: float, next_step: str
    ) -> "Finding":
        """Limits the share of rows that `flag` picks. Count, offenders and map all come from it."""
        found = evidence.batch[flag]
        features = evidence.batch.features
        if not features:
            return cls.not_evaluated("the batch has no rows")
        ratio = found.count / features
        return cls(
            f"{flag.reason}: {found.count:,} of {plural(features, 'feature')} "
            f"({percent(ratio, max_ratio)}); the limit is {limit_percent(max_ratio)}",
            [Measurement(metric=metric, value=ratio, maximum=max_ratio)],
            counts={flag.reason: found.count} if found.count else {},
            offenders=found.offenders,
            marker=lambda rows: [Mark(flag.indices(rows), flag.reason, condition=flag)],
            next_step=next_step,
        )

    @property
    def absent(self) -> "list[Named]":
        return [some for some in self.named if some.absent]

    @property
    def is_breach(self) -> bool:
        return self.breached or any(measured.breached for measured in self.measurements)

    @property
    def grounds(self) -> dict[str, float]:
        metrics = {m.metric: m.value if m.additive else 1 for m in self.measurements if m.breached}
        return {"breach": 1, **metrics, **self.counts} if self.is_breach else {}

    def result(self, name: str, on_breach: Verdict | None) -> CheckResult:
        verdict = (Verdict.WARN if self.warnings else Verdict.PASS) if self.evaluated else None
        if self.is_breach:
            verdict = (
                Verdict.WARN if self.waived else worst([self.at_least, on_breach or self.verdict])
            )
        return CheckResult(
            name=name,
            verdict=verdict,
            message=self.message,
            measurements=tuple(self.measurements),
            counts=self.counts,
            offenders=tuple(self.offenders),
            columns=tuple(self.columns),
            examples=tuple(self.examples),
            warnings=tuple(self.warnings),
            next_step=self.next_step if self.is_breach else None,
            breached=self.is_breach,
            grounds=self.grounds,
            waived=self.waived,
        )


@dataclass(frozen=True)
class Check:
    """A pure function of the evidence and of its thresholds."""

    name: str
    measures: Sequence[Measure[Any]]
    """Where a profile lacks the state of one of these, the check is not evaluated."""
    thresholds: type[Thresholds]
    evaluate: Callable[[Evidence, Any], Finding]
    also_measures: Sequence[Measure[Any]] = ()
    """Measured too, but the check does without them."""
    conditions: Callable[[Evidence, Any], Iterable[Condition]] | None = None
    """What is to be evaluated on each row, once the batch's profile is known."""
    needs_geometry: bool = True
    """If so, it is not evaluated on a plain table."""
