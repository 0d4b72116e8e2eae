"""`spatial-health release` and `spatial-health reject`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

from spatial_health.cli.console import say
from spatial_health.cli.deciding import BY, REASON, decision, described
from spatial_health.cli.flags import ITEM, LEDGER_HELP, RUN, Given, flag, with_options
from spatial_health.common.names import plain_name
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.ledger import decisions, exceptions, runs
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import Run, RunState
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Decision
from spatial_health.outputs.text import subject

_DATASETS = flag("--dataset NAME", "The batch's dataset. Repeat it to decide on several at once.")
_BATCH_HELP = "The batch. Without it, the one that each dataset has in quarantine."


@with_options(batch_id=_BATCH_HELP, **LEDGER_HELP)
def release(
    given: Given,
    datasets: list[str] | None = _DATASETS,
    reason: str | None = REASON,
    by: str | None = BY,
    item: str | None = ITEM,
    run_id: int | None = RUN,
    as_exceptions: bool = flag(
        "--as-exceptions", "Accept its offending rows as known exceptions, until they change."
    ),
    once: bool = flag("--once", "For this batch only: nothing is learned from it."),
) -> None:
    """Let a quarantined or rejected batch through. Its next check passes, if its data is unchanged."""
    if once and as_exceptions:
        raise ConfigError("--once and --as-exceptions contradict each other")
    how = {"once": once, "as_exceptions": as_exceptions}
    _decide(RunState.RELEASED, decision(reason, by), datasets, given, item, run_id, **how)
    print("Next: clear the gate's task in Airflow, or run the check again.")


@with_options(batch_id=_BATCH_HELP, **LEDGER_HELP)
def reject(
    given: Given,
    datasets: list[str] | None = _DATASETS,
    reason: str | None = REASON,
    by: str | None = BY,
    item: str | None = ITEM,
    run_id: int | None = RUN,
) -> None:
    """Keep a batch out, also one that has passed. Its data stays held, under any new batch id too."""
    _decide(RunState.REJECTED, decision(reason, by), datasets, given, item, run_id)
    print("Next: load corrected data, under the same batch id or a new one. A release undoes this.")


def _add_exceptions(sql: Transaction, run: Run) -> Iterator[str]:
    counts = Counter(row.check for row in exceptions.add(sql, run))
    for check in (check.name for check in run.report.checks if check.holds):
        yield (
            f"{check}: {plural(counts[check], 'exception')} known from now on"
            if counts[check]
            else f"{check} names no rows, so it is released for this batch only"
        )


def _how_to_restore(sql: Transaction, run: Run, commands: Commands) -> Iterator[str]:
    if not sql.one("run_has_passed", id=run.id).has_passed:
        return
    yield "It has passed already. It leaves the baseline; what was published stays."
    if run.report.load == "incremental":
        return
    if not (latest := runs.last_accepted(sql, run)):
        yield "No accepted edition is left, so the next batch is held until it is released."
        return
    if latest.report.load == "changes" and latest.id > run.id:
        yield f"Later changes build on it. Check batch {latest.batch_id} again, and then export."
        return
    yield f"The baseline is now batch {latest.batch_id}."
    if latest.report.fingerprint == run.report.fingerprint:
        line = commands.line(
            "reject", run.dataset, "--batch-id", latest.batch_id, "--run", str(latest.id)
        )
        yield f"That has the same data. If it is wrong too: {line}"
    elif not run.report.profile.tiles:
        for layer in latest.report.layers or [""]:
            which = ["--layer", layer] if layer else []
            which += ["--run", str(latest.id)] if latest.id < run.id else []
            file = "_".join(filter(None, (plain_name(run.dataset), plain_name(layer), "restored")))
            line = commands.line("export", run.dataset, *which, "--output", f"{file}.parquet")
            yield f"To get it back: {line}"


def _decide(
    kind: RunState,
    made: Decision,
    datasets: list[str] | None,
    given: Given,
    item: str | None,
    run_id: int | None,
    once: bool = False,
    as_exceptions: bool = False,
) -> None:
    """Record the decision on all the datasets. An error rolls back all of them."""
    said = []
    each = [config.for_ledger(given | {"dataset": name}) for name in dict.fromkeys(datasets or ())]
    if not (each or "batch_id" in given):
        raise ConfigError("a decision needs --batch-id or --dataset")
    with ExitStack() as stack:
        ledgers: dict[object, Transaction] = {}
        for options in each or [config.for_ledger(given)]:
            if (sql := ledgers.get(place := config.place_of(options.ledger))) is None:
                sql = ledgers[place] = stack.enter_context(Ledger.at(options.ledger).amending())
            found = decisions.to_decide(
                sql, kind, dataset=options.dataset, batch_id=options.batch, item=item, run_id=run_id
            )
            for run in found:
                held_for = f", held for {run.report.why}" if run.report.why else ""
                within = f"{run.dataset}: " if (len(each) > 1) else ""
                said.append(f"{within}{kind.capitalize()} {subject(run.report)}{held_for}")
                if earlier := run.decision:
                    said.append(f"  It had been {described(run.state, earlier)}")
                run = decisions.decide(sql, run, kind, made, once)
                if as_exceptions:
                    said += (f"  {line}" for line in _add_exceptions(sql, run))
                if kind == RunState.REJECTED:
                    said += (f"  {line}" for line in _how_to_restore(sql, run, Commands(options)))
    say(*said)
