"""Each dataset's current state. The cost grows with the number of datasets, hardly with runs."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

from spatial_health.common.dates import day_in
from spatial_health.common.rhythm import missing_dates
from spatial_health.ledger import errors, runs
from spatial_health.ledger.runs import Run, RunState
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.report import Verdict
from spatial_health.model.standing import (
    COULD_NOT_CHECK,
    GAP_IS_NEWS_FOR,
    WORST_FIRST,
    DatasetStanding,
)

_RECENT = 30
"""How many runs are shown per dataset, and how many dates are used to infer its schedule."""
_DAY_SECONDS = 86_400
_day_in = lru_cache(maxsize=4096)(day_in)  # datasets mostly share their dates


def standings(sql: Transaction, dataset: str | None = None) -> dict[str, DatasetStanding]:
    """The state of every dataset that has a run, including runs that ended in an error."""
    current = defaultdict(list)
    for row in sql("standing_current", dataset=dataset or ""):
        current[row.dataset].append(row)
    waiting = {row.dataset: row for row in sql("standing_waiting", dataset=dataset or "")}
    days: dict[str, list[date]] = defaultdict(list)
    for row in sql("standing_dates", dataset=dataset or "", limit=_RECENT):
        days[row.dataset] += filter(None, [_day_in(row.batch_date)])
    failed = defaultdict(list)
    for run in _failures_in_feeds(sql, dataset):
        failed[run.dataset].append(run)
    found = {}
    for row in sql("standing_streaks", dataset=dataset or ""):
        own = _by_runs(sql, row, current[row.name], waiting.get(row.name))
        others = [run.batch_id for run in failed[row.name] if run.id != own.run_id]
        own = replace(own, failed_batches=list(dict.fromkeys(others)))
        found[row.name] = _with_missing_dates(sql, own, days[row.name], current[row.name][-1], row)
    since: dict[str, datetime] = {}
    for error in reversed(errors.listed(sql, dataset)):
        name = error.dataset
        since[name] = min(error.first_at, since.get(name, error.first_at))
        found[name] = replace(
            found.get(name) or DatasetStanding(dataset=name, state=COULD_NOT_CHECK),
            state=COULD_NOT_CHECK,
            why=error.message,
            since=since[name],
            batch_id=error.batch_id or None,
        )
    return found


def recent_runs(sql: Transaction, dataset: str) -> list[Any]:
    """The `id`, `batch_id` and `outcome` of the latest runs, newest first."""
    return sql("standing_recent", dataset=dataset, limit=_RECENT)


def failures(sql: Transaction, dataset: str | None = None) -> list[Run]:
    """The failed runs that no later batch has superseded, newest first."""
    current = sql("standing_current", dataset=dataset or "")
    found = {row.id: runs.get(sql, row.id) for row in current if row.state == RunState.FAILED}
    found |= {run.id: run for run in _failures_in_feeds(sql, dataset)}
    return [found[run_id] for run_id in sorted(found, reverse=True)]


def _failures_in_feeds(sql: Transaction, dataset: str | None) -> list[Run]:
    """Recent failures of feeds. Unlike a snapshot, a later batch does not replace their rows."""
    after = (datetime.now(UTC) - GAP_IS_NEWS_FOR).timestamp()
    rows = sql("standing_failed", dataset=dataset or "", after=after)
    lately = (runs.get(sql, row.id) for row in rows)
    return [run for run in lately if run.report.load in ("incremental", "changes")]


def retire(sql: Transaction, dataset: str) -> bool:
    """Hide a dataset until its next run, keeping its history. Return whether it was listed."""
    return any([sql("dataset_retire", dataset=dataset), sql("error_retire", dataset=dataset)])


def is_healthy(sql: Transaction, dataset: str) -> bool:
    """Whether all current batches passed, and no run has ended in an error since."""
    verdicts = {row.verdict for row in sql("standing_current", dataset=dataset)}
    return verdicts == {Verdict.PASS} and not errors.listed(sql, dataset)


def _by_runs(sql: Transaction, streak: Any, current: list[Any], waiting: Any) -> DatasetStanding:
    worst = min(current, key=lambda row: (WORST_FIRST.index(row.state), -row.id))
    standing = DatasetStanding(
        dataset=streak.name,
        state=worst.state,
        since=_time(streak.since if streak.verdict == worst.verdict else worst.recorded_at),
        run_id=worst.id,
        batch_id=worst.batch_id,
        quarantined=waiting.batches if waiting else 0,
        last_verdict_at=_time(streak.last_run_at),
        expected_interval=streak.expected_interval,
        owner=streak.owner or None,
        unchanged_since=streak.unchanged_since,
    )
    if waiting and worst.state != RunState.FAILED:
        run = runs.get(sql, waiting.last_id)
        standing = replace(standing, since=_time(waiting.since))
    elif worst.state == RunState.PASSED:
        return standing
    else:
        run = runs.get(sql, worst.id)
    if decision := run.decision:
        return replace(standing, why=f"by {decision.by}: {decision.reason}", since=decision.at)
    return replace(
        standing, state=run.state.value, why=run.report.why, run_id=run.id, batch_id=run.batch_id
    )


def _with_missing_dates(
    sql: Transaction, standing: DatasetStanding, days: list[date], last_run: Any, streak: Any
) -> DatasetStanding:
    if not _day_in(last_run.batch_id):
        return standing
    # Rechecking the same last batch is not overdue, but shows that no new batch has arrived.
    waited = round((streak.last_run_at - last_run.recorded_at) / _DAY_SECONDS)
    if not (missing := missing_dates(days, waited)):
        return standing
    last = f"{missing[-1]:%Y%m%d}"
    next_batch = sql.one("standing_first_after", dataset=standing.dataset, batch_date=last)
    shown_at = next_batch.at or streak.last_run_at
    is_news = shown_at > streak.replayed_at
    return replace(standing, missing_dates=missing, missed_at=_time(shown_at) if is_news else None)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
