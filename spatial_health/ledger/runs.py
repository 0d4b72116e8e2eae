"""Recorded runs, the quarantine, and the decisions that end it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from spatial_health.ledger.database import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Decision, Report, Verdict
from spatial_health.model.scene import Scene

_ALL = 2**31 - 1


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    QUARANTINED = "quarantined"
    RELEASED = "released"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    """It was quarantined, and has been judged again since."""


@dataclass(frozen=True)
class Run:
    id: int
    dataset: str
    batch_id: str
    item: str
    recorded_at: datetime
    latest: bool
    """Whether no later run has judged the same item of the same batch."""
    report: Report
    release: Decision | None
    """The release of this run, or the one by which it passed."""
    rejection: Decision | None
    """Of its data, under this batch id or another."""

    @property
    def state(self) -> State:
        if self.report.verdict == Verdict.FAIL:
            return State.FAILED
        if self.rejection or self.release:
            return State.REJECTED if self.rejection else State.RELEASED
        if self.report.verdict == Verdict.PASS:
            return State.PASSED
        return State.QUARANTINED if self.latest else State.SUPERSEDED

    @property
    def decision(self) -> Decision | None:
        """The one that gave the run its state, if one did."""
        return {State.RELEASED: self.release, State.REJECTED: self.rejection}.get(self.state)

    @property
    def outcome(self) -> str:
        """The decision if there is one, and else the verdict."""
        return self.state.value if self.decision else self.report.verdict.value

    @property
    def in_quarantine(self) -> bool:
        return self.state == State.QUARANTINED

    def to_dict(self) -> dict[str, Any]:
        """The report's, and what has become of the run."""
        return self.report.to_dict() | {
            "batch_id": self.batch_id,
            "recorded_at": self.recorded_at.isoformat(),
            "state": self.state.value,
            "in_quarantine": self.in_quarantine,
            "release": self.release and self.release.model_dump(mode="json"),
        }


def release_of(row: Any) -> Decision | None:
    if getattr(row, "released_by", None) is None:
        return None
    return Decision(
        by=row.released_by, reason=row.reason, at=datetime.fromtimestamp(row.released_at, UTC)
    )


def rejection_of(row: Any) -> Decision | None:
    return Decision.model_validate_json(row.rejection) if row.rejection else None


def _run(row: Any) -> Run:
    report, rejection = Report.model_validate_json(row.report), rejection_of(row)
    return Run(
        id=row.id,
        dataset=row.dataset,
        batch_id=row.batch_id,
        item=row.item,
        recorded_at=datetime.fromtimestamp(row.recorded_at, UTC),
        latest=bool(row.latest),
        report=report.model_copy(update={"run_id": row.id, "rejection": rejection}),
        release=release_of(row) or report.release,
        rejection=rejection,
    )


def history(
    sql: Transaction,
    *,
    dataset: str | None = None,
    batch_id: str | None = None,
    run_id: int | None = None,
    only_latest: bool = False,
    up_to: int = _ALL,
    limit: int = _ALL,
) -> list[Run]:
    """Newest first."""
    filters = {"dataset": dataset or "", "batch_id": batch_id or "", "id": run_id or 0}
    rows = sql("run_list", **filters, only_latest=int(only_latest), up_to=up_to, limit=limit)
    return [*map(_run, rows)]


def scene_of(sql: Transaction, run: Run) -> Scene | None:
    row = sql.one("scene_get", id=run.id)
    return Scene.unpacked(row.scene) if row else None


def recorded_id(sql: Transaction, batch_id: str) -> str:
    """A file that was checked without a batch id is recorded under its full path."""
    spellings = batch_id, str(Path(batch_id).resolve())
    return next((name for name in spellings if history(sql, batch_id=name, limit=1)), batch_id)


def quarantine(
    sql: Transaction, *, dataset: str | None = None, batch_id: str | None = None
) -> list[Run]:
    return [_run(row) for row in sql("quarantine", dataset=dataset or "", batch_id=batch_id or "")]


def of_batch(
    sql: Transaction,
    *,
    dataset: str | None,
    batch_id: str | None,
    item: str | None = None,
    run_id: int | None = None,
) -> list[Run]:
    """The latest run of each item of a batch, or of those that end in `item`; or else one run."""
    batch_id = batch_id and recorded_id(sql, batch_id)
    found = history(sql, dataset=dataset, batch_id=batch_id, run_id=run_id, only_latest=not run_id)
    if not found:
        raise ConfigError(not_found(sql, dataset, batch_id, run_id))
    if item is not None:
        ending = f"/{item.removeprefix('/')}"
        found = [
            r for r in found if any(f"/{n}".endswith(ending) for n in (r.report.source, r.item))
        ]
    if not found:
        raise ConfigError(f"batch {batch_id!r} has no item {item!r}")
    return found


def not_found(
    sql: Transaction, dataset: str | None, batch_id: str | None = None, run_id: int | None = None
) -> str:
    """Says what the ledger has instead."""
    if not (latest := history(sql, dataset=dataset, limit=5)):
        names = ", ".join(row.name for row in sql("dataset_list", dataset="")) or "none"
        return f"the ledger has no run{f' of dataset {dataset!r}' if dataset else ''}; its datasets: {names}"
    wanted = filter(None, [run_id and f"run {run_id}", batch_id and f"batch {batch_id!r}"])
    ids = ", ".join(dict.fromkeys(run.batch_id for run in latest))
    return f"the ledger has no {' of '.join(map(str, wanted))}; the latest batches: {ids}"


def release(sql: Transaction, *, by: str, reason: str, **which: Any) -> list[Run]:
    """Let through what is in quarantine of the runs that `of_batch` finds."""
    held = _undecided(of_batch(sql, **which), "release")
    for run in held:
        sql("release_add", id=run.id, by=by, reason=reason, now=time.time())
    return held


def reject(sql: Transaction, *, by: str, reason: str, **which: Any) -> list[Run]:
    """Hold for good what is in quarantine of the runs that `of_batch` finds."""
    held = _undecided(of_batch(sql, **which), "reject")
    rejection = Decision(by=by, reason=reason, at=datetime.now(UTC)).model_dump_json()
    for run in held:
        features = run.report.features
        sql("rejection_add", id=run.id, dataset=run.dataset, features=features, rejection=rejection)
    return held


def _undecided(found: list[Run], verb: str) -> list[Run]:
    held = [run for run in found if run.in_quarantine]
    if len(datasets := sorted({run.dataset for run in held})) > 1:
        raise ConfigError(
            f"batch {held[0].batch_id!r} is held in several datasets; "
            f"pick one with --dataset: {', '.join(datasets)}"
        )
    if not held:
        run = max(found, key=lambda run: (run.report.verdict.holds, run.id))
        raise ConfigError(f"nothing to {verb}: batch {run.batch_id!r} {_why_not(run)}")
    return held


def _why_not(run: Run) -> str:
    if run.decision:
        return f"was already {run.state} by {run.decision.by}: {run.decision.reason}"
    if run.state == State.SUPERSEDED:
        return f"has been judged again since run {run.id}; look at it again before you decide"
    if run.state == State.FAILED:
        return "failed, and must be fixed; only a quarantined batch can be released or rejected"
    return "passed"
