"""`spatial-health repair`."""

from functools import partial
from pathlib import Path

from spatial_health.cli.console import opened, say
from spatial_health.cli.flags import APPLY, Given, flag, with_options
from spatial_health.config import datasets as config
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import DEFAULT_TABLE, Options, as_list
from spatial_health.config.scopes import Scope
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.output_guard import is_among
from spatial_health.ledger.commands import connection_flag
from spatial_health.model.errors import ConfigError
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
    given: Given,
    apply: bool = APPLY,
    max_area_change: float = flag(
        "--max-area-change SHARE",
        "Skip rows whose area would change by more than this share. 1 means no limit.",
        MAX_AREA_CHANGE,
        min=0,
        max=1,
    ),
    output: Path | None = flag("--output FILE", "For a file: the new .gpkg or .parquet."),
    undo: str | None = flag("--undo ID", "Undo the repair with this id."),
) -> int:
    """Repair a batch's invalid geometries: in its table, keeping the originals, or into a new file."""
    needs_dataset = not undo or ("config" in given and "dsn" not in given)
    options = resolve_options(given, Caller()) if needs_dataset else config.for_ledger(given)
    if not undo:
        require_complete(options, has_data=False)
    if output and not options.path:
        raise ConfigError("--output is for files: a table is repaired where it is")
    with opened(options, writable=apply or bool(undo), needs_geometry=True) as inputs:
        if undo:
            from spatial_health.remedies import repair_table

            lines, complete = repair_table.undo(inputs.session, undo, apply=apply)
        elif options.path:
            from spatial_health.remedies import repair_file

            is_read = partial(_is_read, options)
            outcome = repair_file.repair(inputs.batch_files, max_area_change, output, is_read)
            lines = outcome.lines()
            complete = not outcome.left
        else:
            from spatial_health.remedies import repair_table

            outcome = repair_table.repair(inputs.batch_table, max_area_change, apply=apply)
            if apply and outcome.repaired and options.dsn:  # the undo command needs it
                outcome.next_step += f" {connection_flag('--dsn', options.dsn)}"
            lines = outcome.lines()
            complete = not (apply and outcome.left)
    say(*lines)
    return 0 if complete else 1


def _is_read(options: Options, file: Path) -> bool:
    """Whether `file` falls within the path to repair, or that of its dataset."""
    sources = [options]
    if options.config:
        sources += config.read_datasets(config.file_of(options), options.dataset).values()
    return any(is_among(file, path) for own in sources for path in as_list(own.path or ()))
