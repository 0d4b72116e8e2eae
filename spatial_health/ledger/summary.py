"""Each dataset's status, read with a cost that hardly grows with the number of runs."""

from itertools import count, takewhile
from typing import Any

from spatial_health.ledger.transaction import Transaction
from spatial_health.model.report import Report
from spatial_health.model.status import DatasetStatus

LONGEST_STREAK = 10


def statuses(sql: Transaction, dataset: str | None = None) -> list[DatasetStatus]:
    return [_status(sql, row) for row in sql("dataset_list", dataset=dataset or "")]


def _status(sql: Transaction, dataset: Any) -> DatasetStatus:
    name = dataset.name
    latest = sql.one("run_numbers", dataset=name).next_batch - 1
    reports = [
        Report.model_validate_json(row.report)
        for row in sql("status_items", dataset=name, batch_number=latest)
    ]
    recent = sql("status_recent_breaches", dataset=name, after=latest - LONGEST_STREAK)
    breached = {(row.check_name, row.batch_number) for row in recent}

    def streak(check: str) -> int:
        return len(list(takewhile(lambda number: (check, number) in breached, count(latest, -1))))

    return DatasetStatus(
        name=name,
        latest=reports,
        owner=dataset.owner or None,
        last_run_at=dataset.last_run_at,
        expected_interval=dataset.expected_interval,
        runs={row.verdict: row.runs for row in sql("status_verdicts", dataset=name)},
        quarantined=sql.one("status_quarantined", dataset=name).batches,
        last_breach_at={
            (row.check_name, row.metric): row.at
            for row in sql("status_last_breaches", dataset=name)
        },
        streaks={
            check.name: streak(check.name) for report in reports[:1] for check in report.checks
        },
    )
