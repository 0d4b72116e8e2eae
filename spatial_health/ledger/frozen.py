"""Detects a stale source: one that used to change regularly, and now sends identical data."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import pairwise

from spatial_health.common.dates import day_in
from spatial_health.common.wording import plural
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import RunKey

_FEWEST_DAYS_WITH_CHANGES = 5
_TIMES_LONGEST_PAUSE = 3


@dataclass(frozen=True)
class Frozen:
    since: date
    days: int
    longest_pause: int

    def __str__(self) -> str:
        return (
            f"the data has not changed since {self.since}, for {plural(self.days, 'day')}; "
            f"its longest pause before was {plural(self.longest_pause, 'day')}. Its source may have frozen"
        )


def find(sql: Transaction, key: RunKey, batch_date: str) -> Frozen | None:
    """A run's date is the one in its batch id, or else the day it was recorded."""
    days = sorted(
        {
            day_in(row.batch_date or "") or datetime.fromtimestamp(row.recorded_at, UTC).date()
            for row in sql("run_first_seen", **vars(key))
        }
    )
    if len(days) < _FEWEST_DAYS_WITH_CHANGES:
        return None
    pause = max((later - earlier).days for earlier, later in pairwise(days))
    waited = ((day_in(batch_date) or datetime.now(UTC).date()) - days[-1]).days
    return Frozen(days[-1], waited, pause) if waited > _TIMES_LONGEST_PAUSE * pause else None
