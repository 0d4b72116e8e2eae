"""Checks every dataset of a config file. One that breaks does not stop the others."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from spatial_health.common.dates import date_in
from spatial_health.config import datasets as config
from spatial_health.config.options import BATCH_OPTIONS, REFERENCE_OPTIONS, Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import RunState
from spatial_health.model.errors import ConfigError, SpatialHealthError
from spatial_health.model.report import Verdict
from spatial_health.pipeline import editions
from spatial_health.pipeline.editions import EditionFiles
from spatial_health.pipeline.inputs import Caller, resolve_options
from spatial_health.pipeline.news import telling_of_refusal
from spatial_health.pipeline.outcome import Outcome, attempt

_OF_ONE_DATASET = (*BATCH_OPTIONS, *REFERENCE_OPTIONS, "layer", "dataset", *OUTPUT_FILES)


def configured(given: Mapping[str, Any]) -> dict[str, Options]:
    """The datasets that the options `given` are to apply to, also those with a mistake."""
    for option in (option for option in _OF_ONE_DATASET if option in given):
        raise ConfigError(f"{option} is about one dataset: with --all, set it in the config file")
    file = config.file_of(Options.of(given))
    if not (datasets := config.read_despite_mistakes(file)[0]):
        raise ConfigError(f"{file} has no datasets")
    return datasets


def check(
    name: str, dataset: Options, given: Mapping[str, Any], caller: Caller
) -> Iterator[Outcome]:
    """One outcome, or one for each edition that has arrived since the dataset was last checked."""
    given = {**given, "dataset": name}
    ledger = os.environ.get(config.LEDGER_VARIABLE) or None
    try:
        told = {"ledger": dataset.ledger or ledger, "notify": dataset.notify}
        with telling_of_refusal(Options.of(told | given), caller):
            options = resolve_options(given, caller)
            found = editions.matched_by(options)
    except SpatialHealthError as error:
        yield Outcome(name, None, error)
        return
    if not found:
        yield attempt(options, caller, options.batch)
        return
    for edition in _due(found, options):
        yield (outcome := attempt(edition.under(options), caller, edition.name))
        if not outcome.report:  # later ones wait, or their verdict would hide this error
            return


def _due(found: list[EditionFiles], options: Options) -> list[EditionFiles]:
    """Oldest first. If there is nothing new, the latest is checked again."""
    due = {edition.date: edition for edition in _unsettled(found, options)}
    if batch_id := options.batch:
        # Another day's files must not pass for those of a day that has none.
        date = date_in(batch_id) or found[-1].date
        due |= {e.date: replace(e, batch_id=batch_id) for e in found if e.date == date}
    return [due[date] for date in sorted(due)] or found[-1:]


def _unsettled(found: list[EditionFiles], options: Options) -> list[EditionFiles]:
    """Those that are new, late, written anew, or waiting for another look."""
    rows = []
    with suppress(SpatialHealthError), Ledger.at(options.ledger).reading() as sql:
        rows = sql("run_verdicts", dataset=options.dataset)
    if not (last_runs := {date: row for row in rows if (date := date_in(row.batch_id))}):
        return []
    began: float = min(row.recorded_at for row in rows)
    latest = max(last_runs)

    def is_unsettled(edition: EditionFiles) -> bool:
        if not (run := last_runs.get(edition.date)):
            # What lay there before the dataset's first run is its archive.
            return edition.date > latest or _written_at(edition) > began
        # A held one may pass now, and then it is what the next is compared with.
        may_pass = run.state == RunState.RELEASED or (
            edition.date == latest and run.state != RunState.REJECTED
        )
        written_since: bool = _written_at(edition) > run.judged_at
        return written_since or (may_pass and run.verdict != Verdict.PASS)

    return [*filter(is_unsettled, found)]


def _written_at(edition: EditionFiles) -> float:
    files = [file for path in map(Path, edition.paths) for file in (path, *path.rglob("*"))]
    try:
        return max(file.stat().st_mtime for file in files)
    except OSError:  # its check will say what is wrong
        return float("inf")
