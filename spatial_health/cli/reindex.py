"""`spatial-health reindex`."""

import sys
from functools import partial
from typing import Any

from spatial_health.cli.console import progress_bar
from spatial_health.cli.flags import ApplyFlag, given_options, with_options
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
def command(apply: ApplyFlag = False, **flags: Any) -> int:
    """Say what a table's spatial index needs, and rebuild it where that helps."""
    from spatial_health.remedies import reindex
    from spatial_health.sources.postgis.connection import connect

    options = resolve_options(given_options(flags), Caller())
    if options.table is None:
        raise ConfigError("name the table with --table")
    with Inputs(options, Caller(), needs_geometry=True) as inputs:
        plan = reindex.plan(inputs.session, options.table, options.thresholds)
    print(
        *map(printable, [plan.advice, *(f"  {line}" for line in plan.statements)]),
        sep="\n",
        flush=True,
    )
    if not plan.statements:
        return 0
    if not apply:
        print("Nothing was changed. Add --apply to run this.")
        return 0

    phases: set[str] = set()
    with progress_bar(verb="", unit="") as bar:

        def progress(phase: str, done: int, total: int | None) -> None:
            bar(phase, done, total)
            if phase not in phases and not sys.stderr.isatty():
                print(printable(phase), file=sys.stderr, flush=True)
            phases.add(phase)

        reindex.apply(partial(connect, options.dsn), plan, options.statement_timeout, progress)
    print("Done.")
    return 0
