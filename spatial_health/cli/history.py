"""`spatial-health history`."""

import json
from typing import Annotated, Any

import typer

from spatial_health.cli.console import show_table
from spatial_health.cli.flags import LEDGER_HELP, Format, FormatFlag, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.ledger.runs import Run


@with_options(dataset="List only this dataset.", batch_id="List only this batch.", **LEDGER_HELP)
def command(
    limit: Annotated[int, typer.Option(min=1, help="How many runs to list.")] = 20,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """List the latest runs, and everything that is in quarantine."""
    options = config.for_ledger(given_options(flags))
    try:
        with Ledger.at(options.ledger).reading() as sql:
            batch_id = options.batch and runs.recorded_id(sql, options.batch)
            latest = runs.history(sql, dataset=options.dataset, batch_id=batch_id, limit=limit)
            held = runs.quarantine(sql, dataset=options.dataset, batch_id=batch_id)
    except NoLedgerYet:
        latest, held = [], []

    if output_format == Format.JSON:
        print(
            json.dumps(
                {"runs": [*map(Run.to_dict, latest)], "quarantine": [*map(Run.to_dict, held)]}
            )
        )
        return 0
    for title, listed in (("Latest runs", latest), ("In quarantine", held)):
        columns = ("run", "time (UTC)", "dataset", "batch", "source", "features", "verdict", "why")
        show_table(title, columns, [*map(_cells, listed)])
    return 0


def _cells(run: Run) -> tuple[str, ...]:
    report, decision = run.report, run.decision
    why = f"{run.state} by {decision.by}: {decision.reason}" if decision else report.why
    source = report.source if report.batch_id else ""
    when, features = f"{run.recorded_at:%Y-%m-%d %H:%M}", f"{report.features:,}"
    return str(run.id), when, run.dataset, run.batch_id, source, features, report.verdict, why
