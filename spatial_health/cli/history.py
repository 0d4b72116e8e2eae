"""`spatial-health history`."""

import json
from typing import Annotated, Any

import typer

from spatial_health.cli.console import show_table
from spatial_health.cli.flags import Format, FormatFlag, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.ledger.runs import Run


@with_options(["ledger", "dataset", "batch_id", "config"])
def command(
    limit: Annotated[int, typer.Option(min=1, help="How many runs to list.")] = 20,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """List the latest runs, and everything that is in quarantine."""
    options = config.for_ledger(given_options(flags))
    try:
        with Ledger.at(options.ledger).reading() as sql:
            latest = runs.history(sql, dataset=options.dataset, batch_id=options.batch, limit=limit)
            held = runs.quarantine(sql, dataset=options.dataset, batch_id=options.batch)
    except NoLedgerYet:
        latest, held = [], []

    if output_format == Format.JSON:
        print(json.dumps({"runs": [*map(_as_dict, latest)], "quarantine": [*map(_as_dict, held)]}))
        return 0
    for title, listed in (("Latest runs", latest), ("In quarantine", held)):
        columns = ("time (UTC)", "dataset", "batch", "source", "features", "verdict", "why")
        show_table(title, columns, [*map(_cells, listed)])
    return 0


def _as_dict(run: Run) -> dict[str, Any]:
    release = run.release or run.report.release
    return run.report.to_dict() | {
        "batch_id": run.batch_id,
        "recorded_at": run.recorded_at.isoformat(),
        "in_quarantine": run.in_quarantine,
        "release": release and release.model_dump(mode="json"),
    }


def _cells(run: Run) -> tuple[str, ...]:
    report, release = run.report, run.release or run.report.release
    why = f"released by {release.by}: {release.reason}" if release else report.why
    source = report.source if report.batch_id else ""
    when = f"{run.recorded_at:%Y-%m-%d %H:%M}"
    return when, run.dataset, run.batch_id, source, f"{report.features:,}", report.verdict, why
