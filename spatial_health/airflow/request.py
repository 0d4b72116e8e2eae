"""Creates the human-in-the-loop request to review a quarantined batch.

Up to Airflow 3.3, a task that asks again still shows its first request. So the text names no
finding, and links to the plugin's review page.
"""

import re
from datetime import timedelta

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Context, Param

from spatial_health.airflow import compat, links
from spatial_health.airflow.review import APPROVE, CHECK_AGAIN, REJECT
from spatial_health.model.errors import printable
from spatial_health.model.report import Report

_LONGEST_WORD = 30


def ask(context: Context, report: Report, report_url: str | None, timeout: timedelta) -> None:
    """Suspend the task until there is an answer. It resumes in `execute_complete`."""
    reason = Param(
        None,
        type=["string", "null"],
        title="Reason",
        description=f"{APPROVE} and {REJECT} count only with one. It is kept in the ledger.",
    )
    request = HITLOperator(
        task_id="review",
        subject=_breakable(f"Review a batch of {printable(report.dataset or '')}"),
        body=_body(links.in_plugin("review", context["ti"]), report_url),
        options=[APPROVE, REJECT, CHECK_AGAIN],
        # A `const` param is hidden in the form but sent with the answer.
        params={"reason": reason, "run": Param(report.run_id, const=report.run_id)},
        response_timeout=timeout,
    )
    compat.execute_in_place(request, context)


def _body(page: str, report_url: str | None) -> str:
    """The request's text, in Markdown."""
    own = ""
    if report_url:
        own = f" There is also [the gate's own report]({links.for_markdown(report_url)})."
    return (
        f"**[Open the review]({links.for_markdown(page)})** to see what holds the batch, and to decide. "
        f"That page is always up to date, and says if this request has expired.{own}\n\n"
        f"Here, {APPROVE} and {REJECT} count only for the task's first finding, and {APPROVE} not for data "
        "that someone has rejected. Airflow confirms any answer: if one does not count, the task asks "
        "again, and the review page says why."
    )


def _breakable(words: str) -> str:
    """Insert zero-width spaces into long words, which would otherwise widen the form."""
    long_run = rf"\S{{{_LONGEST_WORD}}}(?=\S{{{_LONGEST_WORD}}})"
    return re.sub(long_run, "\\g<0>\N{ZERO WIDTH SPACE}", words)
