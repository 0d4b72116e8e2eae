"""What the ledger knows of the batches that `check --all` finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from spatial_health.ledger.transaction import Transaction

ARCHIVE = 0
"""The run id used for a batch that predates the dataset's first run."""


@dataclass(frozen=True)
class Known:
    runs: dict[str, Any] = field(default_factory=dict)
    """By batch, its last run."""
    stamps: dict[str, set[str]] = field(default_factory=dict)
    """By batch, the hashes of its data at that run. If any still matches, it is unchanged."""
    began: float | None = None
    """When the first of the dataset's batches was recorded."""
    has_stamps: bool = False

    @classmethod
    def of(cls, sql: Transaction, dataset: str, batch_of: Callable[[str], str | None]) -> "Known":
        """`batch_of` maps a run's batch id to its batch."""
        rows, stored = sql("run_verdicts", dataset=dataset), sql("stamp_list", dataset=dataset)
        runs = {batch: row for row in rows if (batch := batch_of(row.batch_id))}
        # Ignore stamps older than the batch's last run, which may have checked other data.
        stamps = {
            row.batch: set(row.stamps.split())
            for row in stored
            if row.batch not in runs or row.run_id >= runs[row.batch].id
        }
        began = min(row.recorded_at for row in rows) if runs else None
        # If a run's batch id has no date, only its stamps say which files it judged.
        by_id = {row.id: row for row in rows}
        runs |= {
            r.batch: by_id[r.run_id] for r in stored if r.batch in stamps and r.run_id in by_id
        }
        return cls(runs, stamps, began, bool(stored))


def save(sql: Transaction, dataset: str, batch: str, run_id: int, stamps: Iterable[str]) -> None:
    sql("stamp_save", dataset=dataset, batch=batch, run_id=run_id, stamps=" ".join(stamps))
