"""What each receiver has been told, and what it is still to be told."""

import time
from collections.abc import Sequence

from spatial_health.ledger import errors
from spatial_health.ledger.database import Transaction

_RECOVERY = "recovery after notice "
_ABANDONED_AFTER_SECONDS = 120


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


def claim(sql: Transaction, receiver: str) -> dict[int, str]:
    """The unsent messages of any dataset, by number and oldest first. No other run sends these."""
    now = time.time()
    abandoned = now - _ABANDONED_AFTER_SECONDS
    rows = sql("notice_claim", receiver=receiver, now=now, abandoned_before=abandoned)
    return dict(sorted((row.id, row.message) for row in rows))


def settle(sql: Transaction, claimed: Sequence[int], sent: int) -> None:
    """The first so many were sent. The rest are left for the next run."""
    for position, number in enumerate(claimed):
        sql("notice_sent" if position < sent else "notice_unclaim", id=number)
