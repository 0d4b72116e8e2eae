"""How `values` speaks of a column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common.samples import LARGE_SAMPLE, sample_rows
from spatial_health.common.wording import EXAMPLES, example, percent
from spatial_health.compare.forms import Values
from spatial_health.editions.edition import Edition
from spatial_health.model.report import ColumnView

DAMAGED = "damaged_values_ratio"


def number_of(
    column: str, part: str, explain: Callable[[float], Explanation], /, **more: Any
) -> Number:
    fields: dict[str, Any] = {"name": DAMAGED} | more
    return Number(part=f"{part} {column}".strip(), about=column, explain=explain, **fields)


def examples(column: str, *sides: Values) -> list[str]:
    """A few distinct values, or pairs of an earlier and a later one."""
    rows = sorted({*zip(*(own[:1000].texts for own in sides), strict=True)})
    return [f"{column}: {' → '.join(map(example, row))}" for row in rows[:EXAMPLES]]


def sample(edition: Edition, column: str) -> Values:
    return Values(edition.values(column, sample_rows(len(edition), LARGE_SAMPLE)))


def before_and_after(name: str, before: Values, after: Values) -> ColumnView:
    """It is stored with the run, so it has no value."""

    def facts(own: Values) -> dict[str, str]:
        counts = np.unique(own.hashes[own.filled], return_counts=True)[1]
        return {
            "rows with a value": percent(float(own.filled.mean())),
            "distinct values": percent(own.distinct / max(counts.sum(), 1)),
            "most common value": percent(counts.max(initial=0) / max(counts.sum(), 1)),
            "longest text": f"{own.lengths.max():.0f}",
        }

    then, now = facts(before), facts(after)
    return ColumnView(name=name, facts=tuple((fact, then[fact], now[fact]) for fact in then))
