"""Writes the files that a run was asked for, once it is judged and recorded."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from spatial_health.common.atomic_write import atomic_write, remove
from spatial_health.config.datasets import as_configured
from spatial_health.config.options import Options
from spatial_health.config.output_files import PAGE
from spatial_health.inputs.output_guard import require_own_kind
from spatial_health.ledger import runs, summary
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.model.errors import SpatialHealthError, Stopped, first_line, redact
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.status import DatasetStatus

MOST_REPORTS = 30
"""The most reports embedded in a page of many runs. Each can take hundreds of kilobytes."""


def remove_earlier_files(options: Options) -> None:
    """Remove earlier output files, so that a failed run leaves no stale results."""
    outputs = options.report, options.offenders, options.changes, options.clean_rows
    for output in filter(None, outputs):
        remove(Path(output).expanduser())


@contextmanager
def removing_on_failure(clean_rows: str | Path | None) -> Iterator[None]:
    """Remove the clean rows if a step after the run fails, so that they are not loaded."""
    try:
        yield
    except BaseException:
        if clean_rows:
            remove(Path(clean_rows).expanduser())
        raise


@contextmanager
def reporting_failure(page: object) -> Iterator[None]:
    """On an error, write a page that says so, so that a link never shows a stale report."""
    try:
        yield
    except (Exception, Stopped) as error:
        if isinstance(page, str | Path) and str(page).lower().endswith((".html", ".htm")):
            from spatial_health.outputs import html_report

            with suppress(SpatialHealthError):  # do not mask the original error
                write_page(page, html_report.without_verdict(redact(first_line(error))))
        raise


def write_page(path: str | Path, page: str) -> None:
    require_own_kind("report", path := Path(path).expanduser(), PAGE)
    with atomic_write(path) as draft:
        draft.write_bytes(page.encode())


def recorded_page(ledger: Ledger, run: runs.Run, *, is_replay: bool = False) -> str:
    """The page of a recorded run in its present state, from the ledger alone."""
    from spatial_health.outputs.scenery import outline_of

    scene = recorded_scene(ledger, run) or outline_of(run.report)
    return _page(run.dataset, run.report, scene, ledger, is_replay)


def embedded_report(ledger: Ledger, run_id: int | None, commands: Commands | None) -> str:
    """A recorded run's page, to embed in another. `commands` is None for a backtest."""
    with ledger.reading() as sql:
        run = runs.get(sql, run_id or 0)
    return recorded_page(ledger, recalled(ledger, run, commands), is_replay=commands is None)


def recalled(
    ledger: Ledger, run: runs.Run, commands: Commands | None, show_values: bool = False
) -> runs.Run:
    """Add what a run's record lacks: the commands to decide, and values if this user can read them."""
    report = run.report
    if commands and run.in_quarantine:
        report = commands.to_decide(report, run.batch_id)
    if show_values and report.verdict.holds:
        with suppress(SpatialHealthError):
            kept = KeptEditions(replace(ledger, untouched=True), run.dataset)
            report = report.with_values(kept.values_of(run.id))
    return replace(run, report=report)


def recorded_scene(ledger: Ledger, run: runs.Run) -> Scene | None:
    with ledger.reading() as sql:
        scene = runs.scene_of(sql, run)
    return scene and scene.fitting(run.report)


def _page(
    dataset: str, report: Report, scene: Scene, ledger: Ledger | None, is_replay: bool = False
) -> str:
    from spatial_health.outputs import html_report

    past = []
    if ledger:
        with ledger.reading() as sql:
            latest = partial(runs.history, sql, dataset=dataset, limit=html_report.TREND_RUNS)
            past = latest()
            if report.run_id and report.run_id not in [run.id for run in past]:
                past = latest(up_to=report.run_id)
    return html_report.render(report, scene, past[::-1], is_replay=is_replay)


def write_files(
    options: Options, dataset: str, report: Report, scene: Scene | None, ledger: Ledger | None
) -> None:
    if options.report and scene:
        write_page(options.report, _page(dataset, report, scene, ledger))
    if options.textfile:
        from spatial_health.outputs import prometheus

        own = DatasetStatus(name=dataset, latest=[report], last_run_at=time.time())
        statuses = [as_configured(own, options)]
        if ledger:
            with ledger.reading() as sql:
                statuses = summary.statuses(sql, dataset)
        prometheus.write_textfile(Path(options.textfile).expanduser(), statuses)
