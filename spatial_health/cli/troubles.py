"""The failures and errors that `history` and `show` must not hide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from spatial_health.cli.console import show_table
from spatial_health.ledger import errors, standing
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.errors import RecordedError
from spatial_health.ledger.runs import Run


@dataclass(frozen=True)
class Troubles:
    failed: Sequence[Run] = ()
    errors: Sequence[RecordedError] = ()

    @classmethod
    def read(cls, sql: Transaction, dataset: str | None, batch_id: str | None) -> Self:
        return cls(
            [run for run in standing.failures(sql, dataset) if batch_id in (None, run.batch_id)],
            [error for error in errors.listed(sql, dataset) if batch_id in (None, error.batch_id)],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "failed": [run.to_dict() for run in self.failed],
            "could_not_check": [error.to_dict() for error in self.errors],
        }

    def instead_of_a_run(self) -> str | None:
        said = (
            f"no run has a verdict; {e.dataset} could not check: {e.message}" for e in self.errors
        )
        return next(said, None)

    def print(self, shown: Sequence[Run] = ()) -> None:
        """Print both tables, without the runs in `shown`."""
        ids = {run.id for run in shown}
        unchecked = [
            (f"{e.last_at:%Y-%m-%d %H:%M}", e.dataset, e.batch_id or e.source, e.message)
            for e in self.errors
        ]
        failed = [
            (str(run.id), run.dataset, run.batch_id, run.report.why)
            for run in self.failed
            if run.id not in ids
        ]
        for title, first, rows in (
            ("Could not check", "time (UTC)", unchecked),
            ("Failed", "run", failed),
        ):
            if rows:
                show_table(title, (first, "dataset", "batch", "why"), rows)
                print()
