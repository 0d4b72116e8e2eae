"""Examples and summary statistics that the `values` check shows for a column."""

from collections.abc import Iterator

from spatial_health.common.samples import LARGE_SAMPLE, SMALL_SAMPLE, sample_rows
from spatial_health.common.wording import EXAMPLES, example, percent
from spatial_health.compare.forms import Values
from spatial_health.editions.edition import Edition
from spatial_health.model.report import ColumnView

DAMAGED = "damaged_values_ratio"
_FACTS = "rows with a value", "distinct values", "most common value", "longest text"


def examples(column: str, *sides: Values) -> list[str]:
    """Format a few distinct values, or "earlier → later" pairs if two sides are given."""
    rows = sorted({*zip(*(own[:SMALL_SAMPLE].texts for own in sides), strict=True)})
    return [f"{column}: {' → '.join(map(example, row))}" for row in rows[:EXAMPLES]]


def sample(edition: Edition, column: str, most: int = LARGE_SAMPLE) -> Values:
    return Values(edition.values(column, sample_rows(len(edition), most)))


def before_and_after(name: str, *sides: tuple[Edition, str]) -> ColumnView:
    """Summary statistics for both sides. No raw values, since the result is stored with the run."""

    def facts(own: Values) -> Iterator[str]:
        yield percent(float(own.filled.mean()))
        yield from (
            percent(n / max(own.filled.sum(), 1)) for n in (own.distinct, own.commonest.sum())
        )
        yield f"{own.lengths.max():.0f}"

    then, now = (facts(sample(*side)) for side in sides)
    return ColumnView(name=name, facts=tuple(zip(_FACTS, then, now, strict=True)))
