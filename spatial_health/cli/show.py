"""`spatial-health show`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rich.text import Text

from spatial_health.cli.console import show, show_table, suggest_command
from spatial_health.cli.flags import ITEM, REPORT, RUN, on_ledger
from spatial_health.cli.run_tables import Troubles, run_row
from spatial_health.config.options import Options
from spatial_health.ledger import runs
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import Run, RunState
from spatial_health.model.errors import ConfigError, printable
from spatial_health.model.scene import Scene
from spatial_health.outputs import text
from spatial_health.outputs.standing import Standing
from spatial_health.pipeline import emit

_IN_FULL, _LISTED = 3, 20
_MOST_URGENT_FIRST = [RunState.FAILED, RunState.QUARANTINED, RunState.REJECTED, RunState.RELEASED]


@on_ledger(
    batch_id="The batch to show. Without it, the one that most needs attention.",
    dataset="Look only in this dataset.",
)
def command(
    options: Options,
    item: str | None = ITEM,
    run_id: int | None = RUN,
    page: str | None = REPORT,
    as_json: bool = False,
) -> None:
    """Print a recorded run, what became of it and what to do next. It reads only the ledger."""
    dataset = options.dataset
    batch_id = options.batch
    commands = Commands(options)
    with (ledger := Ledger.at(options.ledger)).reading() as sql:
        troubles = Troubles()
        if batch_id is None and run_id is None:
            troubles = Troubles.read(sql, dataset, None)
            if not (chosen := sql.one("batch_to_show", dataset=dataset or "")):
                for error in troubles.errors:
                    said = f"{error.dataset} could not check: {error.message}"
                    raise ConfigError(f"no run has a verdict; {said}")
                raise ConfigError(runs.not_found(sql, dataset))
            dataset, batch_id = chosen.dataset, chosen.batch_id
        found = runs.of_batch(sql, dataset=dataset, batch_id=batch_id, item=item, run_id=run_id)
        waiting = runs.quarantine(sql, dataset=options.dataset)
    shown = [
        emit.recalled(ledger, run, commands, options.show_values and number < _IN_FULL)
        for number, run in enumerate(sorted(found, key=_urgency))
    ]
    if page:
        emit.write_page(page, emit.recorded_page(ledger, shown[0]))
    if as_json:
        first, *others = (_as_dict(run, ledger) for run in shown)
        print(json.dumps(first | {"other_items": others} | troubles.to_dict()))
    else:
        troubles.print(ids := {run.id for run in shown})
        _print(shown, [run for run in waiting if run.id not in ids], commands, ledger)


def _as_dict(run: Run, ledger: Ledger) -> dict[str, Any]:
    found = replace(run, report=Standing.of(run.report, run).report).to_dict()
    was_held = run.state != RunState.PASSED  # skip passed items, which may be thousands
    scene = (emit.recorded_scene(ledger, run) if was_held else None) or Scene()
    for own, drawn in [(found, scene), *((found["layers"][n], s) for n, s in scene.layers.items())]:
        own["changed_rows"] = [row.model_dump() for row in drawn.changed]
    return found


def _urgency(run: Run) -> tuple[object, ...]:
    states = [*_MOST_URGENT_FIRST, run.state]
    return states.index(run.state), not _breached(run), run.dataset, run.item


def _breached(run: Run) -> bool:
    return any(check.breaches for check in run.report.checks)


def _print(shown: list[Run], also_waiting: list[Run], commands: Commands, ledger: Ledger) -> None:
    in_full = [shown[0], *filter(_breached, shown[1:])][:_IN_FULL]
    show(Text("\n\n").join(Text("\n").join(_lines(run, ledger)) for run in in_full))
    for title, listed in (
        ("Other items of the batch", [run for run in shown if run not in in_full]),
        ("Also in quarantine", also_waiting),
    ):
        if listed:
            print()
            show_table(title, [*map(run_row, listed[:_LISTED])], len(listed))
            first = commands.line("show", listed[0].dataset, "--run", str(listed[0].id))
            suggest_command("To see one", first)


def _lines(run: Run, ledger: Ledger) -> Iterator[Text]:
    state = f"Run {run.id}, recorded {run.recorded_at:%Y-%m-%d %H:%M} UTC: {run.state}"
    if decision := run.decision:
        state += f" on {decision.at:%Y-%m-%d %H:%M} UTC by {decision.by}: {decision.reason}"
    yield Text(printable(state), style="bold")
    yield text.render(run.report, run, emit.recorded_scene(ledger, run))
    if run.state == RunState.RELEASED and run.latest and run.report.verdict.holds:
        yield Text(
            "It passes at its next check: clear the gate's task in Airflow, or run it again."
        )
