"""Asks a person, in Airflow's UI, what is to become of a quarantined batch."""

import re
import textwrap
from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Context, Param

from spatial_health.airflow import compat
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, printable
from spatial_health.model.report import Report
from spatial_health.outputs import text

APPROVE, REJECT = "Approve", "Reject"
_WIDTH = 90


def ask(context: Context, report: Report, link: str | None, timeout: timedelta) -> None:
    """Park the task, which resumes in its `execute_complete`. Returns only if it cannot ask."""
    reason = Param("", type=["string", "null"], title="Reason", description="Kept in the ledger.")
    request = HITLOperator(
        task_id="review",
        # With the run's number, so that no other data and no other breach has the same subject.
        subject=printable(f"Quarantined: {text.subject(report)}, run {report.run_id}"),
        body=_body(report, link),
        options=[APPROVE, REJECT],
        params={"reason": reason},
        response_timeout=timeout,
    )
    if compat.subject_shown_for(request, context) == request.subject:
        compat.execute_in_place(request, context)


def _body(report: Report, link: str | None) -> str:
    """Markdown. The report has users' text in it, so it goes into a block that it cannot end."""
    plain = text.render(report.model_copy(update={"release_command": None, "reject_command": None}))
    fixes = {cause.fix for cause in report.causes}
    lines = "\n".join(
        line if line.strip() in fixes else textwrap.fill(line, _WIDTH, subsequent_indent=" " * 8)
        for line in plain.plain.splitlines()
    )
    fence = "`" * (3 + max(map(len, re.findall("`+", lines)), default=0))
    opening = f" [Open the report]({quote(link, safe=':/?&=%#@+')})." if link else ""
    return (
        f"**{APPROVE}** releases this data under your name, and the run goes on. "
        f"**{REJECT}** holds it for good.{opening}\n\n{fence}text\n{lines}\n{fence}"
    )


def record(ledger: Ledger, run_id: int, event: Mapping[str, Any]) -> tuple[bool, runs.Run, str]:
    """Write the answer to the ledger. Gives whether it approves, the run, and a line for the log."""
    user, chosen = event.get("responded_by_user"), event.get("chosen_options")
    approved = bool(user) and chosen == [APPROVE]
    which: dict[str, Any] = {"dataset": None, "batch_id": None, "run_id": run_id}
    with ledger.writing() as sql:
        outcome = f"The batch stays in quarantine: {event.get('error', 'nobody answered')}"
        if user and chosen in ([APPROVE], [REJECT]):
            done = "approved" if approved else "rejected"
            reason = str((event.get("params_input") or {}).get("reason") or "").strip()
            decide, by = runs.release if approved else runs.reject, user["name"] or user["id"]
            try:
                decide(sql, by=by, reason=printable(reason) or f"{done} in Airflow", **which)
                outcome = f"The batch was {done} by {by}"
            except ConfigError as error:  # it was decided, or judged again, while the task waited
                outcome = f"The answer of {by} was not recorded: {error}"
        (run,) = runs.of_batch(sql, dataset=None, batch_id=None, run_id=run_id)
    return approved, run, outcome
