"""`spatial-health diff`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from spatial_health.cli.console import progress_bar
from spatial_health.cli.flags import Format, FormatFlag, given_options, with_options
from spatial_health.common.atomic_write import remove
from spatial_health.common.wording import plural
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import FILE_OPTIONS, Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.model.errors import printable
from spatial_health.pipeline.inputs import Caller, Inputs
from spatial_health.pipeline.output_guard import require_harmless


@with_options(
    [*FILE_OPTIONS, "reference_layer", "reference_encoding", "statement_timeout"],
    srid="The CRS of a CSV that has none.",
    id_column="What identifies a row. Without it, rows are matched by their values and place.",
    dsn="The database, if OLD and NEW are tables.",
)
def command(
    old: Annotated[str, typer.Argument(help="The earlier edition: a file, a folder or a glob.")],
    new: Annotated[str, typer.Argument(help="The later edition.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.gpkg", help="List every changed row here.")
    ] = None,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """Say which rows were added, removed, moved and edited. It gives no verdict, and uses no ledger."""
    from spatial_health.pipeline import listing

    given = given_options(flags)
    names = ("reference_table", "table") if "dsn" in given else ("reference", "path")
    options = Options.of(given | dict(zip(names, (old, new), strict=True)))
    require_complete(options, has_data=False)
    if output:
        require_harmless({"--output": (output, OUTPUT_FILES["changes"])}, options)
        remove(output.expanduser())
    with progress_bar() as progress, Inputs(options, Caller(progress=progress)) as inputs:
        changes = listing.diff(inputs)
        if output:
            listing.write(output, changes, inputs.batch, inputs.reference)
    only = {
        "columns_removed": [n for n in changes.before.columns if n not in changes.shared_columns],
        "columns_added": [
            n for n in changes.after.columns if n not in changes.shared_columns.values()
        ],
    }
    if output_format == Format.JSON:
        print(json.dumps({"changes": changes.counts.model_dump(), **only}))
        return 0
    lines = [str(changes.counts)]
    lines += [
        f"  {name} differs in {plural(n, 'row')}" for name, n in changes.counts.columns.items()
    ]
    for which, own in zip(("old", "new"), only.values(), strict=True):
        lines += [f"  only the {which} edition has the column {name}" for name in own]
    print(*map(printable, lines), sep="\n")
    return 0
