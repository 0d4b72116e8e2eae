"""`spatial-health reindex`."""

import sys
from functools import partial

from spatial_health.cli.console import progress_bar, say
from spatial_health.cli.flags import APPLY, Given, with_options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.model.errors import ConfigError, printable
from spatial_health.pipeline.run import resolve_options


@with_options(
    ["dsn", "lock_timeout", "config"],
    table="The table whose spatial index to look at.",
    dataset="Take the table and the database from this dataset of the config file.",
    statement_timeout="The timeout of the rebuild.",
)
def command(given: Given, apply: bool = APPLY) -> None:
    """Say what a table's spatial index needs, and rebuild it where that helps."""
    from spatial_health.remedies import reindex
    from spatial_health.sources.postgis.connection import connect

    options = resolve_options(given, Caller())
    if options.table is None:
        raise ConfigError("name the table with --table")
    with Inputs(options, Caller(), needs_geometry=True) as inputs:
        plan = reindex.plan(inputs.session, options.table, options.thresholds)
    say(plan.advice, *(f"  {line}" for line in plan.statements))
    if plan.statements and not apply:
        print("Nothing was changed. Add --apply to run this.")
    if not (plan.statements and apply):
        return

    phases: set[str] = set()
    with progress_bar(verb="", unit="") as bar:

        def progress(phase: str, done: int, total: int | None) -> None:
            bar(phase, done, total)
            if phase not in phases and not sys.stderr.isatty():
                print(printable(phase), file=sys.stderr, flush=True)
            phases.add(phase)

        reindex.apply(partial(connect, options.dsn), plan, options.statement_timeout, progress)
    print("Done.")
