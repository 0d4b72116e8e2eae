"""Writes the files that a run was asked for, once it is judged and recorded."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from spatial_health.config.options import Options
from spatial_health.ledger import runs, summary
from spatial_health.ledger.database import Ledger
from spatial_health.model.report import Report
from spatial_health.model.status import DatasetStatus

if TYPE_CHECKING:
    from spatial_health.diagnosis.inspection import Inspection


def remove_earlier_files(options: Options) -> None:
    """If this run reaches no verdict, an earlier one's files must not be taken for its own."""
    for output in filter(None, (options.report, options.offenders, options.clean_rows)):
        with suppress(OSError):  # writing it will fail too, and say why
            Path(output).expanduser().unlink()


def write_files(
    options: Options,
    dataset: str,
    report: Report,
    inspection: "Inspection | None",
    ledger: Ledger | None,
) -> None:
    if options.report and inspection:
        from spatial_health.outputs import html_report

        past = []
        if ledger:
            with ledger.reading() as sql:
                past = runs.history(sql, dataset=dataset, limit=html_report.TREND_RUNS)
        trend = [(run.recorded_at, run.report) for run in reversed(past)]
        html_report.write(Path(options.report).expanduser(), report, inspection, trend)
    if options.textfile:
        from spatial_health.outputs import prometheus

        statuses = [DatasetStatus.of_one_run(dataset, report, options.interval_seconds)]
        if ledger:
            with ledger.reading() as sql:
                statuses = summary.statuses(sql, dataset)
        prometheus.write_textfile(Path(options.textfile).expanduser(), statuses)
