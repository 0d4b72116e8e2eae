"""Checks every dataset of a config file. One that breaks does not stop the others."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spatial_health.common.dates import date_in
from spatial_health.config import datasets as config
from spatial_health.config.options import BATCH_OPTIONS, REFERENCE_OPTIONS, Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, SpatialHealthError
from spatial_health.pipeline import editions
from spatial_health.pipeline.editions import Edition
from spatial_health.pipeline.inputs import Caller, resolve_options
from spatial_health.pipeline.outcome import Outcome, attempt

_OF_ONE_DATASET = (*BATCH_OPTIONS, *REFERENCE_OPTIONS, "layer", "dataset", *OUTPUT_FILES)
_RECENT_RUNS = 50


def names(given: Mapping[str, Any]) -> list[str]:
    """Of the datasets that the options `given` are to apply to."""
    for option in (option for option in _OF_ONE_DATASET if option in given):
        raise ConfigError(f"{option} is about one dataset: with --all, set it in the config file")
    file = config.file_of(Options.of(given))
    if not (datasets := config.read_datasets(file)):
        raise ConfigError(f"{file} has no datasets")
    return list(datasets)


def check(name: str, given: Mapping[str, Any], caller: Caller) -> Iterator[Outcome]:
    """One outcome, or one for each edition that has arrived since the dataset was last checked."""
    try:
        options = resolve_options({**given, "dataset": name}, caller)
    except SpatialHealthError as error:
        yield Outcome(name, None, error)
        return
    if not (found := editions.matched_by(options)):
        yield attempt(options, caller, options.batch)
        return
    for edition in _due(found, options):
        yield (outcome := attempt(edition.under(options), caller, edition.name))
        if not outcome.report:  # later ones wait, or this one would never be tried again
            return


def _due(found: list[Edition], options: Options) -> list[Edition]:
    if options.batch:
        named = [edition for edition in found if edition.date == date_in(options.batch)]
        return [replace((named or found)[-1], batch_id=options.batch)]
    recent = []
    with suppress(SpatialHealthError), Ledger.at(options.ledger).reading() as sql:
        recent = runs.history(sql, dataset=options.dataset, limit=_RECENT_RUNS)
    if not (dated := [run for run in recent if date_in(run.batch_id)]):
        return found[-1:]
    last = max(dated, key=lambda run: (date_in(run.batch_id), run.id))
    since = date_in(last.batch_id) or ""
    # A held one may have been corrected or released, and then it is what the next is compared with.
    again = last.report.verdict.holds and not last.report.rejection
    return [e for e in found if e.date > since or (again and e.date == since)] or found[-1:]
