"""The HTML status page, which embeds the reports of held batches."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from spatial_health.ledger import standing
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.outputs import html_report, status_text
from spatial_health.pipeline.emit import MOST_REPORTS, embedded_report
from spatial_health.status.datasets import Status


def status_page(found: Sequence[Status]) -> str:
    by_ledger = defaultdict(list)
    for status in found:
        if status.standing.last_verdict_at:
            by_ledger[status.options.ledger].append(status.standing.dataset)
    recent = {}
    for ledger, names in by_ledger.items():
        with Ledger.at(ledger).reading() as sql:
            for name in names:
                recent[name] = standing.recent_runs(sql, name)
    held = [status for status in found if status.standing.holds][:MOST_REPORTS]
    return html_report.filled(
        "status.html.jinja",
        statuses=found,
        words=status_text,
        summary=status_text.summary([status.standing for status in found]),
        now=datetime.now(UTC),
        recent=recent,
        reports={
            status.standing.dataset: embedded_report(
                Ledger.at(status.options.ledger), status.standing.run_id, Commands(status.options)
            )
            for status in held
        },
    )
