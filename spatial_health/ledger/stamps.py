"""What the ledger knows of the batches that `check --all` finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from spatial_health.ledger.database import Transaction

ARCHIVE = 0
"""In place of a run, for a batch that was there before the dataset's first."""


@dataclass(frozen=True)
class Known:
    runs: dict[str, Any] = field(default_factory=dict)
    """By batch, its last run."""
    stamps: dict[str, set[str]] = field(default_factory=dict)
    """By batch, hashes of its data as that run found it. Any one that is the same says so."""
    began: float | None = None
    """When the first of the dataset's batches was recorded."""
    has_stamps: bool = False

    @classmethod
    def of(cls, sql: Transaction, dataset: str, batch_of: Callable[[str], str | None]) -> "Known":
        """`batch_of` says which batch a run's batch id means."""
        rows, stored = sql("run_verdicts", dataset=dataset), sql("stamp_list", dataset=dataset)
        runs = {batch: row for row in rows if (batch := batch_of(row.batch_id))}
        # Another command may have judged other data since.
        stamps = {
            row.batch: set(row.stamps.split())
            for row in stored
            if row.batch not in runs or row.run_id >= runs[row.batch].id
        }
        began = min(row.recorded_at for row in rows) if runs else None
        return cls(runs, stamps, began, bool(stored))


def save(sql: Transaction, dataset: str, batch: str, run_id: int, stamps: Iterable[str]) -> None:
    sql("stamp_save", dataset=dataset, batch=batch, run_id=run_id, stamps=" ".join(stamps))
