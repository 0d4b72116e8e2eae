"""`spatial-health repair`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spatial_health.cli.console import progress_bar
from spatial_health.cli.flags import ApplyFlag, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import DEFAULT_TABLE, Options
from spatial_health.config.scopes import Scope
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.commands import connection_flag
from spatial_health.model.errors import ConfigError, printable
from spatial_health.pipeline.run import resolve_options
from spatial_health.remedies import MAX_AREA_CHANGE


@with_options(
    Options.named(Scope.SOURCE),
    path="The file to repair.",
    table=f"The table to repair. With a batch id, {DEFAULT_TABLE} unless set.",
    batch_id="The batch to repair. Without it, the whole table is repaired.",
    whole_table="Repair the whole table, whatever the batch id.",
    id_column="The column that identifies rows in the list of repairs.",
    statement_timeout="The timeout of each SQL statement.",
    dataset="Take the source from this dataset of the config file.",
)
def command(
    apply: ApplyFlag = False,
    max_area_change: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            metavar="SHARE",
            help="Skip rows whose area would change by more than this share. 1 means no limit.",
        ),
    ] = MAX_AREA_CHANGE,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a file: the new .gpkg or .parquet.")
    ] = None,
    undo: Annotated[
        str | None, typer.Option(metavar="ID", help="Undo the repair with this id.")
    ] = None,
    **flags: Any,
) -> int:
    """Repair a batch's invalid geometries: in its table, keeping the originals, or into a new file."""
    given = given_options(flags)
    options = config.for_ledger(given) if undo else resolve_options(given, Caller())
    if not undo:
        require_complete(options, has_data=False)
    if output and not options.path:
        raise ConfigError("--output is for files: a table is repaired where it is")
    with (
        progress_bar() as progress,
        Inputs(
            options, Caller(progress=progress), writable=apply or bool(undo), needs_geometry=True
        ) as inputs,
    ):
        if options.path and not undo:
            from spatial_health.remedies import repair_file

            outcome = repair_file.repair(inputs.batch_files, max_area_change, output)
            lines, complete = list(outcome.lines()), not outcome.left
        else:
            from spatial_health.remedies import repair_table

            if undo:
                text, complete = repair_table.undo(inputs.session, undo, apply=apply)
                lines = [text]
            else:
                outcome = repair_table.repair(inputs.batch_table, max_area_change, apply=apply)
                if apply and outcome.repaired and options.dsn:  # the undo command needs it
                    outcome.next_step = (
                        f"{outcome.next_step} {connection_flag('--dsn', options.dsn)}"
                    )
                lines, complete = list(outcome.lines()), not (apply and outcome.left)
    print(*map(printable, lines), sep="\n")
    return 0 if complete else 1
