"""Judges each signal's value against its learned limit, or against a user's threshold."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import History
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.signals import SIGNALS
from spatial_health.common.wording import without_noise
from spatial_health.compare.constants import FEW
from spatial_health.model.report import CauseKind


class Explanation(NamedTuple):
    message: str
    rows: Sequence[OffendingRows] = ()
    examples: Sequence[str] = ()
    """Sample values from the rows. They must not appear in the message."""


@dataclass(frozen=True, eq=False)
class Number:
    """One value of a signal."""

    name: str
    """The signal's name, a key of `SIGNALS`."""
    value: float
    """Higher is worse."""
    explain: Callable[[float], Explanation]
    """Builds the message from the typical value. Called only on a breach or a warning."""
    part: str = ""
    """Distinguishes the numbers of one signal, such as "more" and "fewer" for the row count."""
    column: str = ""
    level: limits.Level | None = None
    """The settings for a level's limit, or None if the number is an amount."""
    default: limits.Amount | None = None
    kind: CauseKind | None = None
    threshold: str | None = None
    """`default`, `kind` and `threshold` override the signal's own."""
    rows: int | None = None
    """The denominator, if it is a share."""
    noise: float = 0
    """For an amount, its sampling noise. For a level, its standard error."""
    swing: float = 0
    """The normal fluctuation of an amount, as in a live snapshot. The margin is at least this."""
    shown: Callable[[float, float], float] | None = None
    """Converts (value, typical value) to the units of the metric and the threshold."""
    threshold_is_cumulative: bool = False
    """Whether a user's threshold also limits the cumulative change since an older edition."""
    holds: bool = True
    """If False, exceeding a learned limit only warns. A user's threshold still gives a breach."""
    warns: bool = False
    """Whether to warn when the value is above the typical one but within its limit."""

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
        """Convert to the metric's units. By default, a level is relative to its typical value."""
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
    """In the metric's units, like `value`. None if no limit applies, as without history."""
    origin: str
    typical: float
    warns: bool
    for_ledger: dict[str, tuple[float, bool]] = field(default_factory=dict)
    """What to store in the ledger: a mapping from key to (value, whether it breached)."""
    since: str = ""
    """For a cumulative breach, the message suffix that names the older batch."""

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
    """Judge each number. If none breaches, judge amounts against an older edition (`anchor`)."""
    older = anchor or evidence.anchor
    own = list(numbers(evidence))
    levels = sum(bool(number.level) for number in own)
    found = {number.key: _judged(evidence, number, levels) for number in own}
    if not older or any(each.breached for each in found.values()):
        return list(found.values())
    for number in numbers(older):
        if number.level or number.amount.grows or not number.holds:
            continue
        if number.limit_name in evidence.thresholds and not number.threshold_is_cumulative:
            continue
        if evidence.turnover and not number.swing:  # few rows of a live snapshot last that long
            continue
        if (total := _judged(older, number, levels)).breached:
            step = found[number.key].for_ledger if number.key in found else {}
            since = since_batch(older.reference_batch)
            found[number.key] = replace(total, since=since, for_ledger=step | total.for_ledger)
    return list(found.values())


def since_batch(batch_id: str | None) -> str:
    return f" since batch {batch_id}, an older accepted one"


def key_of(evidence: Evidence, key: str, *, is_level: bool = False) -> str:
    """A number's ledger key. It includes the load type, since each type measures differently."""
    return f"{'incremental' if is_level or evidence.is_increment else 'snapshot'} {key}"


def _judged(evidence: Evidence, number: Number, levels: int) -> Judged:
    key = key_of(evidence, number.key, is_level=bool(number.level))
    name = number.limit_name
    steps = evidence.steps if number.amount.is_cumulative and not number.level else 1
    if number.level:
        noise = _error_of_share(evidence, number.rows) if number.rows else number.noise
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
    # A threshold on a level needs a typical value, unless the metric is the raw value.
    if name in evidence.thresholds and (usual or number.shown is as_it_is):
        limit = evidence.thresholds[name]
        origin = f"set by {name}"
    elif usual and number.holds:
        limit = number.as_metric(usual.value, typical)
        origin = usual.origin
    elif usual:
        warns |= value > number.as_metric(usual.value, typical)
    breached = limit is not None and value > limit
    for_ledger = {
        key + (" for each batch" if (steps > 1) else ""): (number.value / steps, breached)
    }
    for_ledger = for_ledger if steps == 1 or breached else {}
    return Judged(number, value, limit, origin, typical, warns and not breached, for_ledger)


def _error_of_share(evidence: Evidence, rows: int) -> float:
    """The standard error of a share minus its usual value, which is noisy too after few rows."""
    earlier = sum(past.profile.features for past in evidence.recorded.batches) or math.inf
    return limits.error_of_share(rows) * math.sqrt(1 + evidence.batch.features / earlier)


def _of_amount(evidence: Evidence, number: Number, key: str, steps: int) -> limits.Limit:
    """The limit on an amount that has accumulated over `steps` batches."""
    past = evidence.seen(key)
    amount = number.amount
    rows = number.rows
    is_live = evidence.turnover > 0
    # Even a small live snapshot gains and loses a few rows in each edition.
    churn = limits.just_under(FEW, rows) if is_live and rows and amount.churns else 0
    noise = max(number.noise, number.swing, churn)

    def after(some: History) -> limits.Limit:
        return limits.of_amount(
            some, amount, today=evidence.day, rows=rows, noise=noise, is_live=is_live
        )

    limit = after(past)
    if steps == 1:
        return limit
    # Zero the batches inside the sum, so that they cannot widen their own cumulative limit.
    quiet = [seen._replace(value=0) for seen in past[: steps - 1]] + past[steps - 1 :]
    total = max(limit.value, limits.CREEP * after(quiet).value, number.swing * math.sqrt(steps))
    total += steps * limits.pace(past, evidence.seen(f"{key} for each batch"), amount)
    return limits.Limit(total, limit.typical, f"for {steps} batches together")
