"""Judges the values of signals against what is usual, or against a user's threshold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from spatial_health.checks import limits, signals
from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import figure, first_few, percent, without_noise
from spatial_health.model.report import Cause, CauseKind, Measurement

if TYPE_CHECKING:
    from spatial_health.checks.naming import Named

_MOST_WARNINGS = 5


@dataclass(frozen=True)
class Explanation:
    """What is said of a number that is past its limit."""

    message: str
    rows: "Sequence[Named]" = ()
    examples: Sequence[str] = ()
    """Values of rows, which the message must not have."""


@dataclass(frozen=True, kw_only=True)
class Number:
    """One value of a signal."""

    name: str
    """Its signal, in `signals.py`."""
    part: str = ""
    """Tells apart the numbers that share a metric, such as those of each column."""
    about: str = ""
    """The column that it is about, if any."""
    value: float
    """Higher is worse."""
    level: limits.Level | None = None
    """None for an amount of change."""
    default: limits.Amount | None = None
    kind: CauseKind | None = None
    """Both in place of those that its signal has."""
    rows: int | None = None
    """The denominator, if it is a share."""
    noise: float = 0
    """For an amount, its sampling noise. For a level, its standard error."""
    swing: float = 0
    """How far an amount goes up and down in a live snapshot."""
    shown: Callable[[float, float], float] | None = None
    """Given a value and the typical one, it gives the value as the metric and the threshold have it."""
    threshold: str | None = None
    always_adds_up: bool = False
    """Whether a limit that is set also holds for small steps together."""
    holds: bool = True
    """False if passing a learned limit only warns. A threshold that the user sets still holds."""
    warns: bool = False
    """Whether it warns of a few rows that are within its limit."""
    explain: Callable[[float], Explanation]
    """Builds the message from the typical value. Called only on a breach or a warning."""

    @property
    def key(self) -> str:
        return f"{self.name} {self.part}".strip()

    @property
    def limit_name(self) -> str:
        return self.threshold or f"max_{self.name}"

    @property
    def amount(self) -> limits.Amount:
        return self.default or signals.SIGNALS[self.name].amount or limits.Amount()

    def as_metric(self, value: float, typical: float) -> float:
        """By default, a factor is how many times, and a level how far it is from the typical one."""
        if self.shown:
            return without_noise(self.shown(value, typical))
        if not self.level:
            return without_noise(value + self.name.endswith("_factor"))
        if self.level.is_share:
            return without_noise(
                abs(value - typical) if self.level.both_ways else max(value - typical, 0)
            )
        return without_noise(max(value / typical, self.level.both_ways * typical / value))


@dataclass(frozen=True, eq=False)
class Judged:
    number: Number
    value: float
    limit: float | None
    """Both as the metric has them. None if there is nothing to tell what is usual."""
    origin: str = ""
    typical: float = 0
    since: str = ""
    """If small steps have added up, since when."""
    remembered: Sequence[tuple[str, float, bool]] = ()
    """What the ledger is to keep: keys, values, and whether each was past its limit."""
    warns: bool = False

    @property
    def breached(self) -> bool:
        return self.limit is not None and self.value > self.limit

    @property
    def excess(self) -> tuple[bool, float]:
        return self.breached, self.value - (self.limit or 0) if self.breached else self.value


def judge(
    evidence: Evidence,
    numbers: Callable[[Evidence], Iterable[Number]],
    anchor: Evidence | None = None,
) -> list[Judged]:
    """Amounts are also judged against the `anchor`, or the evidence's own, to catch slow damage."""
    older, own = anchor or evidence.anchor, list(numbers(evidence))
    levels = sum(bool(number.level) for number in own)
    found = {n.key: _judged(evidence, n, _limit(evidence, n, levels)) for n in own}
    if older and not any(each.breached for each in found.values()):
        for number in numbers(older):
            if number.level or number.amount.grows or not number.holds:
                continue
            if number.limit_name in evidence.thresholds and not number.always_adds_up:
                continue
            if evidence.turnover and not number.swing:  # a live one keeps too few rows to follow
                continue
            if (total := _judged(older, number, _limit(older, number, levels))).breached:
                since = f" since batch {older.reference_batch}, an older accepted one"
                step = found[number.key].remembered if number.key in found else ()
                found[number.key] = replace(
                    total, since=since, remembered=[*step, *total.remembered]
                )
    return list(found.values())


def key_of(evidence: Evidence, key: str, *, is_level: bool = False) -> str:
    """What the ledger calls a number. A feed and a snapshot measure it differently."""
    return f"{'incremental' if is_level or evidence.is_increment else 'snapshot'} {key}"


def _key_and_steps(evidence: Evidence, number: Number) -> tuple[str, int]:
    """`steps` is the number of batches over which it has added up."""
    adds_up = not number.level and number.amount.adds_up
    key = key_of(evidence, number.key, is_level=bool(number.level))
    return key, evidence.steps if adds_up else 1


