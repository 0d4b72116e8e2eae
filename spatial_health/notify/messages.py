"""The text of notifications. Names from the data are escaped, so they cannot mention or link."""

from collections.abc import Mapping, Sequence
from typing import Literal

from spatial_health.common.wording import first_few
from spatial_health.model.base import Frozen
from spatial_health.model.errors import SpatialHealthError, printable
from spatial_health.model.report import Report, Verdict
from spatial_health.model.standing import DatasetStanding
from spatial_health.outputs import status_text, text
from spatial_health.outputs.standing import Standing

Tone = Literal["success", "warning", "failure"]
# Chat services limit a message to 2,000 to 4,000 characters.
_LONGEST_REASON, _LONGEST_DIGEST_LINE, _MOST_DIGEST_LINES = 900, 200, 15
# Defuse mentions and links: `!here>` and `@name>` (Slack), `<at>` (Teams), `@name` and `](`.
_IN_PROSE = {"<": "\uff1c", ">": "\uff1e", "@": "@\u200b", "](": "]\u200b("}
# The same with shell quoting, so that the command still runs. `<` and `>` are in single quotes.
_IN_COMMANDS = {"<": r"'$'\x3c''", ">": r"'$'\x3e''", "@": "@''", "](": "]''("}


class Message(Frozen):
    title: str
    body: str
    tone: Tone


def with_owner(dataset: str, owner: str | None) -> str:
    return f"{dataset} (owner {owner})" if owner else dataset


def held(dataset: str, report: Report, show_command: str | None) -> Message:
    meaning = Standing.of(report).meaning
    lines = [_prose(f"Not passed: {text.subject(report)}."), _prose(report.why)]
    lines += [_prose(f"Likely cause: {c.message}") for c in report.diagnosis[:1] if not c.tied]
    step = next(filter(None, (check.next_step for check in report.worst_first)), None)
    lines += [_prose(f"Next step: {step}")] if step else []
    lines += _commands(
        {"To see it": show_command, "If it is right as it is": report.release_command}
    )
    tone: Tone = "failure" if report.verdict == Verdict.FAIL else "warning"
    return _message(f"{dataset}: a batch {meaning}", lines, tone)


def could_not_check(dataset: str, problem: SpatialHealthError, command: str | None) -> Message:
    lines = [_prose(str(problem)), *_commands({"To see how it stands": command})]
    return _message(f"{dataset}: a batch could not be checked", lines, "failure")


def recovered(dataset: str, report: Report, still_quarantined: int) -> Message:
    lines = [_prose(f"Passed: {text.subject(report)}.")]
    if release := report.release:
        lines.append(_prose(f"It was released by {release.by}: {release.reason}"))
    if still_quarantined:
        lines.append(f"Earlier batches that are still in quarantine: {still_quarantined:,}.")
    return _message(f"{dataset} has recovered", lines, "success")


def digest(standings: Sequence[DatasetStanding], show_command: str | None) -> Message:
    """The status digest. `standings` are worst first, and the command shows the first held run."""
    listed = [standing for standing in standings if standing.needs_a_person]
    lines = [
        _prose(
            f"{with_owner(each.dataset, each.owner)}: {status_text.state(each)}; "
            + status_text.remarks(each),
            _LONGEST_DIGEST_LINE,
        )
        for each in listed[:_MOST_DIGEST_LINES]
    ]
    if rest := listed[_MOST_DIGEST_LINES:]:
        overdue = first_few([each.dataset for each in rest if each.overdue], _MOST_DIGEST_LINES)
        lines.append(_prose(f"and {len(rest):,} more; overdue among these: {overdue or 'none'}"))
    lines += _commands({"To see the first that is held": show_command})
    title = status_text.summary(standings)
    return _message(title, lines or [f"{title}."], "warning" if listed else "success")


def _message(title: str, lines: Sequence[str], tone: Tone) -> Message:
    return Message(title=_prose(f"spatial-health: {title}", 200), body="\n".join(lines), tone=tone)


def _prose(words: str, longest: int = _LONGEST_REASON) -> str:
    words = printable(words)
    return _replaced(words[:longest] + ("…" if (len(words) > longest) else ""), _IN_PROSE)


def _commands(by_purpose: Mapping[str, str | None]) -> list[str]:
    return [f"{why}: {_replaced(line, _IN_COMMANDS)}" for why, line in by_purpose.items() if line]


def _replaced(words: str, replacements: Mapping[str, str]) -> str:
    for old, new in replacements.items():
        words = words.replace(old, new)
    return words
