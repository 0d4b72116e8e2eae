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


def _lines(report: Report) -> Iterator[Text]:
    verdict = report.verdict
    yield _line(
        (verdict.upper(), f"bold {_STYLES[verdict]}"), f"  {subject(report)} {MEANINGS[verdict]}"
    )
    if report.reference:
        yield _line((f"      compared with {report.reference}", "dim"))
    if report.release:
        yield _line(f"      released by {report.release.by}: {report.release.reason}")
    yield Text()
    width = max(len(check.name) for check in report.checks)
    for check in report.checks:
        message = check.message if check.verdict else f"not evaluated: {check.message}"
        mark = (f"{check.verdict or '-':<4}", _STYLES[check.verdict])
        yield _line(
            "  ", mark, f"  {check.name:<{width}}  ", (message, "" if check.verdict else "dim")
        )
    for cause in report.causes:
        yield Text()
        yield _line(("Possible cause: " if cause.tied else "Likely cause: ", "bold"), cause.message)
        if cause.fix:
            yield _line("  ", (cause.fix, "cyan"))
    for check in report.checks:
        yield from _details(check)
    if report.warnings:
        yield Text()
    for warning in report.warnings:
        yield _line(("Warning: ", "yellow"), warning)

    worst_first = sorted(
        report.checks, key=lambda c: -list(Verdict).index(c.verdict or Verdict.PASS)
    )
    if steps := [(check.name, check.next_step) for check in worst_first if check.next_step]:
        yield Text()
    for name, step in steps:
        yield _line((f"Next step ({name}): ", "bold"), step)
    if report.release_command:
        yield _line(("If the batch is right as it is: ", "bold"), report.release_command)


def _details(check: CheckResult) -> Iterator[Text]:
    if not check.counts:
        return
    yield Text()
    counts = "; ".join(f"{count:,} {reason}" for reason, count in check.counts.items())
    yield _line((f"By reason ({check.name}): ", "bold"), counts)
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
    return printable(row_id), offender.reason, location
