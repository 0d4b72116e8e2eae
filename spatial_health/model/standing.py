"""The current state of a dataset, as `status` shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

COULD_NOT_CHECK, NEVER_RUN, UNKNOWN = "could_not_check", "never_run", "unknown"
"""States in addition to `RunState`. `unknown` means that the ledger is missing or unreadable."""
_NEED_A_PERSON = ("failed", COULD_NOT_CHECK, UNKNOWN, "quarantined", NEVER_RUN)
WORST_FIRST = (*_NEED_A_PERSON, "rejected", "released", "passed")
GAP_IS_NEWS_FOR = timedelta(days=7)
"""How long a missing or failed batch needs attention. Some, such as a holiday's, never arrive."""


@dataclass(frozen=True, kw_only=True)
class DatasetStanding:
    dataset: str
    owner: str | None = None
    state: str
    why: str = ""
    since: datetime | None = None
    run_id: int | None = None
    """The run that determines the state, or else the run that holds a batch."""
    batch_id: str | None = None
    quarantined: int = 0
    """The number of batches that await a decision."""
    failed_batches: Sequence[str] = ()
    """A feed's recently failed batches. Later batches do not make up for their rows."""
    last_verdict_at: datetime | None = None
    expected_interval: float | None = None
    missing_dates: Sequence[date] = ()
    missed_at: datetime | None = None
    """When a run detected the last missing date. None if a backtest did."""
    unchanged_since: str | None = None
    """The ISO date since which the source has been stale, if it is."""

    @property
    def holds(self) -> bool:
        """Whether run `run_id` is failed or quarantined."""
        return self.state == "failed" or self.quarantined > 0

    @property
    def overdue(self) -> bool:
        if not (self.expected_interval and self.last_verdict_at):
            return False
        return (datetime.now(UTC) - self.last_verdict_at).total_seconds() > self.expected_interval

    @property
    def may_be_gone(self) -> bool:
        """Whether it is overdue or failing, as a renamed, abandoned or misspelt dataset would be."""
        return self.overdue or self.state in ("failed", COULD_NOT_CHECK)

    @property
    def needs_a_person(self) -> bool:
        missed = self.missed_at and datetime.now(UTC) - self.missed_at < GAP_IS_NEWS_FOR
        return self.state in _NEED_A_PERSON or self.overdue or bool(missed or self.failed_batches)

    @property
    def urgency(self) -> tuple[bool, int, bool, str]:
        """A sort key that puts the worst first."""
        state = WORST_FIRST.index(self.state)
        return not self.needs_a_person, state, not self.overdue, self.dataset

    def to_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "owner": self.owner,
            "state": self.state,
            "since": self.since and self.since.isoformat(),
            "why": self.why,
            "overdue": self.overdue,
            "missing_dates": [day.isoformat() for day in self.missing_dates],
            "unchanged_since": self.unchanged_since,
            "needs_a_person": self.needs_a_person,
            "run_id": self.run_id,
            "batch_id": self.batch_id,
            "quarantined": self.quarantined,
            "failed_batches": list(self.failed_batches),
            "last_verdict_at": self.last_verdict_at and self.last_verdict_at.isoformat(),
        }
