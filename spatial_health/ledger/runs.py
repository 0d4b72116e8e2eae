"""Queries on the recorded runs and their decisions."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from spatial_health.ledger.identity import part_of, public_fingerprint
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Decision, Report, Verdict
from spatial_health.model.scene import Scene

_ALL = 2**31 - 1
_RECENT = 1000


class RunState(StrEnum):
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
    state: RunState
    decision: Decision | None
    """The decision that set the run's state, if any. It may have been made on another batch."""
    decision_id: int | None

    @property
    def outcome(self) -> str:
        """The decision if there is one, and else the verdict."""
        return self.state.value if self.decision else self.report.verdict.value

    @property
    def in_quarantine(self) -> bool:
        return self.state == RunState.QUARANTINED

    def to_dict(self) -> dict[str, Any]:
        """The report as a dict, plus the run's current state."""
        release = self.decision if self.state == RunState.RELEASED else None
        return self.report.to_dict() | {
            "batch_id": self.batch_id,
            "recorded_at": self.recorded_at.isoformat(),
            "state": self.state.value,
            "in_quarantine": self.in_quarantine,
            "release": release and release.model_dump(mode="json"),
        }


class Decided(Frozen):
    """A row of the ledger that a person's decision has made."""

    model_config = ConfigDict(extra="ignore")
    id: int
    dataset: str
    decision: Decision = Field(exclude=True)

    @classmethod
    def of_rows(cls, rows: Iterable[Any]) -> list[Self]:
        return [cls(**vars(row), decision=decision_of(row)) for row in rows]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | self.decision.model_dump(mode="json")


class RecordedDecision(Decided):
    run_id: int
    batch_id: str
    kind: RunState
    undone: bool


def decision_of(row: Any) -> Decision:
    at = datetime.fromtimestamp(row.decided_at, UTC)
    return Decision(by=row.decided_by, login=row.login, reason=row.reason, at=at)


def columns_of(decision: Decision) -> dict[str, Any]:
    return decision.model_dump() | {"at": decision.at.timestamp()}


def _run(row: Any) -> Run:
    report = Report.model_validate_json(row.report)
    state = RunState(row.state)
    decision = decision_of(row) if row.decision_id else None
    if row.kind == RunState.REJECTED:
        report = report.decided(rejection=decision)
    elif report.verdict == Verdict.PASS:
        report = report.decided(release=decision)
    is_hashed = row.coordinates and row.content
    fingerprint = public_fingerprint(row.coordinates, row.content) if is_hashed else None
    return Run(
        id=row.id,
        dataset=row.dataset,
        batch_id=row.batch_id,
        item=row.item,
        recorded_at=datetime.fromtimestamp(row.recorded_at, UTC),
        latest=bool(row.latest),
        report=report.model_copy(update={"run_id": row.id, "fingerprint": fingerprint}),
        state=state,
        decision=decision if row.kind == state else None,
        decision_id=row.decision_id,
    )


def history(
    sql: Transaction,
    *,
    dataset: str | None = None,
    batch_id: str | None = None,
    run_id: int | None = None,
    state: RunState | None = None,
    only_latest: bool = False,
    up_to: int = _ALL,
    limit: int = _ALL,
    since: float = 0,
) -> list[Run]:
    """Newest first."""
    rows = sql(
        "run_list",
        dataset=dataset or "",
        batch_id=batch_id or "",
        state=state.value if state else "",
        only_latest=int(only_latest),
        first=run_id or 0,
        last=run_id or up_to,
        limit=limit,
        since=float(since),
    )
    return [*map(_run, rows)]


def get(sql: Transaction, run_id: int) -> Run:
    return history(sql, run_id=run_id)[0]


def find(sql: Transaction, run_id: int, recorded_at: datetime) -> Run | None:
    """None if the ledger lacks that run. Another or a restored ledger may have reused its id."""
    return next((r for r in history(sql, run_id=run_id) if r.recorded_at == recorded_at), None)


def decisions(
    sql: Transaction,
    *,
    dataset: str | None = None,
    batch_id: str | None = None,
    limit: int = _ALL,
    since: float = 0,
) -> list[RecordedDecision]:
    """Newest first, including undone decisions."""
    which = {"dataset": dataset or "", "batch_id": batch_id or ""}
    return RecordedDecision.of_rows(sql("decision_list", **which, limit=limit, since=float(since)))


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
    return history(sql, dataset=dataset, batch_id=batch_id, state=RunState.QUARANTINED)


def of_batch(
    sql: Transaction,
    *,
    dataset: str | None,
    batch_id: str | None,
    item: str | None = None,
    run_id: int | None = None,
) -> list[Run]:
    """The latest run of each item of a batch, filtered by the suffix `item`. Or run `run_id`."""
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
    """An error message that lists the datasets or batches the ledger does have."""
    if not (latest := history(sql, dataset=dataset, limit=5)):
        names = ", ".join(row.name for row in sql("dataset_list", dataset="")) or "none"
        return f"the ledger has no run{f' of dataset {dataset!r}' if dataset else ''}; its datasets: {names}"
    wanted = filter(None, [run_id and f"run {run_id}", batch_id and f"batch {batch_id!r}"])
    ids = ", ".join(dict.fromkeys(run.batch_id for run in latest))
    return f"the ledger has no {' of '.join(map(str, wanted))}; the latest batches: {ids}"


def last_accepted(sql: Transaction, run: Run) -> Run | None:
    """The latest edition in the baseline: of the same file, if the dataset has several."""
    rows = sql("run_accepted", dataset=run.dataset, limit=_RECENT)
    part = part_of(run.item, run.batch_id)
    own = [row for row in rows if part_of(row.item, row.batch_id) == part] or rows
    return get(sql, own[0].id) if own else None
