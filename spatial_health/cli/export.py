"""`spatial-health export`."""

from pathlib import Path

from spatial_health.cli.console import say
from spatial_health.cli.flags import LEDGER_HELP, RUN, Given, flag, with_options
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.config.output_files import ROWS
from spatial_health.inputs.output_guard import require_harmless


@with_options(
    dataset="The dataset.", layer="The layer to export, if the dataset has several.", **LEDGER_HELP
)
def command(
    given: Given,
    output: Path = flag("--output FILE", "A .gpkg or .parquet file.", ...),
    run_id: int | None = RUN,
) -> None:
    """Write a kept edition as it was checked: the latest accepted one, or that of a run."""
    from spatial_health.diff import past_editions

    layer = given.pop("layer", None)
    options = config.for_ledger(given)
    require_harmless({"--output": (output, ROWS)}, options)
    with past_editions.past_of(options, layer) as past:
        row = past.of_run(run_id)
        edition = past.kept.load(row) if run_id else past.current()
    remarks = past_editions.export(edition, output.expanduser(), row.layer or past.kept.dataset)
    said = f"Wrote {plural(len(edition), 'row')} of run {row.run_id}, batch {row.batch_id}, to {output}"
    say(said, *remarks)
