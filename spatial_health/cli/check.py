"""`spatial-health check`."""

import sys
from typing import Annotated, Any

import typer

from spatial_health.cli.check_all import check_all
from spatial_health.cli.console import progress_bar, show
from spatial_health.cli.flags import CHECK_OPTIONS, Format, FormatFlag, given_options, with_options
from spatial_health.outputs import text
from spatial_health.pipeline.emit import removing_on_failure
from spatial_health.pipeline.inputs import Caller, resolve_options
from spatial_health.pipeline.run import run, sparing_outputs


@with_options(CHECK_OPTIONS)
def command(
    every_dataset: Annotated[
        bool, typer.Option("--all", help="Check every dataset of the config file.")
    ] = False,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """Judge a batch in files or in PostGIS: pass, skip (quarantine) or fail."""
    if every_dataset:
        return check_all(given_options(flags), output_format)
    with progress_bar() as progress:
        options = resolve_options(given_options(flags), caller := Caller(progress=progress))
        report = run(options, caller)
    with removing_on_failure(sparing_outputs(options).clean_rows):
        if output_format == Format.JSON:
            print(report.to_json())
        else:
            show(text.render(report))
        sys.stdout.flush()
    return report.verdict.exit_code
