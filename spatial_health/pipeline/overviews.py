"""The pages about many runs. Each has the held runs' own reports inside it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from spatial_health.common.wording import plural
from spatial_health.ledger import standing
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.outputs import html_report, status_text
from spatial_health.pipeline import emit
from spatial_health.pipeline.backtest import Replayed
from spatial_health.pipeline.status import Status

MOST_REPORTS = 30
"""That a page has inside it. One takes up to some hundreds of kilobytes."""


def backtest_page(results: Mapping[str, Sequence[Replayed]], ledger: Path) -> str:
    replayed = [each for own in results.values() for each in own]
    held = [each.outcome.report for each in replayed if each.outcome.report and each.outcome.why]
    reports = {
        report.run_id: _report_of(Ledger(ledger), report.run_id, None)
        for report in held[:MOST_REPORTS]
    }
    return html_report.filled(
        "backtest.html.jinja",
        results=results,
        summary=f"{len(held):,} of {plural(len(replayed), 'edition')} would have been held",
        unchecked=sum(not each.outcome.report for each in replayed),
        reports=reports,
    )


def status_page(found: Sequence[Status]) -> str:
    by_ledger = defaultdict(list)
    for status in found:
        if status.standing.last_verdict_at:
            by_ledger[status.options.ledger].append(status.standing.dataset)
    recent: dict[str, list[standing.Mark]] = {}
    for ledger, names in by_ledger.items():
        with Ledger.at(ledger).reading() as sql:
            recent |= {name: standing.recent(sql, name) for name in names}
    held = [status for status in found if status.standing.holds][:MOST_REPORTS]
    return html_report.filled(
        "status.html.jinja",
        statuses=found,
        words=status_text,
        summary=status_text.summary([status.standing for status in found]),
        now=datetime.now(UTC),
        recent=recent,
        reports={
            status.standing.dataset: _report_of(
                Ledger.at(status.options.ledger), status.standing.run_id, Commands(status.options)
            )
            for status in held
        },
    )


def _report_of(ledger: Ledger, run_id: int | None, commands: Commands | None) -> str:
    """Without `commands`, the run is a backtest's."""
    with ledger.reading() as sql:
        run = standing.run_of(sql, run_id or 0)
    if commands and run.in_quarantine:
        run = replace(run, report=commands.to_decide(run.report, run.batch_id))
    return emit.recorded_page(ledger, run, is_replay=commands is None)
