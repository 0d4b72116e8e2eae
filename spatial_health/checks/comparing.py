"""Helpers for the checks that compare a batch with its reference or its history."""

import re
from collections.abc import Callable
from typing import Any

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.logs import routine_rows
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, as_it_is
from spatial_health.common.wording import about, percent, plural
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import DRIFT_METERS, NOTICEABLE
from spatial_health.editions.edition import Edition
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Mask

NO_EARLIER_ROWS = "there are no earlier rows to compare with"


def rows_of(edition: Edition, count: int, of: int = 0) -> str:
    """Format `count` rows, scaled up if the edition is a sample, as in "38 rows (6.2%)".

    Pass `of` if the judged share has another denominator than the edition's rows.
    """
    rows = plural(edition.scaled_up(count), "row")
    share = percent(count / (of or len(edition)))
    if of and abs(of - len(edition)) > NOTICEABLE * len(edition):
        share += f" of {edition.scaled_up(of):,}"
    return f"{about(edition.rate < 1)}{rows} ({share})"


def of_pairs(
    changes: Changes,
    name: str,
    pairs: Mask,
    says: str,
    reason: str,
    *,
    misplaced: bool = False,
    **more: Any,
) -> Number:
    """Build the number `pairs.sum() / earlier rows`. `reason` labels each offender."""
    before = changes.before
    count = int(pairs.sum())

    def explain(typical: float) -> Explanation:
        message = f"{rows_of(before, count)} {re.sub('^have', 'has', says) if count == 1 else says}"
        if before.has_geometry:
            message += f", {before.where(changes.old[pairs])}"
        named = OffendingRows(changes.after, changes.new[pairs], reason, misplaced=misplaced)
        return Explanation(message, [named])

    return Number(name, count / len(before), explain, rows=len(before), **more)


def of_share(
    evidence: Evidence,
    name: str,
    count: Callable[[Edition], int],
    explain: Callable[[float], Explanation],
    *,
    excess: bool = False,
    **fields: Any,
) -> Number:
    """Build a number for a share that good data has too. `explain` receives the earlier share.

    In a feed, the share is a level. In a snapshot, only its rise over the reference is judged.
    With `excess`, the metric reports that rise instead of the share.
    `fields` are passed to `Number`, but `level` and `rows` apply only to a feed.
    """
    changes, batch = evidence.changes, evidence.edition
    rows = len(batch)
    share = count(batch) / len(batch)
    if not changes:
        usual: Any = {"rows": rows, "level": limits.SHARE, "shown": None if excess else as_it_is}
        return Number(name, share, explain, **usual | fields)
    earlier = count(changes.before)
    fresh = len(changes.added) + len(changes.removed) + changes.moved.sum()
    fewer = min(len(changes.before), rows)
    level = min(1, earlier / fewer)
    fields |= {"rows": rows, "level": None}
    # Repeats grow faster than the rows: a new row repeats a place at up to twice the earlier rate.
    by_growth = 0 if excess else min(level, 1 - level) * len(changes.added) / fewer
    return Number(
        name,
        rise := max(0, share - level),
        lambda _: explain(earlier / len(changes.before)),
        noise=by_growth + limits.sampling_noise(level * (1 - level) * min(fresh, rows)) / rows,
        swing=min(level, 1 - level) / 2 * excess,  # a mixed layer may gain rows of just one type
        shown=lambda value, _: value if excess else value + share - rise,
        **fields,
    )


def count_noise(evidence: Evidence, *, lower: bool) -> dict[str, Any]:
    """The `noise` of a snapshot's row count, and its `swing` if it is live, as shares of it."""
    if not (changes := evidence.changes):
        return {}
    then, now = len(changes.before), len(changes.after)
    noise = limits.sampling_noise(2 * changes.turnover * min(then, now)) / then
    # If expiry explains a window's turnover, its other rows should stay.
    turnover = evidence.churn if len(routine_rows(evidence)[0]) else evidence.turnover
    if not (swing := limits.LIVE_SWING * turnover):
        return {"noise": noise * (evidence.steps == 1)}
    swing, rows = (swing / (1 + swing), then) if lower else (swing, then + now)
    return {"noise": noise, "swing": swing + limits.sampling_noise(rows) / then}


def incremental_hint(evidence: Evidence) -> str:
    """A hint to append to a snapshot's breach if the batch may really belong to a feed."""
    if evidence.reference_batch and len(evidence.recorded.batches) > 1:
        return ""  # the accepted batches were snapshots
    comparison = evidence.reference and geodesy.compare(evidence.batch, evidence.reference)
    if comparison and comparison.reach(margin=0) <= DRIFT_METERS:
        return ". It lies wholly inside the reference: if every batch is only a part, set load to incremental"
    return ""
