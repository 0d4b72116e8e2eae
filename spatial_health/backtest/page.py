"""The HTML page of a backtest, which embeds the reports of held editions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spatial_health.backtest.replay import Replayed
from spatial_health.common.wording import plural
from spatial_health.ledger.database import Ledger
from spatial_health.outputs import html_report
from spatial_health.pipeline.emit import MOST_REPORTS, embedded_report


def backtest_page(results: Mapping[str, Sequence[Replayed]], ledger: Path) -> str:
    replayed = [each for own in results.values() for each in own]
    held = [each.outcome.report for each in replayed if each.outcome.report and each.outcome.why]
    reports = {
        report.run_id: embedded_report(Ledger(ledger), report.run_id, None)
        for report in held[:MOST_REPORTS]
    }
    return html_report.filled(
        "backtest.html.jinja",
        results=results,
        summary=f"{len(held):,} of {plural(len(replayed), 'edition')} would have been held",
        unchecked=sum(not each.outcome.report for each in replayed),
        reports=reports,
    )
