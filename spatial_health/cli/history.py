"""`spatial-health history`."""

import json
from datetime import UTC
from typing import Annotated, Any

import typer

from spatial_health.cli.console import show_table
from spatial_health.cli.deciding import described
from spatial_health.cli.flags import (
    LEDGER_HELP,
    Format,
    FormatFlag,
    SinceFlag,
    given_options,
    with_options,
)
from spatial_health.cli.troubles import Troubles
from spatial_health.config import datasets as config
from spatial_health.ledger import baseline_decisions, runs
from spatial_health.ledger.baseline_decisions import BaselineDecision
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.ledger.runs import RecordedDecision, Run


@with_options(dataset="List only this dataset.", batch_id="List only this batch.", **LEDGER_HELP)
def command(
    limit: Annotated[
        int | None, typer.Option(min=1, help="How many runs to list: 20, or all with --since.")
    ] = None,
    since: SinceFlag = None,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """List the latest runs, and all failures, errors and quarantined batches."""
    options = config.for_ledger(given_options(flags))
    start = since.replace(tzinfo=UTC).timestamp() if since else 0
    span: dict[str, Any] = {"since": start} | ({"limit": limit or 20} if limit or not since else {})
    try:
        with Ledger.at(options.ledger).reading() as sql:
            batch_id = options.batch and runs.recorded_id(sql, options.batch)
            latest = runs.history(sql, dataset=options.dataset, batch_id=batch_id, **span)
            held = runs.quarantine(sql, dataset=options.dataset, batch_id=batch_id)
            decided = runs.decisions(sql, dataset=options.dataset, batch_id=batch_id, **span)
            of_baselines = [
                own
                for own in baseline_decisions.listed(sql, options.dataset)
                if own.decision.at.timestamp() >= start and batch_id in (None, own.batch_id)
            ][: span.get("limit")]
            troubles = Troubles.read(sql, options.dataset, batch_id)
    except NoLedgerYet:
        latest, held, decided, of_baselines, troubles = [], [], [], [], Troubles()

    if output_format == Format.JSON:
        lists = {
            "runs": [*map(Run.to_dict, latest)],
            "quarantine": [*map(Run.to_dict, held)],
            "decisions": [*map(RecordedDecision.to_dict, decided)],
            "baseline_decisions": [own.to_dict() for own in of_baselines],
        }
        print(json.dumps(lists | troubles.to_dict()))
        return 0
    troubles.print()
    for title, listed in (("Latest runs", latest), ("In quarantine", held)):
        columns = (
            "run",
            "time (UTC)",
            "dataset",
            "batch",
            "source",
            "features",
            "changes",
            "verdict",
            "why",
        )
        show_table(title, columns, [*map(_cells, listed)])
    every: list[RecordedDecision | BaselineDecision] = [*decided, *of_baselines]
    if every := sorted(every, key=lambda each: each.decision.at, reverse=True):
        heads = ("of", "time (UTC)", "dataset", "batch", "decision")
        show_table("Decisions", heads, [*map(_decision_cells, every)])
    return 0


def _decision_cells(own: RecordedDecision | BaselineDecision) -> tuple[str, ...]:
    of = f"run {own.run_id}" if isinstance(own, RecordedDecision) else f"baseline {own.id}"
    said = described(own.kind, own.decision) + " (undone)" * own.undone
    return of, f"{own.decision.at:%Y-%m-%d %H:%M}", own.dataset, own.batch_id or "", said


def _cells(run: Run) -> tuple[str, ...]:
    report, decision = run.report, run.decision
    why = described(run.state, decision) if decision else report.why
    source = report.source if report.batch_id else ""
    when, features = f"{run.recorded_at:%Y-%m-%d %H:%M}", f"{report.features:,}"
    counts = (
        report.changes.model_dump(include={"added", "removed", "moved", "edited"})
        if report.changes
        else {}
    )
    changes = ", ".join(f"{rows:,} {kind}" for kind, rows in counts.items() if rows)
    changes = changes or ("none" if counts else "")
    return (
        str(run.id),
        when,
        run.dataset,
        run.batch_id,
        source,
        features,
        changes,
        report.verdict,
        why,
    )
