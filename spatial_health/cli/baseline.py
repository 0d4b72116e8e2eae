"""`spatial-health baseline`."""

import json
from dataclasses import replace
from typing import Annotated, Any

import typer

from spatial_health import checks
from spatial_health.checks.extent import Limits
from spatial_health.cli.console import progress_bar, show_table
from spatial_health.cli.flags import (
    LEDGER_HELP,
    Format,
    FormatFlag,
    RunFlag,
    given_options,
    with_options,
)
from spatial_health.common.wording import first_few
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.editions.measure import EDITION
from spatial_health.ledger import baselines, runs
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.ledger.kept_editions import SEED, KeptEditions, NewEdition
from spatial_health.model.errors import ConfigError
from spatial_health.pipeline import second_stage
from spatial_health.pipeline.inputs import Caller, Inputs

_REFERENCE_OPTIONS = [name for name in Options.model_fields if name.startswith("reference")]


@with_options(
    [*_REFERENCE_OPTIONS, "assume_srid", "private_columns", "statement_timeout"],
    dataset="The dataset. Without it, every baseline is shown.",
    reference="With --from-reference: the files to start the baseline from.",
    reference_table="With --from-reference: the table to start the baseline from.",
    dsn="The database of the reference's table. Without it, libpq's environment applies.",
    id_column="What matches the reference's rows with those of later batches.",
    **LEDGER_HELP,
)
def command(
    reset: Annotated[bool, typer.Option("--reset", help="Forget the accepted batches.")] = False,
    from_reference: Annotated[
        bool,
        typer.Option(
            "--from-reference", help="Profile the reference once, and start again from it."
        ),
    ] = False,
    forget: Annotated[
        str | None, typer.Option(metavar="BATCH_ID", help="Take this batch out of the baseline.")
    ] = None,
    run: RunFlag = None,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """Show a dataset's baseline, take a batch out of it, reset it, or start it from a reference."""
    given = given_options(flags)
    options = config.for_ledger(given)
    ledger = Ledger.at(options.ledger)
    if given.keys() & _REFERENCE_OPTIONS and not from_reference:
        raise ConfigError("add --from-reference to replace the baseline with that reference")
    if run is not None and forget is None:
        raise ConfigError("--run picks one run of the batch that --forget names")
    if reset or from_reference:
        _restart(ledger, options, from_reference)
    if forget is not None:
        _forget(ledger, options, forget, run)

    try:
        shown = _describe(ledger, options)
    except NoLedgerYet:
        shown = []
    if output_format == Format.JSON:
        print(json.dumps({"baselines": shown}))
    else:
        layer = ["layer"] * any(row["layer"] for row in shown)
        columns = ("dataset", *layer, "load", "compared_with", "features", "crs", "bounds", "state")
        show_table(
            "Baselines", columns, [tuple(_text(row[name]) for name in columns) for row in shown]
        )
    return 0


def _restart(ledger: Ledger, options: Options, from_reference: bool) -> None:
    if options.dataset is None:
        raise ConfigError("name the dataset with --dataset")
    from spatial_health.pipeline.keeping import packed

    identity, profile = None, None
    if from_reference:
        with progress_bar() as progress, Inputs(options, Caller(progress=progress)) as inputs:
            request = checks.request(options.id_column, {}, compares=True)
            profile = inputs.measure_reference(replace(request, private=options.private_columns))
            profile = profile and second_stage.for_baseline(inputs, profile)
            identity = inputs.reference and inputs.reference.identity
        if profile is None:
            raise ConfigError("--from-reference needs --reference or --reference-table")
    with replace(ledger, with_editions=True).writing() as sql:
        if not (from_reference or sql("baseline_datasets", dataset=options.dataset)):
            raise ConfigError(f"the ledger has no baseline for dataset {options.dataset!r}")
        baselines.reset(sql, options.dataset, identity or "", profile)
        kept = KeptEditions(ledger, options.dataset).within(sql)
        if profile is None:
            kept.remove_orphans()
        else:
            kept.add(SEED, [NewEdition("", "", None, packed(profile[EDITION].edition))])


def _forget(ledger: Ledger, options: Options, batch_id: str, run_id: int | None) -> None:
    with ledger.amending() as sql:
        batch_id = runs.recorded_id(sql, batch_id)
        which = {"dataset": options.dataset or "", "batch_id": batch_id, "id": run_id or 0}
        if not (found := sql("baseline_forget", **which)):
            raise ConfigError(
                f"no baseline has {f'run {run_id} of' if run_id else 'a'} batch {batch_id!r}"
            )
        # An error also undoes the above.
        if len(having := sorted({run.dataset for run in found})) > 1:
            raise ConfigError(
                f"several datasets have batch {batch_id!r}; pick one with --dataset: {', '.join(having)}"
            )
        if (batches := len({run.batch_number for run in found})) > 1:
            latest = [str(number) for number in sorted((run.id for run in found), reverse=True)]
            raise ConfigError(
                f"{batches:,} accepted batches have the id {batch_id!r}, since they were checked "
                f"without one; pick one with --run, as `history` lists them: {first_few(latest)}"
            )


def _describe(ledger: Ledger, options: Options) -> list[dict[str, Any]]:
    shown = []
    with ledger.reading() as sql:
        for series in baselines.all_series(sql, options.dataset):
            baseline = Baseline(sql, series, Viewpoint())
            for load in [options.load] if options.load else ("snapshot", "incremental"):
                if load == "snapshot":
                    profile, label = baseline.snapshot(baseline.history(any_item=True))
                    state, regions = "holds", []
                else:
                    area = baseline.area(Limits.model_validate(options.thresholds))
                    profile, label = area.profile, baselines.AREA_LABEL
                    state = "holds" if area.settled else "growing: holds only strays"
                    regions = [region[:4] for region in area.regions]
                group = next((group for group in profile.groups if group.extent), None)
                bounds = group.extent.bounds if group and group.extent else None
                shown.append(
                    {
                        "dataset": series.dataset,
                        "layer": series.layer or None,
                        "load": load,
                        "compared_with": label,
                        "features": profile.features,
                        "crs": group and group.crs.label,
                        "bounds": bounds,
                        "regions": regions or [*filter(None, [bounds])],
                        "state": state if profile.features else "empty",
                    }
                )
    return shown


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(f"{number:.9g}" for number in value)
    return "" if value is None else str(value)
