"""Turns judged numbers into a finding. Nothing here changes a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from spatial_health.checks import naming, signals
from spatial_health.checks.base import Finding
from spatial_health.checks.numbers import Explanation, Judged
from spatial_health.common.wording import figure, first_few, percent
from spatial_health.model.report import Cause, Measurement

MOST_TOLD = 5


def finding_of(judged: Sequence[Judged], summary: str = "") -> Finding:
    """Build a finding. Its message lists the breaches, or else the first warning, or `summary`."""
    explained = {each: each.number.explain(each.typical) for each in breaches(judged)}
    columns = {each.number.column for each in explained} - {""}
    warning = [each for each in judged if each.warns and each.number.column not in columns]
    warned = [each.number.explain(each.typical) for each in warning[:MOST_TOLD]]
    said: dict[str, str] = {}
    for each, own in explained.items():  # two numbers can have the same message
        said.setdefault(own.message, f"{own.message}{each.since} ({_limit_in_words(each)})")
    warnings = [*map(_with_names, warned)]
    told = [*explained.values()][:MOST_TOLD]
    for_ledger = {key: entry for each in judged for key, entry in each.for_ledger.items()}
    found = Finding(
        first_few([*said.values()], MOST_TOLD, "; ") or first_few(warnings, 1, "; ") or summary,
        _measurements(judged),
        numbers={key: value for key, (value, _) in for_ledger.items()},
        unusual=[key for key, (_, breached) in for_ledger.items() if breached],
        warnings=warnings,
        examples=[text for own in (*told, *warned) for text in own.examples],
    )
    if not explained:
        return found
    first = next(iter(explained))
    kind = first.number.kind or signals.SIGNALS[first.number.name].kind
    says = told[0].message + first.since
    advice = signals.advice(kind)
    says = says if first.number.column else says[0].upper() + says[1:]
    found = replace(found, causes=[Cause(kind=kind, message=f"{says}. {advice}")], next_step=advice)
    return naming.added_to(found, [some for own in explained.values() for some in own.rows])


def breaches(judged: Iterable[Judged]) -> list[Judged]:
    """One breach per signal (the worst) and per column (the first, which is the most specific).
    Columns come first, worst first."""

    def severity(each: Judged) -> float:
        return each.value / (each.limit or 1e-9)

    found: dict[str, Judged] = {}
    for each in (each for each in judged if each.breached):
        first = found.setdefault(about := each.number.column or each.number.name, each)
        found[about] = first if each.number.column else max(first, each, key=severity)
    return sorted(found.values(), key=lambda each: -severity(each) if each.number.column else 0)


def _measurements(judged: Iterable[Judged]) -> list[Measurement]:
    """One measurement per metric, from the worst of the numbers that share it."""

    def excess(each: Judged) -> tuple[bool, float]:
        return each.breached, each.value - (each.limit or 0) * each.breached

    worst: dict[str, Judged] = {}
    for each in judged:
        worst[each.number.name] = max(each, worst.get(each.number.name, each), key=excess)
    return [
        Measurement(metric=f"gis.spatial.{name}", value=each.value, maximum=each.limit)
        for name, each in worst.items()
    ]


def _with_names(explained: Explanation) -> str:
    """The message, plus the rows' ids if they are few, since a warning has no offender list."""
    few = [some for some in explained.rows if len(some.rows) <= MOST_TOLD]
    names = [name for some in few for name in some.edition.names(some.rows) if name]
    return explained.message + (f": {', '.join(names)}" if names else "")


def _limit_in_words(judged: Judged) -> str:
    number = judged.number
    limit = judged.limit or 0
    if number.name.endswith("_factor"):
        return f"limit {figure(limit, judged.value)} times, {judged.origin}"
    of_a_level = " above or below the usual" if (number.level and not number.shown) else ""
    return f"limit {percent(limit, judged.value)}{of_a_level}, {judged.origin}"
