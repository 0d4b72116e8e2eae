"""Statistics of whole columns, which the ledger keeps. They are worked out from the row summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from spatial_health.measures.summaries import SUMMARIES, Summaries, has_summaries
from spatial_health.model.base import Frozen, State
from spatial_health.model.profile import Profile

SAMPLE_ROWS = 50_000
FEWEST_VALUES = 20
"""Statistics of fewer values would give single rows away, and so would a category that fewer share."""
_MOST_CATEGORIES, _LONGEST_CATEGORY, _SKETCH = 20, 60, 48


class ColumnStatistics(Frozen):
    """Shares are of the rows that have a value."""

    rows: int = 0
    filled: int = 0
    traits: Mapping[str, float] = {}
    placeholders: Mapping[str, float] = {}
    commonest: float = 0
    distinct: float = 0
    categories: Mapping[str, float] = {}
    """Of text."""
    lengths: Mapping[int, float] = {}
    quartiles: tuple[float, ...] = ()
    """Of the sizes of the numbers that are not zero."""
    numbers_rows: bool = False
    """Whether it has each whole number of a range once, as a row number does."""
    sketch: tuple[int, ...] = ()
    """If most of its values are distinct, the least of their hashes."""
    days: tuple[tuple[float, float, float] | None, ...] = ()
    """The early, middle and late dates: as they are written, and with day and month swapped."""
    latest: float | None = None
    """The last day on which any of its times falls."""


class Statistics(State):
    by_name: Mapping[str, ColumnStatistics] = {}

    def merge(self, other: "Statistics") -> "Statistics":
        raise NotImplementedError("they are found from all rows at once")


@dataclass(frozen=True)
class _Key:
    name = "statistics"
    state = Statistics


STATISTICS = _Key()


def is_tables_own(column: str, profile: Profile) -> bool:
    """Whether a table has filled it in itself, so that its values are not compared."""
    compared = profile[STATISTICS].by_name if STATISTICS in profile else {}
    return profile.format == "postgis" and column not in compared


def with_statistics(profile: Profile) -> Profile:
    """Once all rows are in. Its summaries are then in one piece."""
    if not (has_summaries(profile) and profile[SUMMARIES].values):
        return profile
    summaries = profile[SUMMARIES].in_one_piece()
    found = {SUMMARIES.name: summaries, STATISTICS.name: _of(summaries)}
    return Profile(states={**profile.states, **found})


def _of(summaries: Summaries) -> Statistics:
    from spatial_health.common.hashing import mixed
    from spatial_health.common.parallel import on_all_cores
    from spatial_health.measures.summary_table import COLUMN, salts

    # Not by place alone, as the summaries are drawn: the rows at one place are often alike.
    table = summaries.table
    sample = table.select([name for name in table.column_names if name.startswith(COLUMN)])
    if len(table) > SAMPLE_ROWS:
        sample = sample.filter(mixed(salts(table)) < SAMPLE_ROWS / len(table) * 2.0**64)
    names = [name.removeprefix(COLUMN) for name in sample.column_names]

    def of_column(name: str) -> ColumnStatistics:
        return _of_column(
            sample[COLUMN + name].to_numpy(), summaries.distinct(name), summaries.rows
        )

    return Statistics(by_name=dict(zip(names, on_all_cores(of_column, names), strict=True)))


def _of_column(hashes: Any, distinct: Any, all_rows: int) -> ColumnStatistics:
    import numpy as np

    from spatial_health.measures import meaning, traits
    from spatial_health.measures.distinct import Values

    own, counts = np.unique(hashes[hashes > 0], return_counts=True)
    values, filled = Values.look_up(distinct, own), int(counts.sum())
    weights = counts * values.known / max((counts * values.known).sum(), 1)

    def shares(found: Mapping[Any, Any]) -> dict[Any, float]:
        return {name: round(float(share), 6) for name, share in found.items() if share}

    def quantiles(numbers: Any, *levels: float) -> Any:
        chosen = np.isfinite(numbers)
        some = np.repeat(numbers[chosen], counts[chosen])
        return tuple(np.quantile(some, levels).tolist()) if len(some) >= FEWEST_VALUES else None

    found = {name: weights[has(values)].sum() for name, has in traits.TRAITS.items()}
    if filled < FEWEST_VALUES:
        kinds = {kind: found[kind] for kind in ("number", "time", "text")}
        return ColumnStatistics(rows=len(hashes), filled=filled, traits=shares(kinds))
    lengths, numbers = traits.lengths(values), values.of_kind(meaning.NUMBER)
    common = np.flatnonzero(
        (counts >= FEWEST_VALUES) & (lengths > 0) & (lengths <= _LONGEST_CATEGORY)
    )
    common = common[np.argsort(-counts[common], kind="stable")[:_MOST_CATEGORIES]]
    dates = [quantiles(order, 0.1, 0.5, 0.9) for order in traits.days(values)]
    times = distinct["number"].to_numpy()[distinct["kind"].to_numpy() == meaning.TIME]
    whole = numbers[values.known]
    return ColumnStatistics(
        rows=len(hashes),
        filled=filled,
        traits=shares(found),
        placeholders=shares(
            {n: counts[own == h].sum() / filled for n, h in traits.placeholder_hashes().items()}
        ),
        commonest=round(float(counts.max() / filled), 6),
        distinct=round(len(own) / filled, 6),
        categories=shares(
            dict(zip(values.texts.take(common).to_pylist(), counts[common] / filled, strict=True))
        ),
        lengths=shares(dict(enumerate(np.bincount(lengths, weights * (lengths > 0))))),
        quartiles=quantiles(np.where(numbers == 0, np.nan, np.abs(numbers)), 0.25, 0.5, 0.75) or (),
        numbers_rows=bool(
            len(own) == len(hashes)
            and len(whole)
            and (whole % 1 == 0).all()
            and np.ptp(whole) <= all_rows
        ),
        sketch=tuple(distinct["hash"][:_SKETCH].to_pylist()) if 2 * len(own) > filled else (),
        days=tuple(dates) if any(dates) else (),
        latest=float(times.max() // traits.DAY) if len(times) else None,
    )
