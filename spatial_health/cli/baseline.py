"""`spatial-health baseline`."""

import json
from typing import Annotated, Any

import typer

from spatial_health import checks
from spatial_health.checks.extent import Limits
from spatial_health.cli.console import progress_bar, show_table
from spatial_health.cli.flags import Format, FormatFlag, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.ledger import baselines
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.measures.base import Request
from spatial_health.model.errors import ConfigError
from spatial_health.pipeline.inputs import Caller, Inputs

_REFERENCE_OPTIONS = [name for name in Options.model_fields if name.startswith("reference")]


@with_options(
    ["dataset", "ledger", "config", "dsn", *_REFERENCE_OPTIONS, "assume_srid", "statement_timeout"]
)
def command(
    reset: Annotated[bool, typer.Option("--reset", help="Forget the accepted batches.")] = False,
    from_reference: Annotated[
        bool,
        typer.Option(
            "--from-reference", help="Profile the reference once, and start again from it."
        ),
    ] = False,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """Show a dataset's baseline, reset it, or start it from a reference."""
    given = given_options(flags)
    options = config.for_ledger(given)
    ledger = Ledger.at(options.ledger)
    if given.keys() & _REFERENCE_OPTIONS and not from_reference:
        raise ConfigError("add --from-reference to replace the baseline with that reference")
    if reset or from_reference:
        _restart(ledger, options, from_reference)

    try:
        shown = _describe(ledger, options)
    except NoLedgerYet:
        shown = []
    if output_format == Format.JSON:
        print(json.dumps({"baselines": shown}))
    else:
        columns = ("dataset", "load", "compared_with", "features", "crs", "bounds", "state")
        show_table(
            "Baselines", columns, [tuple(_text(row[name]) for name in columns) for row in shown]
        )
    return 0


def _restart(ledger: Ledger, options: Options, from_reference: bool) -> None:
    if options.dataset is None:
        raise ConfigError("name the dataset with --dataset")
    identity, profile = None, None
    if from_reference:
        with progress_bar() as progress, Inputs(options, Caller(progress=progress)) as inputs:
            profile = inputs.measure_reference(Request(checks.measures()))
            identity = inputs.reference and inputs.reference.identity
        if profile is None:
            raise ConfigError("--from-reference needs --reference or --reference-table")
    with ledger.writing() as sql:
        if not (from_reference or sql("baseline_get", dataset=options.dataset)):
            raise ConfigError(f"the ledger has no baseline for dataset {options.dataset!r}")
        baselines.reset(sql, options.dataset, identity or "", profile)


def _describe(ledger: Ledger, options: Options) -> list[dict[str, Any]]:
    limits = Limits.model_validate(options.thresholds)
    shown = []
    with ledger.reading() as sql:
        for row in sql("baseline_get", dataset=options.dataset or ""):
            for load in [options.load] if options.load else ("snapshot", "incremental"):
                reference = baselines.reference(sql, row.dataset, load, limits)
                group = next((group for group in reference.profile.groups if group.extent), None)
                state = "growing: only warns" if reference.still_growing else "holds"
                shown.append(
                    {
                        "dataset": row.dataset,
                        "load": load,
                        "compared_with": reference.label,
                        "features": reference.profile.features,
                        "crs": group and group.crs.label,
                        "bounds": group and group.extent and group.extent.bounds,
                        "state": state if group else "empty",
                    }
                )
    return shown


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(f"{number:.9g}" for number in value)
    return "" if value is None else str(value)
