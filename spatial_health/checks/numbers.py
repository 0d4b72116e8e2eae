"""Judges the values of signals against what is usual, or against a user's threshold."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import History
from spatial_health.checks.naming import Named
from spatial_health.checks.signals import SIGNALS
from spatial_health.common.wording import without_noise
from spatial_health.compare.constants import FEW
from spatial_health.model.report import CauseKind


class Explanation(NamedTuple):
    message: str
    rows: Sequence[Named] = ()
    examples: Sequence[str] = ()
    """Values of rows, which the message must not have."""


@dataclass(frozen=True, eq=False)
class Number:
    """One value of a signal."""

    name: str
    """Its signal, in `signals.py`."""
    value: float
    """Higher is worse."""
    explain: Callable[[float], Explanation]
    """Builds the message from the typical value. Called only on a breach or a warning."""
    part: str = ""
    """Tells apart the numbers that share a metric."""
    column: str = ""
    level: limits.Level | None = None
    """None for an amount of change."""
    default: limits.Amount | None = None
    kind: CauseKind | None = None
    threshold: str | None = None
    """These three in place of those that its signal has."""
    rows: int | None = None
    """The denominator, if it is a share."""
    noise: float = 0
    """For an amount, its sampling noise. For a level, its standard error."""
    swing: float = 0
    """How far an amount goes up and down in a live snapshot."""
    shown: Callable[[float, float], float] | None = None
    """Given a value and the typical one, it gives the value as the metric and the threshold have it."""
    always_adds_up: bool = False
    """Whether a limit that is set also holds for small steps together."""
    holds: bool = True
    """False if passing a learned limit only warns. A threshold that the user sets still holds."""
    warns: bool = False
    """Whether it warns of a few rows that are within its limit."""

    @property
    def key(self) -> str:
        return " ".join(filter(None, (self.name, self.part, self.column)))

    @property
    def limit_name(self) -> str:
        return self.threshold or SIGNALS[self.name].threshold or f"max_{self.name}"

    @property
    def amount(self) -> limits.Amount:
        return self.default or SIGNALS[self.name].amount

    def as_metric(self, value: float, typical: float) -> float:
        """By default, a factor is how many times, and a level how far it is from the typical one."""
        if self.shown:
            value = self.shown(value, typical)
        elif not self.level:
            value += self.name.endswith("_factor")
        elif self.level.is_share:
            value = max(value - typical, self.level.both_ways * (typical - value), 0)
        else:
            value = max(value / typical, self.level.both_ways * typical / value)
        return without_noise(value)


@dataclass(frozen=True, eq=False)
class Judged:
    number: Number
    value: float
    limit: float | None
    """Both as the metric has them. None if there is nothing to tell what is usual."""
    origin: str
    typical: float
    warns: bool
    remembered: dict[str, tuple[float, bool]] = field(default_factory=dict)
    """For the ledger, by key: a value, and whether it was past its limit."""
    since: str = ""
    """If small steps have added up, since when."""

    @property
    def breached(self) -> bool:
        return self.limit is not None and self.value > self.limit


def as_it_is(value: float, typical: float) -> float:
    return value


def judge(
    evidence: Evidence,
    numbers: Callable[[Evidence], Iterable[Number]],
    anchor: Evidence | None = None,
) -> list[Judged]:
    """Amounts are also judged against the `anchor`, or the evidence's own, to catch slow damage."""
    older = anchor or evidence.anchor
    own = list(numbers(evidence))
    levels = sum(bool(number.level) for number in own)
    found = {number.key: _judged(evidence, number, levels) for number in own}
    if not older or any(each.breached for each in found.values()):
        return list(found.values())
    for number in numbers(older):
        if number.level or number.amount.grows or not number.holds:
            continue
        if number.limit_name in evidence.thresholds and not number.always_adds_up:
            continue
        if evidence.turnover and not number.swing:  # a live one keeps too few rows to follow
            continue
        if (total := _judged(older, number, levels)).breached:
            step = found[number.key].remembered if number.key in found else {}
            since = since_batch(older.reference_batch)
            found[number.key] = replace(total, since=since, remembered=step | total.remembered)
    return list(found.values())


def since_batch(batch_id: str | None) -> str:
    return f" since batch {batch_id}, an older accepted one"


def key_of(evidence: Evidence, key: str, *, is_level: bool = False) -> str:
    """What the ledger calls a number. A feed and a snapshot measure it differently."""
    return f"{'incremental' if is_level or evidence.is_increment else 'snapshot'} {key}"


def _judged(evidence: Evidence, number: Number, levels: int) -> Judged:
    key = key_of(evidence, number.key, is_level=bool(number.level))
    name = number.limit_name
    steps = evidence.steps if number.amount.adds_up and not number.level else 1
    if number.level:
        noise = limits.error_of_share(number.rows) if number.rows else number.noise
        past = evidence.seen(key)
        today = evidence.day
        usual = limits.of_level(
            past, number.level, number.value, levels=levels, today=today, noise=noise
        )
    else:
        usual = _of_amount(evidence, number, key, steps)
    typical = usual.typical if usual else number.value
    limit = None
    origin = ""
    value = number.as_metric(number.value, typical)
    warns = number.warns and number.value > typical
    # Without a typical value, only a level that its metric shows as it is can be held to a limit.
    if name in evidence.thresholds and (usual or number.shown is as_it_is):
        limit = evidence.thresholds[name]
        origin = f"set by {name}"
    elif usual and number.holds:
        limit = number.as_metric(usual.value, typical)
        origin = usual.origin
    elif usual:
        warns |= value > number.as_metric(usual.value, typical)
    breached = limit is not None and value > limit
    remembered = {
        key + (" for each batch" if (steps > 1) else ""): (number.value / steps, breached)
    }
    remembered = remembered if steps == 1 or breached else {}
    return Judged(number, value, limit, origin, typical, warns and not breached, remembered)


def _of_amount(evidence: Evidence, number: Number, key: str, steps: int) -> limits.Limit:
    """`steps` is the number of batches over which it has added up."""
    past = evidence.seen(key)
    amount = number.amount
    rows = number.rows
    is_live = evidence.turnover > 0
    # However small a live snapshot is, a few of its rows come and go.
    churn = limits.just_under(FEW, rows) if is_live and rows and amount.churns else 0
    noise = max(number.noise, number.swing, churn)

    def after(some: History) -> limits.Limit:
        return limits.of_amount(
            some, amount, today=evidence.day, rows=rows, noise=noise, is_live=is_live
        )

    limit = after(past)
    if steps == 1:
        return limit
    # The steps that are being added up must not widen the limit on their sum.
    quiet = [seen._replace(value=0) for seen in past[: steps - 1]] + past[steps - 1 :]
    total = max(limit.value, limits.CREEP * after(quiet).value, number.swing * math.sqrt(steps))
    total += steps * limits.pace(past, evidence.seen(f"{key} for each batch"), amount)
    return limits.Limit(total, limit.typical, f"for {steps} batches together")
