"""What each receiver has been told, and what it is still to be told."""

import time
from typing import NamedTuple

from spatial_health.ledger import errors
from spatial_health.ledger.database import Transaction

_RECOVERY = "recovery after notice "
_ABANDONED_AFTER_SECONDS = 120
_RETRIED_FOR_SECONDS = 7 * 86_400


class Notice(NamedTuple):
    id: int
    message: str
    failed_at: float | None
    """When its receiver first failed to take it."""

    @property
    def is_last_try(self) -> bool:
        return self.failed_at is not None and time.time() - self.failed_at > _RETRIED_FOR_SECONDS


def of_hold(sql: Transaction, run_id: int) -> str:
    """The subject of a held run. A retry keeps its run's number, and so its subject."""
    return f"run {sql.one('notice_first_held', id=run_id).id or run_id}"


def of_errors(sql: Transaction, dataset: str) -> str:
    """The subject of all the errors that a dataset has had since its last verdict."""
    return f"errors since {min(error.first_at for error in errors.listed(sql, dataset))}"


def of_recovery(sql: Transaction, receiver: str, dataset: str) -> str | None:
    """None unless the last that the receiver heard of the dataset was bad news."""
    last = sql.one("notice_last", receiver=receiver, dataset=dataset)
    return f"{_RECOVERY}{last.id}" if last and not last.subject.startswith(_RECOVERY) else None


def add(sql: Transaction, receiver: str, dataset: str, subject: str, message: str) -> None:
    """Does nothing if the receiver has a notice on this subject."""
    sql("notice_add", receiver=receiver, dataset=dataset, subject=subject, message=message)


def claim(sql: Transaction, receiver: str) -> list[Notice]:
    """The unsent messages of any dataset, oldest first. No other run sends these."""
    now = time.time()
    abandoned = now - _ABANDONED_AFTER_SECONDS
    rows = sql("notice_claim", receiver=receiver, now=now, abandoned_before=abandoned)
    return sorted(Notice(**vars(row)) for row in rows)


def settle(sql: Transaction, notice: Notice, taken: bool | None) -> None:
    """`taken` is None if it was not tried. Unless it was taken, it is left for the next run."""
    if taken is None:
        sql("notice_unclaim", id=notice.id)
    elif taken or notice.is_last_try:
        sql("notice_sent", id=notice.id)
    else:
        sql("notice_failed", id=notice.id, now=time.time())
