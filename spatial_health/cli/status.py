"""`spatial-health status`."""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from spatial_health.cli.console import show_table, suggest_command
from spatial_health.cli.flags import LEDGER_HELP, REPORT, Given, argument, flag, with_options
from spatial_health.config.output_files import PAGE
from spatial_health.config.variables import require_set
from spatial_health.inputs.output_guard import require_harmless
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.standing import DatasetStanding
from spatial_health.notify import messages
from spatial_health.notify.receivers import NOTIFY_VARIABLE, Receiver, receivers_of, send
from spatial_health.outputs import status_text
from spatial_health.pipeline import emit
from spatial_health.status.datasets import Status, statuses

_NEEDS_A_PERSON = 1


@with_options(
    dataset="List only this dataset.", owner="List only this owner's datasets.", **LEDGER_HELP
)
def command(
    given: Given,
    urls: list[str] | None = argument("With --notify: the digest's receivers.", "[URL]..."),
    notify: bool = flag(
        "--notify", "Send a digest to the URLs that follow, or else to each dataset's."
    ),
    page: str | None = REPORT,
    as_json: bool = False,
) -> int:
    """List the state of each dataset, worst first. Exits with 1 if any needs attention."""
    if urls and not notify:
        raise ConfigError(
            "status takes only URLs as arguments, after --notify: pick a dataset with --dataset"
        )
    with emit.reporting_failure(page):
        found = statuses(given)
    digests = _by_receiver(found, urls or ()) if notify else {}
    standings = [status.standing for status in found]
    if not as_json:
        _print(found)
    all_sent = _send_digests(digests)  # first, so that a failing page cannot block it
    if page:
        from spatial_health.status.page import status_page

        for options in {status.options.ledger: status.options for status in found}.values():
            require_harmless({"report": (page, PAGE)}, options)
        emit.write_page(page, status_page(found))
    if as_json:  # last, since an error prints an object of its own
        print(json.dumps({"datasets": [standing.to_dict() for standing in standings]}))
    if any(standing.needs_a_person for standing in standings):
        return _NEEDS_A_PERSON
    return 0 if all_sent else CouldNotCheck.exit_code


def _print(found: Sequence[Status]) -> None:
    standings = [status.standing for status in found]
    show_table(status_text.summary(standings), [*map(_row, standings)])
    if command := _first_held(found):
        suggest_command("To see the first that is held", command)
    for status in [s for s in found if not s.is_configured and s.standing.may_be_gone][:1]:
        suggest_command(f"If {status.standing.dataset} is no longer checked", status.retire_command)


def _row(standing: DatasetStanding) -> dict[str, str]:
    return {
        "dataset": standing.dataset,
        "owner": standing.owner or "",
        "state": status_text.state(standing),
        "since (UTC)": status_text.since(standing),
        "why": status_text.remarks(standing),
    }


def _first_held(found: Sequence[Status]) -> str | None:
    return next((status.show_command for status in found if status.standing.holds), None)


def _by_receiver(found: Sequence[Status], urls: Sequence[str]) -> dict[Receiver, list[Status]]:
    """The datasets in each receiver's digest."""
    named = [tuple(urls or status.options.notify) for status in found]
    require_set("notify", *chain(*named))
    receivers = {own: receivers_of(own) for own in dict.fromkeys(named)}
    digests = defaultdict(list)
    for status, own in zip(found, named, strict=True):
        for receiver in receivers[own]:
            digests[receiver].append(status)
    if not digests:
        raise ConfigError(f"--notify needs a URL after it, a dataset's notify or {NOTIFY_VARIABLE}")
    return digests


def _send_digests(digests: dict[Receiver, list[Status]]) -> bool:
    mail = {
        receiver: [messages.digest([status.standing for status in own], _first_held(own))]
        for receiver, own in digests.items()
    }
    silent = [receiver for receiver, sent in send(mail).items() if not all(sent.taken)]
    for receiver in silent:
        print(f"spatial-health: could not notify {receiver.label}", file=sys.stderr)
    return not silent
