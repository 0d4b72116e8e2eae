"""The types that every check uses: `Check` itself, and the `Finding` that it returns."""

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
    from spatial_health.checks.naming import OffendingRows
    from spatial_health.geo.arrays import Indices
    from spatial_health.geo.rows import Rows


class Thresholds(BaseModel):
    """The base of each check's thresholds. Their names are unique across all checks."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class Mark:
    """The rows that a check flags in one chunk, with the reason."""

    indices: "Indices"
    reason: str
    offends: bool = True
    """Whether the rows are offenders, shown on the map and listed in the offenders file."""
    misplaced: bool = False
    """Whether the diagnosis should treat the rows as having wrong coordinates."""
    left_out: bool = True
    """Whether to drop the rows from the clean rows. False for rows that have merely changed."""
    condition: Flag | None = None
    """The condition that the rows violate."""
    of_edition: bool = False
    """Whether the mark comes from one of the row sets in `Finding.named`."""


Marker = Callable[["Rows"], Iterable[Mark]]


def chained(*markers: Marker | None) -> Marker:
    return lambda rows: [mark for marker in markers if marker for mark in marker(rows)]


def count_of(what: str, count: int, maximum: int | None = 0) -> Measurement:
    """Build the metric `gis.spatial.<what>_count`, which is summed over a batch's items."""
    metric = f"gis.spatial.{what}_count"
    return Measurement(metric=metric, value=count, maximum=maximum, additive=True)


@dataclass(frozen=True)
class Finding:
    """What a check found. A measurement that is past its limit is a breach."""

    message: str
    measurements: Sequence[Measurement] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """Maps each reason to its number of offending rows."""
    offenders: Sequence[Offender] = ()
    between_rows: Sequence[Offence] = ()
    """Faults that have their own geometry, such as overlaps and gaps."""
    named: "Sequence[OffendingRows]" = ()
    """The offenders as row indices into editions, including rows that the batch has lost."""
    columns: Sequence[ColumnView] = ()
    examples: Sequence[str] = ()
    """Sample values. Only readers of the data may see them, so keep them out of messages."""
    changes: RowChanges | None = None
    numbers: Mapping[str, float] = field(default_factory=dict)
    """Values to store in the ledger, by key. Later limits are learned from them."""
    unusual: Sequence[str] = ()
    """The keys in `numbers` whose values breached their limits."""
    causes: Sequence[Cause] = ()
    """Shown only on a breach."""
    marker: Marker | None = None
    """Flags all offending rows, chunk by chunk, when the batch is read again."""
    warnings: Sequence[str] = ()
    next_step: str | None = None
    """Shown only on a breach."""
    breached: bool = False
    """Set this to report a breach that has no measurement."""
    verdict: Verdict = Verdict.SKIP
    """The verdict of a breach, unless the dataset's `on_breach` gives another."""
    at_least: Verdict = Verdict.WARN
    """The mildest verdict that `on_breach` may give."""
    waived: bool = False
    """If true, a breach only warns and sends no alert, for example while a baseline is new."""
    evaluated: bool = True
    needs_diagnosis: bool = False
    """Whether a breach should trigger the diagnosis of wrong coordinates."""

    @classmethod
    def not_evaluated(cls, reason: str, *warnings: str, **more: Any) -> "Finding":
        return cls(reason, warnings=warnings, evaluated=False, **more)

    @classmethod
    def of_flag(
        cls, flag: Flag, evidence: Evidence, *, metric: str, max_ratio: float, next_step: str
    ) -> "Finding":
        """Build a finding that breaches if `flag` matches more than `max_ratio` of the rows."""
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
    def absent(self) -> "list[OffendingRows]":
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
    """The measures that the check needs. It is not evaluated if the profile lacks one."""
    thresholds: type[Thresholds]
    evaluate: Callable[[Evidence, Any], Finding]
    conditions: Callable[[Evidence, Any], Iterable[Condition]] | None = None
    """Returns the row conditions to evaluate. It is called after the batch is profiled."""
    needs_geometry: bool = True
    """If true, the check is not evaluated on a table without geometry."""
