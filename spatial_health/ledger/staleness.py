"""Detects a stale source: one that used to change regularly, and now sends identical data."""

import time
from datetime import UTC, date, datetime
from itertools import pairwise
from typing import NamedTuple

from spatial_health.common.dates import day_in
from spatial_health.common.wording import plural
from spatial_health.ledger.identity import RunKey
from spatial_health.ledger.transaction import Transaction

_FEWEST_DAYS_WITH_CHANGES = 5
_TIMES_LONGEST_PAUSE = 3


class Stale(NamedTuple):
    since: date
    note: str


def find(sql: Transaction, key: RunKey) -> Stale | None:
    rows = sql("run_first_seen", **vars(key))
    days = sorted({_day(row.batch_date or "", row.recorded_at) for row in rows})
    if len(days) < _FEWEST_DAYS_WITH_CHANGES:
        return None
    pause = max((later - earlier).days for earlier, later in pairwise(days))
    if (
        waited := (_day(key.batch_date, time.time()) - days[-1]).days
    ) <= _TIMES_LONGEST_PAUSE * pause:
        return None
    return Stale(
        days[-1],
        f"the data has not changed since {days[-1]}, for {plural(waited, 'day')}; "
        f"its longest pause before was {plural(pause, 'day')}. Its source may have frozen",
    )


def _day(batch_date: str, recorded_at: float) -> date:
    return day_in(batch_date) or datetime.fromtimestamp(recorded_at, UTC).date()
