"""`spatial-health release` and `spatial-health reject`."""

import getpass
from collections.abc import Callable
from typing import Annotated, Any

import typer

from spatial_health.cli.flags import LEDGER_HELP, ItemFlag, RunFlag, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, printable
from spatial_health.outputs.text import subject

_ByFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decided: your login unless set.")
]
_DATASET_HELP = "The batch's dataset. Needed if several have a batch of this id in quarantine."


@with_options(batch_id="The quarantined batch to release.", dataset=_DATASET_HELP, **LEDGER_HELP)
def release(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the batch is right as it is.")],
    by: _ByFlag = None,
    item: ItemFlag = None,
    run_id: RunFlag = None,
    **flags: Any,
) -> int:
    """Let a quarantined batch through. Its next check passes, as long as its data is unchanged."""
    _decide(runs.release, "Released", flags, reason, by, item=item, run_id=run_id)
    print("Next: clear the gate's task in Airflow, or run the check again.")
    return 0


@with_options(batch_id="The quarantined batch to reject.", dataset=_DATASET_HELP, **LEDGER_HELP)
def reject(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What is wrong with the batch.")],
    by: _ByFlag = None,
    item: ItemFlag = None,
    run_id: RunFlag = None,
    **flags: Any,
) -> int:
    """Close a quarantine for good. That data never passes, and cannot be released."""
    _decide(runs.reject, "Rejected", flags, reason, by, item=item, run_id=run_id)
    print("Next: load corrected data, under the same batch id or a new one.")
    return 0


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
    ledger = Ledger.at(options.ledger)
    with ledger.reading():
        pass  # fails on a misspelt ledger, which writing would create
    with ledger.writing() as sql:
        who = (by or "").strip() or getpass.getuser()
        which |= {"dataset": options.dataset, "batch_id": options.batch}
        decided = decide(sql, by=who, reason=reason, **which)
    for run in decided:
        print(printable(f"{done} {subject(run.report)}, held for {run.report.why}"))
