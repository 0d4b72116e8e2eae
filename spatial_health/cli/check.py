"""`spatial-health check`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from spatial_health.cli.console import progress_bar, reading, show
from spatial_health.cli.flags import Given, flag, with_options
from spatial_health.cli.outcomes import line, tally
from spatial_health.common.wording import plural
from spatial_health.config.datasets import contacts
from spatial_health.config.options import Options
from spatial_health.config.scopes import Scope
from spatial_health.inputs.caller import Caller
from spatial_health.model.errors import ConfigError, printable
from spatial_health.notify.notifier import reporting_refusal
from spatial_health.notify.receivers import is_receiver
from spatial_health.outputs import text
from spatial_health.pipeline.emit import removing_on_failure
from spatial_health.pipeline.outcome import Outcome, worst_of
from spatial_health.pipeline.run import resolve_options, run, sparing_outputs
from spatial_health.sources.urls import STORES, is_url, is_web

_NOT_FLAGS = "dataset", *Options.named(Scope.FILE_ONLY)


@with_options([name for name in Options.model_fields if name not in _NOT_FLAGS])
def command(
    given: Given,
    dataset: list[str] | None = flag(
        "--dataset NAME", "The dataset's name, as in the config file. It may be repeated."
    ),
    every_dataset: bool = flag("--all", "Check every dataset of the config file."),
    as_json: bool = False,
) -> int:
    """Judge a batch in files or in PostGIS: pass, skip (quarantine) or fail."""
    if len(names := [*dict.fromkeys(dataset or ())]) > 1 and not every_dataset:
        return _check_several(given, names, as_json)
    if names:
        given["dataset"] = names[0]
    if every_dataset:
        return _check_several(given, [], as_json)
    _refuse_receivers(given.get("path", ()), notifies="notify" in given)
    with reading() as caller:
        with reporting_refusal(contacts(given), caller):
            options = resolve_options(given, caller)
        report = run(options, caller)
    with removing_on_failure(sparing_outputs(options).clean_rows):
        if as_json:
            print(report.to_json())
        else:
            show(text.render(report))
        sys.stdout.flush()
    return report.verdict.exit_code


def _check_several(given: Given, names: list[str], as_json: bool) -> int:
    from spatial_health.check_all import all_datasets

    datasets = all_datasets.configured(given, names)
    outcomes = list[Outcome]()
    width = max(map(len, datasets))
    caller = Caller()
    for number, name in enumerate(datasets, 1):
        with progress_bar(f"{number} of {len(datasets)}: reading ") as progress:
            own = all_datasets.check(name, datasets, given, replace(caller, progress=progress))
        outcomes += own
        for outcome in () if as_json else own:
            _print(outcome, name.ljust(width))
    worst = worst_of(outcomes)
    if as_json:
        print(json.dumps({"verdict": worst.verdict, "datasets": [o.to_dict() for o in outcomes]}))
    else:
        print(f"\n{plural(len(datasets), 'dataset')}: {tally(outcomes)}")
    return worst.exit_code


def _print(outcome: Outcome, name: str) -> None:
    show(line(outcome, name, f"{outcome.batch_id}: " if outcome.batch_id else ""))
    if outcome.report and (release := outcome.report.release_command):
        show(Text(printable(f"       If it is right as it is: {release}"), style="dim"))
    sys.stdout.flush()


def _refuse_receivers(paths: Sequence[str], *, notifies: bool) -> None:
    """Refuse a notification URL given as a path. The error would leak it into the ledger."""
    for url in filter(is_url, paths):
        may_be_data = is_web(url) or url.partition(":")[0].lower() in STORES
        # Apprise is slow to import, so skip it for a plain check of a data URL.
        if (notifies or not may_be_data) and is_receiver(url):
            raise ConfigError("each receiver's URL needs a --notify of its own")
