"""The tables of runs and errors that `history` and `show` share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from spatial_health.cli.console import show_table
from spatial_health.cli.deciding import described
from spatial_health.ledger import errors, standing
from spatial_health.ledger.errors import RecordedError
from spatial_health.ledger.runs import Run
from spatial_health.ledger.transaction import Transaction


def run_row(run: Run) -> dict[str, str]:
    report, changes = run.report, ""
    if report.changes:
        counts = report.changes.model_dump(include={"added", "removed", "moved", "edited"})
        changes = ", ".join(f"{rows:,} {kind}" for kind, rows in counts.items() if rows) or "none"
    return {
        "run": str(run.id),
        "time (UTC)": f"{run.recorded_at:%Y-%m-%d %H:%M}",
        "dataset": run.dataset,
        "batch": run.batch_id,
        "source": report.source if report.batch_id else "",
        "features": f"{report.features:,}",
        "changes": changes,
        "verdict": report.verdict,
        "why": described(run.state, run.decision) if run.decision else report.why,
    }


def _error_row(error: RecordedError) -> dict[str, str]:
    return {
        "time (UTC)": f"{error.last_at:%Y-%m-%d %H:%M}",
        "dataset": error.dataset,
        "batch": error.batch_id or error.source,
        "why": error.message,
    }


@dataclass(frozen=True)
class Troubles:
    """The failures and errors that no command may hide."""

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

    def print(self, shown: Collection[int] = ()) -> None:
        """Print both tables, without the runs whose ids are in `shown`."""
        failed = [run_row(run) for run in self.failed if run.id not in shown]
        for title, rows in ("Could not check", [*map(_error_row, self.errors)]), ("Failed", failed):
            if rows:
                show_table(title, rows)
                print()
