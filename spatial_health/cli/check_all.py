"""`spatial-health check` of several datasets."""

import json
import sys
from dataclasses import replace
from typing import Any

from rich.text import Text

from spatial_health.check_all import all_datasets
from spatial_health.cli.console import progress_bar, show
from spatial_health.cli.flags import Format
from spatial_health.cli.outcomes import line, tally
from spatial_health.common.wording import plural
from spatial_health.inputs.caller import Caller
from spatial_health.model.errors import printable
from spatial_health.pipeline.outcome import Outcome, worst_of


def check_all(given: dict[str, Any], names: list[str], output_format: Format) -> int:
    datasets, outcomes = all_datasets.configured(given, names), list[Outcome]()
    width, caller = max(map(len, datasets)), Caller()
    for number, (name, dataset) in enumerate(datasets.items(), 1):
        with progress_bar(f"{number} of {len(datasets)}: reading ") as progress:
            own = all_datasets.check(name, dataset, given, replace(caller, progress=progress))
        outcomes += own
        for outcome in own if output_format == Format.TEXT else ():
            _print(outcome, name.ljust(width))
    worst = worst_of(outcomes)
    if output_format == Format.JSON:
        print(json.dumps({"verdict": worst.verdict, "datasets": [o.to_dict() for o in outcomes]}))
    else:
        print(f"\n{plural(len(datasets), 'dataset')}: {tally(outcomes)}")
    return worst.exit_code


def _print(outcome: Outcome, name: str) -> None:
    show(line(outcome, name, f"{outcome.batch_id}: " if outcome.batch_id else ""))
    if outcome.report and (release := outcome.report.release_command):
        show(Text(printable(f"       If it is right as it is: {release}"), style="dim"))
    sys.stdout.flush()