def _limit(evidence: Evidence, number: Number, levels: int) -> limits.Limit | None:
    key, steps = _key_and_steps(evidence, number)
    history = evidence.seen(key)
    if level := number.level:
        noise = 0.5 / number.rows**0.5 if number.rows else number.noise
        return limits.of_level(
            history, level, number.value, levels=levels, today=evidence.day, noise=noise
        )

    def after(past: Sequence[limits.Seen]) -> limits.Limit:
        noise = max(number.noise, number.swing)
        if evidence.turnover and number.rows and number.amount.churns:
            noise = max(noise, (limits.LIVE_MIN_ROWS - 0.5) / number.rows)
        return limits.of_amount(
            past,
            number.amount,
            today=evidence.day,
            rows=number.rows,
            noise=noise,
            is_live=bool(evidence.turnover),
        )

    if steps == 1:
        return after(history)
    # The steps that are being added up must not widen the limit on their sum.
    quiet = [replace(seen, value=0) for seen in history[: steps - 1]] + history[steps - 1 :]
    total = max((limit := after(history)).value, limits.CREEP * after(quiet).value)
    total = max(total, number.swing * steps**0.5)
    total += steps * limits.pace(history, evidence.seen(f"{key} for each batch"), number.amount)
    return replace(limit, value=total, origin=f"for {steps} batches together")


def _judged(evidence: Evidence, number: Number, limit: limits.Limit | None) -> Judged:
    typical, threshold = limit.typical if limit else number.value, number.limit_name
    found = Judged(number, number.as_metric(number.value, typical), None, typical=typical)
    # Without a typical value, only a level that its metric shows as it is can be held to a limit.
    if threshold in evidence.thresholds and (limit or number.shown is as_it_is):
        found = replace(found, limit=evidence.thresholds[threshold], origin=f"set by {threshold}")
    elif limit:
        found = replace(found, limit=number.as_metric(limit.value, typical), origin=limit.origin)
        if not number.holds:
            found = replace(found, limit=None, warns=found.breached)
    if number.warns and number.value > typical and not found.breached:
        found = replace(found, warns=True)
    key, steps = _key_and_steps(evidence, number)
    if steps > 1 and not found.breached:
        return found
    key += " for each batch" * (steps > 1)
    return replace(found, remembered=[(key, number.value / steps, found.breached)])


def as_it_is(value: float, typical: float) -> float:
    return value


def worst_first(judged: Iterable[Judged]) -> list[Judged]:
    """The breaches, by how many times each is past its limit."""
    breaches = (each for each in judged if each.breached)
    return sorted(breaches, key=lambda each: -each.value / (each.limit or 1e-9))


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
    order = [each.number.name for each in judged]
    worst = {each.number.name: each for each in reversed(worst_first(judged))}.values()
    explained = [
        (j, j.number.explain(j.typical))
        for j in sorted(worst, key=lambda j: order.index(j.number.name))
    ]
    more.setdefault("measurements", measurements(judged))
    return finding_from(judged, explained, summary, **more)


def finding_from(
    judged: Sequence[Judged],
    explained: Sequence[tuple[Judged, Explanation]],
    summary: str,
    *,
    most: int = 20,
    **more: Any,
) -> Finding:
    remembered = [entry for each in judged for entry in each.remembered]
    about = {each.number.about for each, _ in explained} - {""}
    warning = [each for each in judged if each.warns and each.number.about not in about]
    warned = [each.number.explain(each.typical) for each in warning[:_MOST_WARNINGS]]
    fields: dict[str, Any] = {
        "numbers": {key: value for key, value, _ in remembered},
        "unusual": [key for key, _, breached in remembered if breached],
        "warnings": [*more.pop("warnings", ()), *map(_with_names, warned)],
        "examples": [
            text for own in (*(t for _, t in explained[:most]), *warned) for text in own.examples
        ],
    }
    if explained:
        from spatial_health.checks import naming

        first, said = explained[0][0].number, explained[0][1].message + explained[0][0].since
        fields |= naming.fields([named for _, each in explained for named in each.rows])
        said = said if first.about else said[0].upper() + said[1:]
        advice = signals.advice(kind := first.kind or signals.SIGNALS[first.name].kind)
        fields |= {"causes": [Cause(kind=kind, message=f"{said}. {advice}")], "next_step": advice}
    said_of: dict[str, str] = {}
    for each, own in explained:  # two limits may be on one thing
        said_of.setdefault(own.message + each.since, _limit_in_words(each))
    message = first_few([f"{what} ({limit})" for what, limit in said_of.items()], most, "; ")
    return Finding(
        message
        or first_few(fields["warnings"][-len(warned) :] if warned else [], 1, "; ")
        or summary,
        **fields | more,
    )


def _with_names(explained: Explanation) -> str:
    """A few rows are named, since a warning has no offenders."""
    few = [some for some in explained.rows if len(some.rows) <= _MOST_WARNINGS]
    names = [name for some in few for name in some.edition.names(some.rows) if name]
    return explained.message + f": {', '.join(names)}" * bool(names)


def _limit_in_words(judged: Judged) -> str:
    assert judged.limit is not None
    number = judged.number
    if number.name.endswith(("_factor", "_count")):
        return f"limit {figure(judged.limit, judged.value)}, {judged.origin}"
    of_a_level = " from that" * bool(number.level and not number.shown)
    return f"limit {percent(judged.limit, judged.value)}{of_a_level}, {judged.origin}"
