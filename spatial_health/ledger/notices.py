"""The notification outbox: sent and pending messages for each receiver."""

import time
from typing import NamedTuple

from spatial_health.ledger import errors
from spatial_health.ledger.transaction import Transaction

_RECOVERY = "recovery after notice "
_ABANDONED_AFTER_SECONDS = 120
_RETRIED_FOR_SECONDS = 7 * 86_400


class Notice(NamedTuple):
    id: int | None
    """None if the ledger could not record it."""
    message: str
    failed_at: float | None
    """When delivery first failed."""

    @property
    def is_last_try(self) -> bool:
        return self.failed_at is not None and time.time() - self.failed_at > _RETRIED_FOR_SECONDS


def of_hold(sql: Transaction, run_id: int) -> str:
    """The deduplication key of a held run. A retry keeps its run id, and so its key."""
    return f"run {sql.one('notice_first_held', id=run_id).id or run_id}"


def of_errors(sql: Transaction, dataset: str) -> str:
    """One deduplication key for all of a dataset's errors since its last verdict."""
    return f"errors since {min(error.first_at for error in errors.listed(sql, dataset))}"


def of_recovery(sql: Transaction, receiver: str, dataset: str) -> str | None:
    """None unless the receiver's last notice about the dataset was a hold or an error."""
    last = sql.one("notice_last", receiver=receiver, dataset=dataset)
    return f"{_RECOVERY}{last.id}" if last and not last.subject.startswith(_RECOVERY) else None


def add(sql: Transaction, receiver: str, dataset: str, subject: str, message: str) -> None:
    """Does nothing if the receiver has a notice on this subject."""
    sql("notice_add", receiver=receiver, dataset=dataset, subject=subject, message=message)


def claim(sql: Transaction, receiver: str) -> list[Notice]:
    """Claim the receiver's unsent messages, oldest first, so that no other run sends them."""
    now = time.time()
    abandoned = now - _ABANDONED_AFTER_SECONDS
    rows = sql("notice_claim", receiver=receiver, now=now, abandoned_before=abandoned)
    return sorted(Notice(**vars(row)) for row in rows)


def settle(sql: Transaction, notice: Notice, taken: bool | None) -> None:
    """Record a delivery attempt. `taken` is None if none was made. A later run retries failures."""
    if taken or (taken is False and notice.is_last_try):
        sql("notice_sent", id=notice.id)
    else:
        sql("notice_unclaim", id=notice.id, failed_at=None if taken is None else time.time())
