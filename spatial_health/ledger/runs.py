"""Recorded runs, the quarantine, and releases from it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from spatial_health.ledger.database import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Release, Report, Verdict


@dataclass(frozen=True)
class Run:
    id: int
    dataset: str
    batch_id: str
    recorded_at: datetime
    latest: bool
    """Whether no later run has judged the same item of the same batch."""
    report: Report
    release: Release | None

    @property
    def in_quarantine(self) -> bool:
        return self.latest and self.report.verdict == Verdict.SKIP and not self.release


def release_of(row: Any) -> Release | None:
    if getattr(row, "released_by", None) is None:
        return None
    return Release(
        by=row.released_by, reason=row.reason, at=datetime.fromtimestamp(row.released_at, UTC)
    )


def _run(row: Any) -> Run:
    return Run(
        id=row.id,
        dataset=row.dataset,
        batch_id=row.batch_id,
        recorded_at=datetime.fromtimestamp(row.recorded_at, UTC),
        latest=bool(row.latest),
        report=Report.model_validate_json(row.report),
        release=release_of(row),
    )


def history(
    sql: Transaction, *, dataset: str | None = None, batch_id: str | None = None, limit: int
) -> list[Run]:
    """Newest first."""
    return [
        _run(row)
        for row in sql("run_list", dataset=dataset or "", batch_id=batch_id or "", limit=limit)
    ]


def recorded_id(sql: Transaction, batch_id: str) -> str:
    """A file that was checked without a batch id is recorded under its full path."""
    spellings = batch_id, str(Path(batch_id).resolve())
    return next((name for name in spellings if history(sql, batch_id=name, limit=1)), batch_id)


def quarantine(
    sql: Transaction, *, dataset: str | None = None, batch_id: str | None = None
) -> list[Run]:
    return [_run(row) for row in sql("quarantine", dataset=dataset or "", batch_id=batch_id or "")]


def release(
    sql: Transaction, *, dataset: str | None, batch_id: str, item: str | None, by: str, reason: str
) -> list[Run]:
    """Let a batch's quarantined items through, or only those whose source ends in `item`."""
    held = quarantine(sql, dataset=dataset, batch_id=batch_id)
    held = [run for run in held if item is None or f"/{run.report.source}".endswith(f"/{item}")]
    if len(datasets := sorted({run.dataset for run in held})) > 1:
        raise ConfigError(
            f"batch {batch_id!r} is held in several datasets; pick one with --dataset: {', '.join(datasets)}"
        )
    if not held:
        raise ConfigError(f"nothing to release: {_why_not(sql, dataset, batch_id, item)}")
    for run in held:
        sql("release_add", id=run.id, by=by, reason=reason, now=time.time())
    return held


def _why_not(sql: Transaction, dataset: str | None, batch_id: str, item: str | None) -> str:
    runs = history(sql, dataset=dataset, batch_id=batch_id, limit=1)
    if not runs:
        return f"the ledger has no batch {batch_id!r}; `spatial-health history` lists them"
    if item:
        return f"batch {batch_id!r} has no item {item!r} in quarantine"
    if runs[0].release:
        return f"batch {batch_id!r} was already released by {runs[0].release.by}"
    if runs[0].report.verdict == Verdict.FAIL:
        return f"batch {batch_id!r} failed, and must be fixed; only a quarantined batch can be released"
    return f"batch {batch_id!r} passed"
