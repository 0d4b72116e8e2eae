"""How `values` shows a column."""

from collections.abc import Iterator

from spatial_health.common.samples import LARGE_SAMPLE, SMALL_SAMPLE, sample_rows
from spatial_health.common.wording import EXAMPLES, example, percent
from spatial_health.compare.forms import Values
from spatial_health.editions.edition import Edition
from spatial_health.model.report import ColumnView

DAMAGED = "damaged_values_ratio"
_FACTS = "rows with a value", "distinct values", "most common value", "longest text"


def examples(column: str, *sides: Values) -> list[str]:
    """A few distinct values, or pairs of an earlier and a later one."""
    rows = sorted({*zip(*(own[:SMALL_SAMPLE].texts for own in sides), strict=True)})
    return [f"{column}: {' → '.join(map(example, row))}" for row in rows[:EXAMPLES]]


def sample(edition: Edition, column: str, most: int = LARGE_SAMPLE) -> Values:
    return Values(edition.values(column, sample_rows(len(edition), most)))


def before_and_after(name: str, *sides: tuple[Edition, str]) -> ColumnView:
    """It is stored with the run, so it has no value."""

    def facts(own: Values) -> Iterator[str]:
        yield percent(float(own.filled.mean()))
        yield from (
            percent(n / max(own.filled.sum(), 1)) for n in (own.distinct, own.commonest.sum())
        )
        yield f"{own.lengths.max():.0f}"

    then, now = (facts(sample(*side)) for side in sides)
    return ColumnView(name=name, facts=tuple(zip(_FACTS, then, now, strict=True)))
