"""The report as lines for a terminal or a log: the verdict first, and the next step last."""

from collections.abc import Iterator

from rich.text import Text

from spatial_health.model.errors import printable
from spatial_health.model.report import CheckResult, Report, Verdict
from spatial_health.model.rows import Offender

_STYLES = {
    Verdict.PASS: "green",
    Verdict.WARN: "yellow",
    Verdict.SKIP: "bold yellow",
    Verdict.FAIL: "bold red",
    None: "dim",
}
MEANINGS = {
    Verdict.PASS: "may go on",
    Verdict.SKIP: "is quarantined",
    Verdict.FAIL: "is stopped, and a person must act",
}
_SHOWN_OFFENDERS = 5


def _line(*parts: str | tuple[str, str]) -> Text:
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in styled))


def render(report: Report) -> Text:
    return Text("\n").join(_lines(report))


def subject(report: Report) -> str:
    batch = f"batch {report.batch_id} of " if report.batch_id else ""
    return batch + report.source + (f" (dataset {report.dataset})" if report.dataset else "")


def load_taken(report: Report) -> str:
    kind = "a snapshot" if report.load == "snapshot" else "a batch of a feed"
    return f"taken as {kind}, since {report.load_reason}; set load to say otherwise"


def settings(report: Report) -> str:
    if report.config:
        return f"with the settings of dataset {report.dataset} in {report.config}"
    return "with no dataset from a config file"


def _lines(report: Report) -> Iterator[Text]:
    verdict = report.verdict
    meaning = "was rejected" if report.rejection else MEANINGS[verdict]
    yield _line((verdict.upper(), f"bold {_STYLES[verdict]}"), f"  {subject(report)} {meaning}")
    if report.reference:
        changes = f": {report.changes}" if report.changes else ""
        yield _line((f"      compared with {report.reference}{changes}", "dim"))
    if report.load_reason:
        yield _line((f"      {load_taken(report)}", "dim"))
    yield _line((f"      {settings(report)}", "dim"))
    for done, decision in (("released", report.release), ("rejected", report.rejection)):
        if decision:
            yield _line(f"      {done} by {decision.by}: {decision.reason}")
    yield Text()
    yield from _checks(report)
    for cause in report.diagnosis:
        yield Text()
        yield _line(("Possible cause: " if cause.tied else "Likely cause: ", "bold"), cause.message)
        if cause.fix:
            yield _line("  ", (cause.fix, "cyan"))
    for check in report.worst_first:
        yield from _details(check)
    if report.warnings:
        yield Text()
    for warning in report.warnings:
        yield _line(("Warning: ", "yellow"), warning)

    steps: dict[str, list[str]] = {}
    for check in report.worst_first:
        if step := check.next_step:
            steps.setdefault(step, []).append(check.name)
    if steps or report.release_command:
        yield Text()
    for step, names in steps.items():
        yield _line((f"Next step ({', '.join(names)}): ", "bold"), step)
    if report.release_command:
        yield _line(("If the batch is right as it is: ", "bold"), report.release_command)
    if report.reject_command:
        yield _line(("If it must never pass: ", "bold"), report.reject_command)


def _checks(report: Report) -> Iterator[Text]:
    """What breached comes first. Those that did not apply, and on a hold those that passed, share a line."""
    folded = (Verdict.PASS, None) if report.verdict.holds else (None,)
    shown = [check for check in report.worst_first if check.verdict not in folded]
    width = max((len(check.name) for check in shown), default=0)
    for check in shown:
        mark = (f"{check.verdict:<4}", _STYLES[check.verdict])
        yield _line("  ", mark, f"  {check.name:<{width}}  ", check.message)
    if report.verdict.holds and (
        passed := [c.name for c in report.checks if c.verdict == Verdict.PASS]
    ):
        yield _line("  ", ("pass", _STYLES[Verdict.PASS]), f"  {', '.join(passed)}")
    by_reason: dict[str, list[str]] = {}
    for check in (check for check in report.checks if check.verdict is None):
        by_reason.setdefault(check.message, []).append(check.name)
    if by_reason:
        reasons = "; ".join(f"{', '.join(names)} ({why})" for why, names in by_reason.items())
        yield _line((f"  -     not evaluated: {reasons}", "dim"))


def _details(check: CheckResult) -> Iterator[Text]:
    if not check.counts:
        return
    yield Text()
    counts = "; ".join(f"{reason} ({count:,})" for reason, count in check.counts.items())
    yield _line((f"Offenders of {check.name}: ", "bold"), counts)
    rows = [("id", "reason", "location"), *map(_cells, check.offenders[:_SHOWN_OFFENDERS])]
    if len(rows) > 1:
        widths = [max(len(row[i]) for row in rows) for i in (0, 1)]
        for number, (row_id, reason, location) in enumerate(rows):
            cells = f"  {row_id:<{widths[0]}}  {reason:<{widths[1]}}  {location}".rstrip()
            yield _line((cells, "" if number else "dim"))
        if (more := sum(check.counts.values()) - (len(rows) - 1)) > 0:
            yield _line((f"  and {more:,} more", "dim"))


def _cells(offender: Offender) -> tuple[str, str, str]:
    row_id = ": ".join(filter(None, (offender.file, (offender.id or "?")[:80])))
    location = " ".join(f"{value:.10g}" for value in offender.location or ())
    row_id += f" and {offender.other_id[:80]}" if offender.other_id else ""
    return printable(row_id), offender.reason, location
