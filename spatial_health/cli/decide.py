"""`spatial-health release` and `spatial-health reject`."""

import getpass
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer

from spatial_health.cli.flags import LEDGER_HELP, ItemFlag, RunFlag, given_options, with_options
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.ledger import exceptions, runs
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.model.errors import ConfigError, printable
from spatial_health.model.offences import Offence
from spatial_health.outputs.text import subject

_ByFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decided: your login unless set.")
]
_DATASET_HELP = "The batch's dataset. Needed if several have a batch of this id to decide on."


@with_options(batch_id="The batch to release.", dataset=_DATASET_HELP, **LEDGER_HELP)
def release(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the batch is right as it is.")],
    by: _ByFlag = None,
    item: ItemFlag = None,
    run_id: RunFlag = None,
    as_exceptions: Annotated[
        bool,
        typer.Option(
            "--as-exceptions",
            help="Its offending rows no longer count, while they stay as they are.",
        ),
    ] = False,
    once: Annotated[
        bool, typer.Option("--once", help="For this batch only: nothing is learned from it.")
    ] = False,
    **flags: Any,
) -> int:
    """Let a quarantined or rejected batch through. Its next check passes, if its data is unchanged."""
    if once and as_exceptions:
        raise ConfigError("--once and --as-exceptions contradict each other")
    known: list[str] = []

    def release_them(sql: Transaction, **which: Any) -> list[runs.Run]:
        released = runs.release(sql, once=once, **which)
        for run in released if as_exceptions else ():
            known.extend(_now_known(run, exceptions.add(sql, run)))
        return released

    _decide(release_them, "Released", flags, reason, by, item=item, run_id=run_id)
    for line in known:
        print(printable(f"  {line}"))
    print("Next: clear the gate's task in Airflow, or run the check again.")
    return 0


@with_options(batch_id="The batch to reject.", dataset=_DATASET_HELP, **LEDGER_HELP)
def reject(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What is wrong with the batch.")],
    by: _ByFlag = None,
    item: ItemFlag = None,
    run_id: RunFlag = None,
    **flags: Any,
) -> int:
    """Keep a quarantined or released batch out. Its data stays held, under any new batch id too."""
    _decide(runs.reject, "Rejected", flags, reason, by, item=item, run_id=run_id)
    print("Next: load corrected data, under the same batch id or a new one. A release undoes this.")
    return 0


def _now_known(run: runs.Run, rows: list[Offence]) -> Iterator[str]:
    counts = Counter(row.check for row in rows)
    for check in (check.name for check in run.report.checks if check.holds):
        yield (
            f"{check}: {plural(counts[check], 'exception')} known from now on"
            if counts[check]
            else f"{check} names no rows, so it is released for this batch only"
        )


def _decide(
    decide: Callable[..., list[runs.Run]],
    done: str,
    flags: dict[str, Any],
    reason: str,
    by: str | None,
    **which: Any,
) -> None:
    options = config.for_ledger(given_options(flags))
    if options.batch is None or not reason.strip():
        raise ConfigError("a decision needs --batch-id, and a --reason that is not empty")
    with Ledger.at(options.ledger).amending() as sql:
        who = (by or "").strip() or getpass.getuser()
        which |= {"dataset": options.dataset, "batch_id": options.batch}
        before = {run.id: run for run in runs.of_batch(sql, **which)}
        decided = [before[run.id] for run in decide(sql, by=who, reason=reason, **which)]
    for run in decided:
        held_for = f", held for {run.report.why}" if run.report.why else ""
        print(printable(f"{done} {subject(run.report)}{held_for}"))
        if earlier := run.decision:
            print(printable(f"  It had been {run.state} by {earlier.by}: {earlier.reason}"))
        if run.state == runs.RunState.RELEASED and not run.report.verdict.holds:
            print("  It has passed already. It leaves the baseline; what was published stays.")
