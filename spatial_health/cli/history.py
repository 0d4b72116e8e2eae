"""`spatial-health history`."""

import json
from datetime import UTC, datetime
from typing import Any

from spatial_health.cli.console import show_table
from spatial_health.cli.deciding import described
from spatial_health.cli.flags import DAY, flag, on_ledger
from spatial_health.cli.run_tables import Troubles, run_row
from spatial_health.config.options import Options
from spatial_health.ledger import baseline_decisions, runs
from spatial_health.ledger.baseline_decisions import BaselineDecision
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import RecordedDecision, Run


@on_ledger(dataset="List only this dataset.", batch_id="List only this batch.")
def command(
    options: Options,
    limit: int | None = flag(
        "--limit NUMBER", "How many runs to list: 20, or all with --since.", min=1
    ),
    since: datetime | None = flag("--since DATE", "From this day on, in UTC.", formats=DAY),
    as_json: bool = False,
) -> None:
    """List the latest runs, and all failures, errors and quarantined batches."""
    start = since.replace(tzinfo=UTC).timestamp() if since else 0
    span: dict[str, Any] = {"since": start} | ({"limit": limit or 20} if limit or not since else {})
    with Ledger.at(options.ledger).reading() as sql:
        batch_id = options.batch and runs.recorded_id(sql, options.batch)
        which: dict[str, Any] = {"dataset": options.dataset, "batch_id": batch_id}
        latest, held = runs.history(sql, **which | span), runs.quarantine(sql, **which)
        decided = runs.decisions(sql, **which | span)
        of_baselines = [
            own
            for own in baseline_decisions.listed(sql, options.dataset)
            if own.decision.at.timestamp() >= start and batch_id in (None, own.batch_id)
        ][: span.get("limit")]
        troubles = Troubles.read(sql, **which)

    if as_json:
        lists = {
            "runs": [*map(Run.to_dict, latest)],
            "quarantine": [*map(Run.to_dict, held)],
            "decisions": [*map(RecordedDecision.to_dict, decided)],
            "baseline_decisions": [own.to_dict() for own in of_baselines],
        }
        print(json.dumps(lists | troubles.to_dict()))
        return
    troubles.print()
    show_table("Latest runs", [*map(run_row, latest)])
    show_table("In quarantine", [*map(run_row, held)])
    every: list[RecordedDecision | BaselineDecision] = [*decided, *of_baselines]
    if every := sorted(every, key=lambda each: each.decision.at, reverse=True):
        show_table("Decisions", [*map(_decision_row, every)])


def _decision_row(own: RecordedDecision | BaselineDecision) -> dict[str, str]:
    return {
        "of": f"run {own.run_id}" if isinstance(own, RecordedDecision) else f"baseline {own.id}",
        "time (UTC)": f"{own.decision.at:%Y-%m-%d %H:%M}",
        "dataset": own.dataset,
        "batch": own.batch_id or "",
        "decision": described(own.kind, own.decision) + (" (undone)" if own.undone else ""),
    }
