"""`spatial-health check`."""

from typing import Any

from spatial_health.cli.console import progress_bar, show
from spatial_health.cli.flags import CHECK_OPTIONS, Format, FormatFlag, given_options, with_options
from spatial_health.outputs import text
from spatial_health.pipeline.inputs import Caller, resolve_options
from spatial_health.pipeline.run import run


@with_options(CHECK_OPTIONS)
def command(output_format: FormatFlag = Format.TEXT, **flags: Any) -> int:
    """Judge a batch in files or in PostGIS: pass, skip (quarantine) or fail."""
    with progress_bar() as progress:
        report = run(
            resolve_options(given_options(flags), caller := Caller(progress=progress)), caller
        )
    if output_format == Format.JSON:
        print(report.to_json())
    else:
        show(text.render(report))
    return report.verdict.exit_code
