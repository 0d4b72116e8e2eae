"""`spatial-health release`."""

import getpass
from typing import Annotated, Any

import typer

from spatial_health.cli.flags import given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, printable
from spatial_health.outputs.text import subject


@with_options(["batch_id", "ledger", "dataset", "config"])
def command(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the batch is right as it is.")],
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decided: your login unless set.")
    ] = None,
    item: Annotated[
        str | None, typer.Option(metavar="FILE", help="Only this file of the batch.")
    ] = None,
    **flags: Any,
) -> int:
    """Let a quarantined batch through. Its next check passes, as long as its data is unchanged."""
    options = config.for_ledger(given_options(flags))
    if (batch_id := options.batch) is None or not reason.strip():
        raise ConfigError("a release needs --batch-id, and a --reason that is not empty")
    ledger = Ledger.at(options.ledger)
    with ledger.reading() as sql:
        batch_id = runs.recorded_id(sql, batch_id)
    with ledger.writing() as sql:
        released = runs.release(
            sql,
            dataset=options.dataset,
            batch_id=batch_id,
            item=item,
            by=by or getpass.getuser(),
            reason=reason,
        )
    for run in released:
        print(printable(f"Released {subject(run.report)}, held for {run.report.why}"))
    print("Next: clear the gate's task in Airflow, or run the check again.")
    return 0
