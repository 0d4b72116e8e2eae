"""The numbers that checks make of a comparison, each set against what is usual or a user's limit.

A number has the metric `gis.spatial.NAME` and the threshold `max_NAME`, unless it says otherwise.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from spatial_health.checks import allowances, usual
from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import figure, first_few, percent
from spatial_health.model.report import Cause, CauseKind, Measurement

if TYPE_CHECKING:
    from spatial_health.checks.naming import Named


def learned(description: str, metric: str | None = None, **limits: Any) -> Any:
    """A threshold that follows the dataset's history, unless it is set.

    `metric` is the one that has a limit wherever the threshold applies, if it is not its namesake.
    """
    return Field(
        None, ge=0, description=description, json_schema_extra={"metric": metric}, **limits
    )


@dataclass(frozen=True)
class Told:
    """What is said of a number that is past its limit."""

    message: str
    rows: "Sequence[Named]" = ()


@dataclass(frozen=True, kw_only=True)
class Number:
    name: str
    part: str = ""
    """Tells apart the numbers that share a metric, such as those of each column."""
    about: str = ""
    """The column that it is about, if any."""
    allowance: usual.Allowance | None = None
    may_be_usual: bool = False
    """Whether too little is known to call it a fault."""
    value: float
    """Higher is worse."""
    rows: int | None = None
    """What it is a share of."""
    chance: Callable[[float], float] = lambda typical: 0
    """How far above a typical value it may lie by chance."""
    swing: float = 0
    """How far it goes up and down in a live snapshot."""
    shown: Callable[[float, float], float] = lambda value, typical: value
    """A value as the metric and the threshold have it."""
    is_relative: bool = False
    """Whether `shown` means nothing until there is a typical value."""
    threshold: str | None = None
    always_adds_up: bool = False
    """Whether a limit that is set also holds for small steps together."""
    tell: Callable[[float], Told]
    """Given the typical value. Called only on a breach."""
    kind: CauseKind
    advice: str
    """What usually lies behind a breach."""

    @property
    def key(self) -> str:
        return f"{self.name} {self.part}".strip()

    @property
    def limit_name(self) -> str:
        return self.threshold or f"max_{self.name}"


@dataclass(frozen=True, eq=False)
class Judged:
    number: Number
    value: float
    limit: float | None
    """Both as shown. None if there is nothing to tell what is usual."""
    origin: str = ""
    typical: float = 0
    since: str = ""
    """If small steps have added up, since when."""
    remembered: Sequence[tuple[str, float, bool]] = ()
    """What the ledger is to keep: keys, values, and whether each was past its limit."""

    @property
    def breached(self) -> bool:
        return self.limit is not None and self.value > self.limit

    def excused(self) -> "Judged":
        """A copy without a limit, which is therefore no breach."""
        return replace(self, limit=None, remembered=[(k, v, False) for k, v, _ in self.remembered])

    @property
    def excess(self) -> tuple[bool, float]:
        return self.breached, self.value - (self.limit or 0) if self.breached else self.value


def judge(evidence: Evidence, numbers: Callable[[Evidence], Iterable[Number]]) -> list[Judged]:
    """Those of the batch against its reference. So that small steps cannot add up unseen, they are
    worked out against an older accepted edition too."""
    found = {n.key: _judged(evidence, n, evidence.steps) for n in numbers(evidence)}
    if (older := evidence.anchor) and not any(each.breached for each in found.values()):
        for number in numbers(older):
            if _allowance(evidence, number).grows:
                continue
            if number.limit_name in evidence.thresholds and not number.always_adds_up:
                continue
            if evidence.turnover and not number.swing:  # a live one keeps too few rows to follow
                continue
            if (total := _judged(older, number, older.steps)).breached:
                since = f" since batch {older.reference_batch}, an older accepted one"
                step = found[number.key].remembered if number.key in found else ()
                found[number.key] = replace(
                    total, since=since, remembered=[*step, *total.remembered]
                )
    return list(found.values())


def _allowance(evidence: Evidence, number: Number) -> usual.Allowance:
    table = allowances.SNAPSHOT if evidence.load == "snapshot" else allowances.FEED
    return number.allowance or table.get(number.key) or table[number.name]


def _judged(evidence: Evidence, number: Number, steps: int) -> Judged:
    key, allowance = f"{evidence.load} {number.key}", _allowance(evidence, number)
    history = evidence.seen(key)
    if number.limit_name in evidence.thresholds:  # it applies as soon as there is a typical value
        allowance = replace(allowance, needs=min(allowance.needs, 1))
    limit_after = partial(
        usual.limit,
        allowance=allowance,
        today=evidence.day,
        rows=number.rows,
        chance=lambda typical: max(number.chance(typical), number.swing),
    )
    if (limit := limit_after(history)) and steps > 1:
        # The steps that are being added up must not widen the limit on their sum.
        quiet = [replace(seen, value=0) for seen in history[: steps - 1]] + history[steps - 1 :]
        before = limit_after(quiet) or limit
        total = max(limit.value, usual.CREEP * before.value, number.swing * steps**0.5)
        key = f"{key} for each batch"
        total += steps * usual.pace(history, evidence.seen(key), allowance)
        limit = replace(limit, value=total, origin=f"for {steps} batches together")
    typical = limit.typical if limit else number.value
    value = round(number.shown(number.value, typical), 9)
    judged = Judged(number, value, None, typical=typical)
    if (threshold := number.limit_name) in evidence.thresholds and not (
        limit is None and number.is_relative
    ):
        allowed = evidence.thresholds[threshold]
        judged = replace(judged, limit=allowed, origin=f"set by {threshold}")
    elif limit:
        highest = round(number.shown(limit.value, typical), 9)
        judged = replace(judged, limit=highest, origin=limit.origin)
    if steps > 1 and not judged.breached:
        return judged
    return replace(judged, remembered=[(key, number.value / steps, judged.breached)])


def measurements(judged: Iterable[Judged]) -> list[Measurement]:
    """Of the numbers that share a metric, the worst."""
    worst: dict[str, Judged] = {}
    for each in judged:
        worst[each.number.name] = max(
            each, worst.get(each.number.name, each), key=lambda j: j.excess
        )
    return [
        Measurement(metric=f"gis.spatial.{name}", value=each.value, maximum=each.limit)
        for name, each in worst.items()
    ]


def finding_of(judged: Sequence[Judged], summary: str, **more: Any) -> Finding:
    """The message has each breach, with its limit and where that came from, or else `summary`."""
    breaches = sorted(
        (each for each in judged if each.breached), key=lambda j: j.excess, reverse=True
    )
    order = [each.number.name for each in judged]
    worst = {each.number.name: each for each in reversed(breaches)}.values()
    told = [
        (j, j.number.tell(j.typical))
        for j in sorted(worst, key=lambda j: order.index(j.number.name))
    ]
    more.setdefault("measurements", measurements(judged))
    return told_finding(judged, told, summary, **more)


def told_finding(
    judged: Sequence[Judged],
    told: Sequence[tuple[Judged, Told]],
    summary: str,
    *,
    most: int = 20,
    **more: Any,
) -> Finding:
    remembered = [entry for each in judged for entry in each.remembered]
    fields: dict[str, Any] = {
        "numbers": {key: value for key, value, _ in remembered},
        "unusual": [key for key, _, breached in remembered if breached],
    }
    if told:
        from spatial_health.checks import naming

        first, said = told[0][0].number, told[0][1].message + told[0][0].since
        fields |= naming.fields([named for _, each in told for named in each.rows])
        fields["causes"] = [
            Cause(
                kind=first.kind,
                message=f"{said[0] if first.about else said[0].upper()}{said[1:]}. {first.advice}",
            )
        ]
        fields["next_step"] = first.advice
    limits: dict[str, str] = {}
    for each, own in told:  # two limits may be on one thing
        limits.setdefault(own.message + each.since, _limit(each))
    message = first_few([f"{what} ({limit})" for what, limit in limits.items()], most, "; ")
    return Finding(message or summary, **fields | more)


def _limit(judged: Judged) -> str:
    assert judged.limit is not None
    shown = figure if judged.number.name.endswith(("_factor", "_count")) else percent
    return f"limit {shown(judged.limit, judged.value)}, {judged.origin}"
