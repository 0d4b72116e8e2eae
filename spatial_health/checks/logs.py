"""Judges the new period of a log or a rolling window, such as its newest day."""

import math
from collections.abc import Iterator

import numpy as np

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import FEWEST_BATCHES
from spatial_health.checks.numbers import Explanation, Number, key_of
from spatial_health.common import sets
from spatial_health.common.dates import day_in
from spatial_health.common.wording import plural
from spatial_health.compare.changes import Changes
from spatial_health.geo.arrays import Indices

LIMITS_ON_LOSSES = "max_rows_lost_ratio", "count_tolerance"
_ORDINARY = 1.5
"""The factor by which an ordinary period's length or row count may differ from the expected one."""


def routine_rows(evidence: Evidence) -> tuple[Indices, Indices]:
    """Return (the rows that expired, the rows that were appended), if the new period is ordinary.

    Only the dates in the batch ids show how much time has passed: after a wrong date filter, the
    rows alone look the same. A user's limit on the count counts every row.
    """
    none = np.zeros(0, np.intp), np.zeros(0, np.intp)
    changes = evidence.changes
    is_set = evidence.thresholds.keys() & LIMITS_ON_LOSSES
    # The second edition is judged in full, since a stalled window looks like a log.
    if is_set or len(evidence.recorded.batches) < 2:
        return none
    if not (changes and (period := changes.period)):
        return none
    usual = period.usual_rows
    is_usual = usual / _ORDINARY <= len(period.appended) <= usual * _ORDINARY
    if not is_usual or period.length > _ORDINARY * _days_passed(evidence):
        return none
    lost, gained = changes.lost, changes.gained
    has_expired = sets.among(lost, changes.expired) & sets.among(lost, period.oldest)
    return lost[has_expired], gained[sets.among(gained, period.appended)]


def inflow(evidence: Evidence, changes: Changes) -> Iterator[Number]:
    """Detect a log or a rolling window whose newest period has too few rows."""
    if evidence.steps > 1 or not (period := changes.period):
        return
    # The rows of a load that broke off early span less time than has passed.
    count, days = len(period.appended), _days_passed(evidence) if period.is_short else period.days
    if days <= 0:
        return
    rows = changes.after.scaled_up(count)

    def explain(days_per_row: float) -> Explanation:
        usual = f"{days / days_per_row:,.0f} are usual for a period of that length"
        return Explanation(f"the newest period has {plural(rows, 'row')}, where {usual}")

    name = "inflow_factor"
    # Rows that are entered by hand come in bursts, which a short history does not show.
    holds = len(evidence.seen(key_of(evidence, name, is_level=True))) >= FEWEST_BATCHES
    noise = 1 / math.sqrt(count)
    yield Number(name, days / rows, explain, level=limits.COUNT, noise=noise, holds=holds)


def _days_passed(evidence: Evidence) -> int:
    """The days between the dates in the two batch ids, or 0 if one has no date."""
    then = day_in(evidence.reference_batch or "")
    return (evidence.day - then).days if evidence.day and then else 0
