"""The pages about many runs. Each has the held runs' own reports inside it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spatial_health.common.wording import plural
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.outputs import html_report
from spatial_health.pipeline import emit
from spatial_health.pipeline.backtest import Replayed

MOST_REPORTS = 30
"""That a page has inside it. One takes up to some hundreds of kilobytes."""


def backtest_page(results: Mapping[str, Sequence[Replayed]], ledger: Path) -> str:
    replayed = [each for own in results.values() for each in own]
    held = [each.outcome.report for each in replayed if each.outcome.report and each.outcome.why]
    reports = {
        report.run_id: _report_of(Ledger(ledger), report.run_id) for report in held[:MOST_REPORTS]
    }
    return html_report.filled(
        "backtest.html.jinja",
        results=results,
        summary=f"{len(held):,} of {plural(len(replayed), 'edition')} would have been held",
        unchecked=sum(not each.outcome.report for each in replayed),
        reports=reports,
    )


def _report_of(ledger: Ledger, run_id: int | None) -> str:
    with ledger.reading() as sql:
        (run,) = runs.history(sql, run_id=run_id)
    return emit.recorded_page(ledger, run)
