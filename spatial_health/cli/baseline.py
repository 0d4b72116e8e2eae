"""`spatial-health baseline`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from spatial_health import checks
from spatial_health.checks.defaults import Limits
from spatial_health.cli.console import opened, say, show_table
from spatial_health.cli.deciding import BY, REASON, decision
from spatial_health.cli.flags import LEDGER_HELP, RUN, Given, flag, with_options
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.editions.measure import EDITION
from spatial_health.ledger import baseline_decisions, baselines
from spatial_health.ledger.baseline_decisions import BaselineDecision
from spatial_health.ledger.baselines import Baseline
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.kept_editions import SEED, KeptEditions, NewEdition
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Decision
from spatial_health.pipeline import second_stage

_REFERENCE_OPTIONS = [name for name in Options.model_fields if name.startswith("reference")]


@with_options(
    [*_REFERENCE_OPTIONS, "assume_srid", "private_columns", "statement_timeout"],
    dataset="The dataset. Without it, every baseline is shown.",
    reference="With --from-reference: the files to start the baseline from.",
    reference_table="With --from-reference: the table to start the baseline from.",
    dsn="The database of the reference's table. Defaults to the PG* environment variables.",
    id_column="The key column that matches the reference's rows with those of later batches.",
    **LEDGER_HELP,
)
def command(
    given: Given,
    reset: bool = flag("--reset", "Forget the accepted batches."),
    from_reference: bool = flag(
        "--from-reference", "Profile the reference once, and start again from it."
    ),
    forget: str | None = flag("--forget BATCH_ID", "Take this batch out of the baseline."),
    undo: int | None = flag("--undo NUMBER", "Undo this reset or --forget."),
    run: int | None = RUN,
    reason: str | None = REASON,
    by: str | None = BY,
    as_json: bool = False,
) -> None:
    """Show a dataset's baseline, take a batch out of it, reset it, or start it from a reference."""
    options = config.for_ledger(given)
    if from_reference and config.has_file(options):
        options = Options.of(config.with_privacy(options))
    ledger = Ledger.at(options.ledger)
    if given.keys() & _REFERENCE_OPTIONS and not from_reference:
        raise ConfigError("add --from-reference to replace the baseline with that reference")
    if run is not None and forget is None:
        raise ConfigError("--run picks one run of the batch that --forget names")
    if sum((reset or from_reference, forget is not None, undo is not None)) > 1:
        raise ConfigError("give only one of --reset, --forget and --undo")
    done = None
    if reset or from_reference:
        made = decision(reason or ("started from a reference" if from_reference else reason), by)
        done = _restart(ledger, options, from_reference, made)
    elif undo is not None:
        made = decision(reason, by)
        with ledger.amending() as sql:
            done = baseline_decisions.undo(sql, options.dataset, undo, made)
    elif forget is not None:
        made = decision(reason, by)
        with ledger.amending() as sql:
            done = baseline_decisions.forget(sql, options.dataset, forget, run, made)

    with ledger.reading() as sql:
        shown = [*_described(sql, options)]
    if as_json:
        print(json.dumps({"baselines": shown, "decision": done and done.to_dict()}))
        return
    rows = [{name: _text(own) for name, own in row.items() if name != "regions"} for row in shown]
    show_table("Baselines", rows)
    if done and done.kind != "restored" and done.run_ids:
        line = Commands(options).line("baseline", done.dataset, "--undo", str(done.id))
        say(f"{plural(len(done.run_ids), 'run')} left the baseline. To undo that: {line}")


def _restart(
    ledger: Ledger, options: Options, from_reference: bool, made: Decision
) -> BaselineDecision:
    if options.dataset is None:
        raise ConfigError("name the dataset with --dataset")
    from spatial_health.editions.packing import pack

    identity, profile = None, None
    if from_reference:
        with opened(options) as inputs:
            request = checks.request(options.id_column, {}, compares=True)
            profile = inputs.measure_reference(replace(request, private=options.private_columns))
            profile = profile and second_stage.for_baseline(inputs, profile)
            identity = inputs.reference and inputs.reference.identity
        if profile is None:
            raise ConfigError("--from-reference needs --reference or --reference-table")
    with replace(ledger, with_editions=True).writing() as sql:
        if not (from_reference or sql("baseline_datasets", dataset=options.dataset)):
            raise ConfigError(f"the ledger has no baseline for dataset {options.dataset!r}")
        done = baseline_decisions.reset(sql, options.dataset, made, identity or "", profile)
        kept = KeptEditions(ledger, options.dataset).within(sql)
        if profile is None:
            kept.remove_orphans()
        else:
            kept.add(SEED, [NewEdition("", "", None, pack(profile[EDITION].edition))])
    return done


def _described(sql: Transaction, options: Options) -> Iterator[dict[str, Any]]:
    for series in baselines.all_series(sql, options.dataset):
        baseline = Baseline(sql, series)
        for load in [options.judged_as] if options.judged_as else ("snapshot", "incremental"):
            if load == "snapshot":
                profile, label = baseline.snapshot(baseline.history(any_item=True))
                state, regions = "holds", []
            else:
                area = baseline.area(Limits.model_validate(options.thresholds))
                profile, label = area.profile, baselines.AREA_LABEL
                state = "holds" if area.settled else "still growing: holds only stray rows"
                regions = [region[:4] for region in area.regions]
            group = next((group for group in profile.groups if group.extent), None)
            bounds = group.extent.bounds if group and group.extent else None
            yield {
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


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(f"{number:.9g}" for number in value)
    return "" if value is None else str(value)
