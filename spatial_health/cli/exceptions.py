"""`spatial-health exceptions`."""

import json

from spatial_health.cli.console import show_table
from spatial_health.cli.deciding import login_name
from spatial_health.cli.flags import flag, on_ledger
from spatial_health.common.wording import plural
from spatial_health.config.options import Options
from spatial_health.ledger import exceptions
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.exceptions import KnownException
from spatial_health.outputs.phrases import row_ids


@on_ledger(dataset="List only this dataset's exceptions.")
def command(
    options: Options,
    forget: list[int] | None = flag(
        "--forget ID", "Remove this exception, so that its row counts again. It may be repeated."
    ),
    as_json: bool = False,
) -> None:
    """List the offending rows that were released as known exceptions, or forget some."""
    ledger = Ledger.at(options.ledger)
    with ledger.amending() if forget else ledger.reading() as sql:
        if forget:
            exceptions.forget(sql, options.dataset, set(forget), login_name() or "unknown")
        known = exceptions.listed(sql, options.dataset)
    if as_json:
        print(json.dumps({"exceptions": [*map(KnownException.to_dict, known)]}))
    elif forget:
        print(f"Forgot {plural(len(set(forget)), 'exception')}, and kept {len(known):,}.")
    else:
        show_table("Known exceptions", [*map(_row, known)])


def _row(known: KnownException) -> dict[str, str]:
    return {
        "id": str(known.id),
        "dataset": known.dataset,
        "layer": known.layer,
        "check": known.check,
        "row": row_ids(known.offender),
        "fault": known.offender.reason,
        "since": f"{known.decision.at:%Y-%m-%d}",
        "by": known.decision.by,
        "why": known.decision.reason,
    }
