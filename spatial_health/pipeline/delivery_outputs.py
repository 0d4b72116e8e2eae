"""Lets the layers of a delivery share its output files and its offenders table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spatial_health.inputs.opened import Inputs
from spatial_health.pipeline.layer_run import LayerRun


@contextmanager
def shared(inputs: Inputs, dataset: str, runs: Mapping[str, LayerRun]) -> Iterator[None]:
    """Give each layer temporary output files, then merge them into the requested ones."""
    options = inputs.options
    wanted = {name: path for name in ("offenders", "changes") if (path := getattr(options, name))}
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        for number, run in enumerate(runs.values()):
            own = {name: Path(folder, f"{name}_{number}.gpkg") for name in wanted}
            run.inputs.options = run.options.model_copy(update=own)
        yield
        if options.offenders_table:
            present = {run.inputs.batch.identity for run in runs.values()}
            _forget_offenders_of_gone_layers(inputs, options.offenders_table, dataset, present)
        inputs.require_unchanged()
        for name, path in wanted.items():
            from spatial_health.outputs.merged_file import merge

            parts = {layer: getattr(run.options, name) for layer, run in runs.items()}
            if written := {layer: part for layer, part in parts.items() if part.exists()}:
                merge(written, Path(path).expanduser())


def _forget_offenders_of_gone_layers(
    inputs: Inputs, table: str, dataset: str, present: set[str]
) -> None:
    """Delete the offender rows of missing layers. The `present` layers replace their own."""
    from spatial_health.outputs.offenders_table import forget_sources

    options, whole = inputs.options, inputs.identity
    prefix = f"{whole.removeprefix('schema ')}." if options.schema else f"{whole}, layer "
    # Tables in a schema on the search path are listed without the schema name.
    is_bare = bool(options.schema) and not any(own.startswith(prefix) for own in present)

    def is_gone(source: str) -> bool:
        is_own = source.startswith(prefix) or (is_bare and not {".", "/"} & {*source})
        return is_own and source not in present

    with Inputs(options, inputs.caller, writable=True) as own:
        forget_sources(own.session, table, dataset, options.batch, is_gone)
