"""`spatial-health exceptions`."""

import json
from typing import Annotated, Any

import typer

from spatial_health.cli.console import show_table
from spatial_health.cli.deciding import login_name
from spatial_health.cli.flags import LEDGER_HELP, Format, FormatFlag, given_options, with_options
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.ledger import exceptions
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.exceptions import KnownException

_COLUMNS = ("id", "dataset", "layer", "check", "row", "fault", "since", "by", "why")


@with_options(dataset="List only this dataset's exceptions.", **LEDGER_HELP)
def command(
    forget: Annotated[
        list[int] | None,
        typer.Option(
            metavar="ID",
            help="Remove this exception, so that its row counts again. It may be repeated.",
        ),
    ] = None,
    output_format: FormatFlag = Format.TEXT,
    **flags: Any,
) -> int:
    """List the offending rows that were released as known exceptions, or forget some."""
    options = config.for_ledger(given_options(flags))
    ledger = Ledger.at(options.ledger)
    with ledger.reading() as sql:  # reading fails on a misspelt path; writing would create it
        known = exceptions.listed(sql, options.dataset)
    if forget:
        with ledger.writing() as sql:
            exceptions.forget(sql, options.dataset, set(forget), login_name() or "unknown")
            known = exceptions.listed(sql, options.dataset)
    if output_format == Format.JSON:
        print(json.dumps({"exceptions": [*map(KnownException.to_dict, known)]}))
    elif forget:
        print(f"Forgot {plural(len(set(forget)), 'exception')}, and kept {len(known):,}.")
    else:
        show_table("Known exceptions", _COLUMNS, [*map(_cells, known)])
    return 0


def _cells(known: KnownException) -> tuple[str, ...]:
    row, decision = known.offender, known.decision
    name = " and ".join(filter(None, (row.id or "?", row.other_id)))
    own = str(known.id), known.dataset, known.layer, known.check, name, row.reason
    return *own, f"{decision.at:%Y-%m-%d}", decision.by, decision.reason
