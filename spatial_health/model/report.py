"""The outcome of a run, in a form that any output can render without knowing the checks."""

import json
import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, get_args

from spatial_health.model.base import Frozen
from spatial_health.model.profile import Profile, StatedLoad
from spatial_health.model.rows import Offender


class Verdict(StrEnum):
    """In rising order of severity. Only a single check can `warn`; the batch then passes."""

    PASS = "pass"
    WARN = "warn"
    SKIP = "skip"
    FAIL = "fail"

    @property
    def holds(self) -> bool:
        """Whether this verdict stops the batch."""
        return self in (Verdict.SKIP, Verdict.FAIL)

    @property
    def exit_code(self) -> int:
        return {Verdict.SKIP: 99, Verdict.FAIL: 1}.get(self, 0)


def worst(verdicts: Iterable[Verdict | None]) -> Verdict:
    return max(filter(None, verdicts), key=list(Verdict).index, default=Verdict.PASS)


class Measurement(Frozen):
    """A metric's value and its allowed range."""

    metric: str
    value: int | float
    minimum: int | float | None = None
    maximum: int | float | None = None
    additive: bool = False
    """Whether the batch's value is the sum of its items' values."""

    @property
    def excess(self) -> float:
        """How far the value is outside its limits. Negative if it is inside."""
        below = -math.inf if self.minimum is None else self.minimum - self.value
        return max(below, -math.inf if self.maximum is None else self.value - self.maximum)

    @property
    def breached(self) -> bool:
        return self.excess > 0

    @property
    def nearest_limit(self) -> float | None:
        limits = [limit for limit in (self.minimum, self.maximum) if limit is not None]
        return min(limits, key=lambda limit: abs(limit - self.value), default=None)


class ColumnView(Frozen):
    """A column's statistics before and after."""

    name: str
    facts: tuple[tuple[str, str, str], ...]
    """(statistic, before, after) triples."""


class CheckResult(Frozen):
    name: str
    verdict: Verdict | None
    """None where the check could not apply; the message then gives the reason."""
    message: str
    measurements: tuple[Measurement, ...] = ()
    counts: Mapping[str, int] = {}
    offenders: tuple[Offender, ...] = ()
    columns: tuple[ColumnView, ...] = ()
    examples: tuple[str, ...] = ()
    """Example values, with `show_values`. Never sent to the ledger, XCom or notifications."""
    warnings: tuple[str, ...] = ()
    next_step: str | None = None
    breached: bool = False
    grounds: Mapping[str, float] = {}
    """The size of the breach, by reason. A release covers these reasons up to these amounts."""
    waived: bool = False
    """Whether the breach is accepted, because the batch was released or the baseline is still new."""
    found_earlier: str | None = None
    """The earlier run's message, if the batch is held for that finding and not for the current one."""

    @property
    def holds(self) -> bool:
        return bool(self.verdict and self.verdict.holds)

    @property
    def limited(self) -> set[str]:
        """The names of the metrics that have a limit."""
        return {m.metric for m in self.measurements if m.nearest_limit is not None}

    @property
    def breaches(self) -> list[str]:
        """The names of the breached metrics, or `[""]` for a breach without a metric."""
        if self.waived or not self.breached:
            return []
        return [m.metric for m in self.measurements if m.breached] or [""]


_Diagnosed = Literal[
    "axes_swapped",
    "sign_flipped",
    "longitudes_0_360",
    "wrong_crs",
    "wrong_units",
    "outliers",
    "shifted",
    "grew",
    "partial",
]
CauseKind = Literal[
    _Diagnosed,
    "rows_missing",
    "region_missing",
    "moved",
    "jumped",
    "ids_swapped",
    "ids_changed",
    "heights_changed",
    "reversed",
    "parts_lost",
    "geometry_type",
    "size_changed",
    "simplified",
    "reshaped",
    "rounded",
    "unusual_count",
    "resent",
    "loaded_twice",
    "repeated_ids",
    "missing_ids",
    "stacked",
    "columns_changed",
    "values_damaged",
    "values_rewritten",
    "odd_tile",
    "tile_missing",
    "tile_repeated",
    "overlap",
    "gap",
    "undershoot",
]


class Cause(Frozen):
    """A likely reason for a breach."""

    kind: CauseKind
    message: str
    """What happened, and the evidence for it."""
    fix: str | None = None
    """A suggested SQL statement or shell command. It is never run automatically."""
    srid: int | None = None
    """The SRID that the coordinates appear to be in."""
    features: int | None = None
    """The number of affected rows, or None for all."""
    tied: bool = False
    """Whether another cause fits equally well but puts the data elsewhere."""


class RowChanges(Frozen):
    """Row counts from comparing two editions. Each row counts once."""

    added: int
    removed: int = 0
    moved: int = 0
    """Rows whose geometry changed. Their attributes may have changed too."""
    edited: int = 0
    """Rows in which only attributes changed."""
    unchanged: int
    estimated: bool
    """Whether the counts come from a sample."""
    columns: Mapping[str, int] = {}
    """The number of changed rows by column. Unchanged columns are omitted."""

    def __str__(self) -> str:
        counts = self.model_dump(exclude={"estimated", "columns"})
        listed = ", ".join(f"{n:,} {what}" for what, n in counts.items())
        return f"about {listed}" if self.estimated else listed


class Decision(Frozen):
    """Who released or rejected a batch, or changed a baseline, and why."""

    by: str
    login: str | None = None
    """The OS login, for decisions made on the command line."""
    reason: str
    at: datetime


