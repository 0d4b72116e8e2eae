"""Helpers for the checks that compare a batch with its reference or its history."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number, as_it_is
from spatial_health.common.wording import percent, plural
from spatial_health.geo import geodesy
from spatial_health.model.report import CauseKind

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

NO_EARLIER_ROWS = "there are no earlier rows to compare with"
# Reprojecting the same features moves a box's edge by less than this.
_INSIDE_METERS = 5.0
_OF_A_KEY = "repeated_ids_ratio", "missing_ids_ratio"
"""A key allows no duplicate or null, so these are amounts even in a feed."""


def rows_of(edition: "Edition", count: int, noun: str = "row") -> str:
    """Some of its rows, as a count and a share of the whole batch."""
    about = "about " * (edition.rate < 1)
    return f"{about}{plural(edition.in_all(count), noun)} ({percent(count / len(edition))})"


def share_number(
    evidence: Evidence,
    name: str,
    part: str,
    count: Callable[["Edition"], int],
    explain: Callable[[float], Explanation],
    kind: CauseKind,
    advice: str,
    *,
    excess: bool = False,
    cluster: float = 1,
) -> Number:
    """A share of the rows that good data has too. `explain` is given what the share was before.

    A feed has a usual level of it. In a snapshot it is judged by how far it has risen, so the
    reference's level is always allowed. With `excess`, the metric is that rise, and not the share.
    `cluster` is how many of these rows come together.
    """
    changes, batch = evidence.changes, evidence.edition
    rows, share = len(batch), count(batch) / len(batch)
    number = partial(Number, name=name, part=part, rows=rows, kind=kind, advice=advice)
    if not changes and name in _OF_A_KEY:
        is_known = bool(evidence.seen(f"{evidence.load} {name}"))
        return number(value=share, shown=as_it_is, holds=is_known, explain=explain)
    if not changes:
        return number(
            value=share,
            rows=max(1, round(rows / cluster)),
            level=limits.STACK if name == "stacked_ratio" else limits.SHARE,
            shown=None if excess else as_it_is,
            explain=explain,
        )
    earlier, fresh = (
        count(changes.before),
        len(changes.added) + len(changes.removed) + changes.moved.sum(),
    )
    level = min(1, earlier / min(len(changes.before), rows))
    rise = max(0, share - level)
    return number(
        value=rise,
        noise=limits.sampling_noise(level * (1 - level) * min(fresh, rows)) / rows,
        swing=min(level, 1 - level) / 2 * excess,  # a layer of several kinds may gain rows of one
        shown=lambda value, typical: value if excess else value + share - rise,
        explain=lambda typical: explain(earlier / len(changes.before)),
    )


def count_noise(evidence: Evidence, *, lower: bool) -> tuple[float, float]:
    """The sampling noise of a snapshot's row count, and its swing if it is live, both as shares."""
    if not (changes := evidence.changes):
        return 0, 0
    then, now = len(changes.before), len(changes.after)
    chance = limits.sampling_noise(2 * changes.turnover * min(then, now)) / then
    if not evidence.turnover:
        return chance * (evidence.steps == 1), 0
    swing = limits.LIVE_SWING * evidence.turnover
    if lower:
        return chance, swing / (1 + swing) + limits.sampling_noise(then) / then
    return chance, swing + limits.sampling_noise(then + now) / then


def incremental_hint(evidence: Evidence) -> str:
    """What to add to a snapshot's breach if it may be an increment under the wrong name."""
    comparison = evidence.reference and geodesy.compare(evidence.batch, evidence.reference)
    if comparison and comparison.reach(margin=0) <= _INSIDE_METERS:
        return ". It lies wholly inside the reference: if every batch is only a part, load is incremental"
    return ""
