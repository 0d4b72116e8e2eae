"""`spatial-health check`."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from spatial_health.cli.console import progress_bar, show
from spatial_health.cli.flags import CHECK_OPTIONS, Format, FormatFlag, given_options, with_options
from spatial_health.inputs.caller import Caller
from spatial_health.model.errors import ConfigError
from spatial_health.notify.receivers import is_receiver
from spatial_health.outputs import text
from spatial_health.pipeline.emit import removing_on_failure
from spatial_health.pipeline.run import resolve_options, run, sparing_outputs
from spatial_health.sources.urls import STORES, is_url, is_web


@with_options(
    CHECK_OPTIONS, dataset="The dataset's name, as in the config file. It may be repeated."
)
def command(
    every_dataset: Annotated[
        bool, typer.Option("--all", help="Check every dataset of the config file.")
    ] = False,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """Judge a batch in files or in PostGIS: pass, skip (quarantine) or fail."""
    if len(names := [*dict.fromkeys(flags["dataset"] or ())]) > 1 or every_dataset:
        from spatial_health.cli.check_all import check_all

        if every_dataset:
            return check_all(given_options(flags), [], output_format)
        return check_all(given_options(flags | {"dataset": None}), names, output_format)
    _refuse_receivers(flags["path"] or (), notifies=bool(flags["notify"]))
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


def _refuse_receivers(paths: Sequence[str], *, notifies: bool) -> None:
    """Refuse a notification URL given as a path. The error would leak it into the ledger."""
    for url in filter(is_url, paths):
        may_be_data = is_web(url) or url.partition(":")[0].lower() in STORES
        # Apprise is slow to import, so skip it for a plain check of a data URL.
        if (notifies or not may_be_data) and is_receiver(url):
            raise ConfigError("each receiver's URL needs a --notify of its own")
