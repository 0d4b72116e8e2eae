"""`spatial-health history`."""

import json
from typing import Annotated, Any

import typer

from spatial_health.cli.console import show_table
from spatial_health.cli.flags import LEDGER_HELP, Format, FormatFlag, given_options, with_options
from spatial_health.cli.troubles import Troubles
from spatial_health.config import datasets as config
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.ledger.runs import RecordedDecision, Run


@with_options(dataset="List only this dataset.", batch_id="List only this batch.", **LEDGER_HELP)
def command(
    limit: Annotated[int, typer.Option(min=1, help="How many runs to list.")] = 20,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """List the latest runs, and all that has failed, could not check or is in quarantine."""
    options = config.for_ledger(given_options(flags))
    try:
        with Ledger.at(options.ledger).reading() as sql:
            batch_id = options.batch and runs.recorded_id(sql, options.batch)
            latest = runs.history(sql, dataset=options.dataset, batch_id=batch_id, limit=limit)
            held = runs.quarantine(sql, dataset=options.dataset, batch_id=batch_id)
            decided = runs.decisions(sql, dataset=options.dataset, batch_id=batch_id, limit=limit)
            troubles = Troubles.read(sql, options.dataset, batch_id)
    except NoLedgerYet:
        latest, held, decided, troubles = [], [], [], Troubles()

    if output_format == Format.JSON:
        lists = {
            "runs": [*map(Run.to_dict, latest)],
            "quarantine": [*map(Run.to_dict, held)],
            "decisions": [*map(RecordedDecision.to_dict, decided)],
        }
        print(json.dumps(lists | troubles.to_dict()))
        return 0
    troubles.print()
    for title, listed in (("Latest runs", latest), ("In quarantine", held)):
        columns = ("run", "time (UTC)", "dataset", "batch", "source", "features", "verdict", "why")
        show_table(title, columns, [*map(_cells, listed)])
    if undone := [_undone_cells(each) for each in decided if each.undone]:
        show_table("Undone decisions", ("run", "time (UTC)", "dataset", "batch", "was"), undone)
    return 0


def _undone_cells(undone: RecordedDecision) -> tuple[str, ...]:
    decision = undone.decision
    when, was = (
        f"{decision.at:%Y-%m-%d %H:%M}",
        f"{undone.kind} by {decision.by}: {decision.reason}",
    )
    return str(undone.run_id), when, undone.dataset, undone.batch_id, was


def _cells(run: Run) -> tuple[str, ...]:
    report, decision = run.report, run.decision
    why = f"{run.state} by {decision.by}: {decision.reason}" if decision else report.why
    source = report.source if report.batch_id else ""
    when, features = f"{run.recorded_at:%Y-%m-%d %H:%M}", f"{report.features:,}"
    return str(run.id), when, run.dataset, run.batch_id, source, features, report.verdict, why
