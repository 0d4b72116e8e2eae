"""Asks a person, in Airflow's UI, what is to become of a quarantined batch.

Up to 3.3, Airflow keeps the text and the form of a task's first request. So the text names its run,
a picture from the plugin says what has changed since, and an answer names the run that it is about.
"""

import re
import textwrap
from collections.abc import Iterator
from datetime import timedelta

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Context, Param

from spatial_health.airflow import compat, links
from spatial_health.airflow.review import APPROVE, CHECK_AGAIN, REJECT
from spatial_health.model.errors import printable
from spatial_health.model.report import CheckResult, Report
from spatial_health.outputs import text

_SUBJECT_REASON, _LONGEST_TEXT, _LONGEST_WORD, _OFFENDERS = 140, 500, 30, 3
_BREAK = "\N{ZERO WIDTH SPACE}"


def ask(context: Context, report: Report, report_url: str | None, timeout: timedelta) -> None:
    """Park the task, which resumes in its `execute_complete`."""
    ti = context["ti"]
    reason = Param(
        None, type="string", minLength=1, title="Reason", description="Kept with a decision."
    )
    run = Param(
        report.run_id,
        type="integer",
        title="Run number",
        description="The check that you decide on. Leave it, unless a notice above gives another.",
    )
    request = HITLOperator(
        task_id="review",
        subject=_subject(report),
        body=_body(
            report,
            link=report_url or links.in_plugin("report", ti),
            news=links.in_plugin("news", ti, since=report.run_id),
        ),
        options=[APPROVE, REJECT, CHECK_AGAIN],
        params={"reason": reason, "run": run},
        response_timeout=timeout,
    )
    compat.execute_in_place(request, context)


def _subject(report: Report) -> str:
    why = textwrap.shorten(printable(report.why), _SUBJECT_REASON, placeholder=" …")
    name = re.split(r"[/\\]", report.source.rstrip("/"))[-1]
    return _breakable(f"Quarantined for {why} ({printable(name)}, run {report.run_id})")


def _body(report: Report, *, link: str, news: str) -> str:
    """Markdown. It has no code block, which would push the buttons off the screen."""
    paragraphs = [
        f"![If the batch has been checked again, see its report.]({links.for_markdown(news)})",
        f"Run {report.run_id} quarantined {_text(text.subject(report))}. "
        f"**[Open the report]({links.for_markdown(link)})** for the map and the latest check.",
        "\n".join(line for check in report.worst_first if check.holds for line in _lines(check)),
        *(
            f"**{'Possible' if cause.tied else 'Likely'} cause:** {_text(cause.message)}"
            for cause in report.diagnosis
        ),
        f"**{APPROVE}** releases this data as it is, and **{REJECT}** keeps it out. If it has been "
        f"corrected, choose **{CHECK_AGAIN}**. If the task then waits again, reload this page.",
    ]
    return "\n\n".join(paragraphs)


def _lines(check: CheckResult) -> Iterator[str]:
    yield f"- **{_text(check.name)}**: {_text(check.message)}"
    if named := [f"{row.id} ({row.reason})" for row in check.offenders if row.id][:_OFFENDERS]:
        yield f"  - Offenders include {_text(', '.join(named))}"


def _text(words: str) -> str:
    """Users' text, for the middle of a line. It makes no markup and no link."""
    words = printable(words)
    words = words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}…"
    unlinked = re.sub(r"(?i)(?=://|@)|(?<=www)(?=\.)", _BREAK, _breakable(words))
    return re.sub(r"[\\`*_\[\]<>&~|$]", r"\\\g<0>", unlinked)


def _breakable(words: str) -> str:
    """A word that cannot wrap, such as a long path, would widen the form."""
    return re.sub(rf"\S{{{_LONGEST_WORD}}}(?=\S{{{_LONGEST_WORD}}})", rf"\g<0>{_BREAK}", words)