class RowValues(Frozen):
    """The row values in a report. Show them only to users who may read the data."""

    examples: Mapping[str, tuple[str, ...]] = {}
    """By check."""
    labels: Mapping[str, str] = {}
    layers: Mapping[str, "RowValues"] = {}

    def __bool__(self) -> bool:
        return bool(self.examples or self.labels or self.layers)


_PUBLIC_FIELDS = {
    *("source", "dataset", "config", "batch_id", "reference", "load", "first_load"),
    *("changes", "causes", "run_id", "fingerprint"),
    *("release", "rejection", "release_command", "reject_command"),
}


class Report(Frozen):
    """The result of checking one batch."""

    source: str
    dataset: str | None = None
    config: str | None = None
    """The config file that supplied the dataset's options, if any."""
    batch_id: str | None = None
    reference: str | None = None
    checks: tuple[CheckResult, ...]
    profile: Profile
    load: StatedLoad | None = None
    """How the batch was compared, if it was."""
    load_reason: str | None = None
    """Why that load was inferred, if the options did not set one."""
    load_is_unclear: bool = False
    """Whether the load could not be inferred, so that the batch is held until it is set."""
    first_load: bool = False
    """Whether there were no earlier rows, so that nothing was compared."""
    changes: RowChanges | None = None
    causes: tuple[Cause, ...] = ()
    run_id: int | None = None
    """The run's number in the ledger, if it was recorded."""
    fingerprint: str | None = None
    """The hash that identifies the data in the ledger. None without a ledger."""
    release: Decision | None = None
    rejection: Decision | None = None
    release_command: str | None = None
    """The command that releases the batch, if it is quarantined in a ledger."""
    reject_command: str | None = None
    labels: Mapping[str, str] = {}
    """Display names of the reported rows, by `label_key`. They are row values, like `examples`."""
    missing_layers: tuple[str, ...] = ()
    layers: Mapping[str, "Report"] = {}
    """For a delivery, the report of each layer. `checks` then aggregates over the layers."""

    @property
    def verdict(self) -> Verdict:
        """`pass`, `skip` or `fail`: the worst that any check gave."""
        verdict = worst(check.verdict for check in self.checks)
        return verdict if verdict.holds else Verdict.PASS

    @property
    def features(self) -> int:
        return self.profile.features

    @property
    def metrics(self) -> dict[str, int | float]:
        """Values by metric name. What was not measured is absent."""
        return {m.metric: m.value for check in self.checks for m in check.measurements}

    @property
    def warnings(self) -> list[str]:
        from_checks = (warning for check in self.checks for warning in check.warnings)
        return list(dict.fromkeys([*from_checks, *self.profile.notes]))

    @property
    def worst_first(self) -> list[CheckResult]:
        """The checks by falling severity, with the unevaluated ones last."""
        order = [*reversed(Verdict), None]
        return sorted(self.checks, key=lambda check: order.index(check.verdict))

    @property
    def diagnosis(self) -> list[Cause]:
        """The causes found by diagnosis. The others only repeat a check's message."""
        return [cause for cause in self.causes if cause.kind in get_args(_Diagnosed)]

    @property
    def why(self) -> str:
        """One line on why the batch is held. Empty if it passes."""
        return "; ".join(f"{c.name}: {c.message}" for c in self.worst_first if c.holds)

    def check(self, name: str) -> CheckResult:
        return {check.name: check for check in self.checks}[name]

    def with_notes(self, *notes: str) -> "Report":
        return self.model_copy(
            update={"profile": self.profile.merge(Profile.remarking(notes=notes))}
        )

    @property
    def row_values(self) -> RowValues:
        return RowValues(
            examples={check.name: check.examples for check in self.checks if check.examples},
            labels=self.labels,
            layers={n: own for n, layer in self.layers.items() if (own := layer.row_values)},
        )

    def with_values(self, values: RowValues) -> "Report":
        """A copy with its examples and labels replaced by `values`."""
        checks = tuple(
            check.model_copy(update={"examples": values.examples.get(check.name, ())})
            for check in self.checks
        )
        layers = {
            name: layer.with_values(values.layers.get(name, RowValues()))
            for name, layer in self.layers.items()
        }
        return self.model_copy(update={"checks": checks, "labels": values.labels, "layers": layers})

    def without_values(self) -> "Report":
        return self.with_values(RowValues())

    def decided(
        self, *, release: Decision | None = None, rejection: Decision | None = None
    ) -> "Report":
        """A copy with its decision replaced, in every layer too."""
        decisions = {"release": release, "rejection": rejection}
        layers = {name: layer.decided(**decisions) for name, layer in self.layers.items()}
        return self.model_copy(update={**decisions, "layers": layers})

    def to_dict(self) -> dict[str, Any]:
        """The object that `--format json` prints."""
        groups = self.profile.groups
        extent = groups[0].extent if groups else None
        internal: dict[str, Any] = {
            "grounds": True,
            "breached": True,
            "found_earlier": True,
            "offenders": {"__all__": {"position"}},
            "measurements": {"__all__": {"additive"}},
        }
        found = {
            "verdict": self.verdict.value,
            "features": self.features,
            "metrics": self.metrics,
            "checks": [check.model_dump(mode="json", exclude=internal) for check in self.checks],
            **self.model_dump(mode="json", include=_PUBLIC_FIELDS),
            "warnings": self.warnings,
            "crs": groups[0].crs.label if groups else None,
            "bounds": list(extent.bounds) if extent else None,
            "geometry_types": dict(self.profile.types),
        }
        if self.layers:
            found["layers"] = {name: own.to_dict() for name, own in self.layers.items()}
        return found

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)
