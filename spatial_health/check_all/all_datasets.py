"""Checks every dataset of a config file. One that breaks does not stop the others."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spatial_health.check_all.arrivals import FileBatch, TableBatch, in_tables
from spatial_health.check_all.time_limit import OutOfTime, time_limit
from spatial_health.common.quoting import NO_BATCH_ID
from spatial_health.common.wording import first_few
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.config.scopes import Scope
from spatial_health.inputs import edition_files
from spatial_health.inputs.caller import Caller
from spatial_health.ledger import stamps
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import RunState
from spatial_health.ledger.stamps import Known
from spatial_health.model.durations import in_seconds
from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError, suggest
from spatial_health.model.report import Verdict
from spatial_health.notify.notifier import reporting_refusal
from spatial_health.pipeline.outcome import Outcome, attempt
from spatial_health.pipeline.run import resolve_options

Batch = FileBatch | TableBatch
_Seen = tuple[str, int, list[str]]
"""(batch key, id of the run that judged it, its stamps taken before that run)."""


def configured(given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Options]:
    """The datasets to check, including those with config errors.

    Without `names`, all of them, or all that belong to the given owner.
    """
    if "dataset" in given:
        raise ConfigError("--all checks every dataset: to check only some, give just --dataset")
    for option in (option for option in Options.named(Scope.ONE_DATASET) if option in given):
        several = "several" if names else "--all"
        raise ConfigError(
            f"{option} is about one dataset: with {several}, set it in the config file"
        )
    file = config.file_of(asked := Options.of(given))
    if not (datasets := config.read_despite_mistakes(file)[0]):
        raise ConfigError(f"{file} has no datasets")
    for name in (name for name in names if name not in datasets):
        raise ConfigError(f"{file} has no dataset {name!r}; {suggest(name, datasets)}")
    if asked.owner and not names:
        names = config.of_owner(asked.owner, {name: own.owner for name, own in datasets.items()})
    return {name: datasets[name] for name in names or datasets}


def check(
    name: str, datasets: Mapping[str, Options], given: Mapping[str, Any], caller: Caller
) -> list[Outcome]:
    """One outcome, or one for each batch that has arrived since the dataset was last checked."""
    given = {**given, "dataset": name}
    try:
        with reporting_refusal(config.contacts(given), caller):
            options = resolve_options(given, caller)
            if options.record:
                _require_own_outputs(name, datasets)
    except SpatialHealthError as error:
        return [Outcome(name, None, error)]
    outcomes = []
    try:
        with time_limit(in_seconds(options.time_limit, "time_limit")):
            for outcome in _outcomes(options, caller):
                outcomes.append(outcome)
    except Exception as error:
        failure = error
    except OutOfTime as stopped:
        failure = CouldNotCheck(f"{stopped}: raise time_limit if it needs longer")
    else:
        return outcomes
    return [*outcomes, attempt(options, replace(caller, failure=failure), options.batch)]


def _require_own_outputs(name: str, datasets: Mapping[str, Options]) -> None:
    """Refuse a dataset that would overwrite an output of one that is checked before it."""
    for option, path in _outputs(datasets[name]).items():
        first = next(other for other, own in datasets.items() if path in _outputs(own).values())
        if first != name:
            raise ConfigError(f"{option} needs a file of its own: dataset {first} writes it too")


def _outputs(options: Options) -> dict[str, str]:
    named = ((option, getattr(options, option)) for option in OUTPUT_FILES)
    return {option: os.path.realpath(path) for option, path in named if path}


def _outcomes(options: Options, caller: Caller) -> Iterator[Outcome]:
    found: Sequence[Batch] = [FileBatch(**vars(own)) for own in edition_files.matched_by(options)]
    if (options.table or options.schema) and not (options.batch or options.whole_table):
        found = in_tables(options, caller)
    if not found:
        yield attempt(options, caller, options.batch)
        return
    known = _known(options, found[0]) if options.ledger else Known()
    due = _due(found, known, options)
    records = bool(options.ledger and options.record)
    if options.clean_rows and len(due) > 1:  # each batch would overwrite the file
        raise ConfigError(
            f"{len(due):,} batches are due ({first_few([batch.name for batch in due], 3)}), and "
            "clean_rows is one file: check each by itself, with --clean-rows"
        )
    if not options.path:
        _require_latest_batches(found, known)
    seen = _not_due(found, due, known) if records else []
    for batch in due:
        before = batch.stamps(known) if records else []
        outcome = attempt(batch.under(options), caller, batch.name)
        if records and outcome.report and outcome.report.run_id:
            seen.append((batch.key, outcome.report.run_id, before))
        _remember(options, seen)
        seen = []
        yield outcome
        if not outcome.report:  # stop, or a later batch's verdict would hide this error
            return
        if outcome.report.verdict.holds:  # keep the files that explain the hold
            options = options.model_copy(update=dict.fromkeys(["report", "offenders", "changes"]))


def _require_latest_batches(found: Sequence[Batch], known: Known) -> None:
    """Raise if the table has lost its latest accepted batches. Otherwise an older one would pass."""
    passed = {key: run for key, run in known.runs.items() if run.verdict == Verdict.PASS}
    if not all(batch.key in passed for batch in found):
        return
    latest = max(passed[batch.key].recorded_at for batch in found)
    if gone := [run.batch_id for run in passed.values() if run.recorded_at > latest]:
        raise CouldNotCheck(
            f"accepted batches are gone, though older ones remain: {first_few(gone)}"
        )


def _known(options: Options, some: Batch) -> Known:
    with replace(Ledger.at(options.ledger), untouched=True).reading() as sql:
        return Known.of(sql, options.dataset or "", some.key_of)


def _due(found: Sequence[Batch], known: Known, options: Options) -> list[Batch]:
    """The batches to check, oldest first. If none is new, the latest is checked again."""
    latest = next((batch for batch in reversed(found) if batch.key in known.runs), None)
    due: dict[str, Batch] = {}
    held = []
    for batch in found:
        run = known.runs.get(batch.key)
        if batch.is_new(known):
            due[batch.key] = batch
        elif run and run.verdict != Verdict.PASS and run.state != RunState.REJECTED:
            # Rows without a batch id have no place in the order, so no later batch replaces them.
            is_latest = batch is latest or batch.key == NO_BATCH_ID
            if isinstance(batch, FileBatch) and not batch.key_of(run.batch_id):
                batch = replace(batch, batch_id=run.batch_id)
            if run.state == RunState.RELEASED:
                due[batch.key] = batch
            elif is_latest:
                held.append(batch)
    if batch_id := options.batch:
        # Give the batch id only to the files of its own date.
        date = found[-1].key_of(batch_id) or found[-1].key
        if not any(batch.key[:8] == date[:8] for batch in found):
            raise CouldNotCheck(f"no file has the date of batch {batch_id}")
        for batch in found:
            if isinstance(batch, FileBatch) and batch.key == date:
                due[date] = replace(batch, batch_id=batch_id)
    if options.clean_rows:  # only one batch can write them, and an unchanged one can wait
        held = [] if due else held[-1:]
    due = {batch.key: batch for batch in held} | due
    return [due[batch.key] for batch in found if batch.key in due] or [found[-1]]


def _not_due(found: Sequence[Batch], due: Sequence[Batch], known: Known) -> list[_Seen]:
    """The batches that are not due, but whose stamps in the ledger are missing or out of date."""
    keys = {batch.key for batch in due}
    seen = []
    for batch in (batch for batch in found if batch.key not in keys):
        run, stored = known.runs.get(batch.key), known.stamps.get(batch.key)
        if (run or not stored) and {*(own := batch.stamps(known, is_archive=not run))} != stored:
            seen.append((batch.key, run.id if run else stamps.ARCHIVE, own))
    return seen


def _remember(options: Options, seen: Sequence[_Seen]) -> None:
    if seen:
        # Best effort: a batch without stamps is at worst checked again.
        with suppress(SpatialHealthError), Ledger.at(options.ledger).amending() as sql:
            for each in seen:
                stamps.save(sql, options.dataset or "", *each)
