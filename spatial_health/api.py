"""The one way in, shared by the Python API, the command line and Airflow."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, Protocol, cast

from spatial_health import config, runner
from spatial_health.errors import ConfigError
from spatial_health.inputs import Caller, Inputs
from spatial_health.ledger import recording, runs, summary
from spatial_health.ledger.database import Ledger
from spatial_health.options import Options
from spatial_health.outputs import telemetry
from spatial_health.report import Report, Timing
from spatial_health.status import DatasetStatus

_P = ParamSpec("_P")


def run(options: Options, caller: Caller) -> Report:
    """Check a batch, record the run if there is a ledger, and write the outputs that are asked for."""
    options.require_complete(has_data=caller.data is not None)
    start, report, failure = time.time_ns(), None, None
    inputs = Inputs(options, caller)
    try:
        with inputs:
            judged = _judge(inputs)
        if options.textfile:
            _write_textfile(Path(options.textfile).expanduser(), inputs, judged)
        return (report := judged)
    except BaseException as error:
        failure = error
        raise
    finally:
        telemetry.send(
            telemetry.Observation(
                dataset=inputs.dataset_name,
                batch_id=options.batch,
                engine=inputs.engine,
                whole=Timing(step="run", start=start, end=time.time_ns()),
                steps=caller.timings,
                report=report,
                error=failure,
            )
        )


def _judge(inputs: Inputs) -> Report:
    if (inputs.options.report or inputs.options.offenders) and not inputs.can_read_again:
        raise ConfigError(
            "report and offenders read the rows again, which a stream or Spark does not allow"
        )
    if ledger := _ledger(inputs):
        report, inspection = recording.check_and_record(inputs, ledger)
    else:
        evidence = runner.measure(inputs)
        inspection = runner.look_closer(inputs, evidence)
        report = runner.judge(inputs, evidence, inspection)
    if inputs.options.report and inspection:
        from spatial_health.outputs import html_report

        past = []
        if ledger:
            with ledger.reading() as sql:
                past = runs.history(sql, dataset=inputs.dataset_name, limit=html_report.TREND_RUNS)
        trend = [(run.recorded_at, run.report) for run in reversed(past)]
        html_report.write(Path(inputs.options.report).expanduser(), report, inspection, trend)
    return report


def _ledger(inputs: Inputs) -> Ledger | None:
    url, connect = inputs.options.ledger, inputs.caller.connect_ledger
    return Ledger.at(url, connect) if url or connect else None


def _write_textfile(path: Path, inputs: Inputs, report: Report) -> None:
    from spatial_health.outputs import prometheus

    statuses = [
        DatasetStatus.of_one_run(inputs.dataset_name, report, inputs.options.interval_seconds)
    ]
    if ledger := _ledger(inputs):
        with ledger.reading() as sql:
            statuses = summary.statuses(sql, inputs.dataset_name)
    prometheus.write_textfile(path, statuses)


class _CheckFunction(Protocol[_P]):
    def __call__(self, source: object = None, /, *args: _P.args, **kwargs: _P.kwargs) -> Report: ...


def _keywords_of(
    model: Callable[_P, Options],
) -> Callable[[Callable[..., Report]], _CheckFunction[_P]]:
    """Shows type checkers the model's fields as the function's keyword arguments."""
    return lambda function: cast(_CheckFunction[_P], function)


@_keywords_of(Options)
def check(source: object = None, /, **options: Any) -> Report:
    """Judge one batch, and return the report whatever the verdict.

    `source` is a path, a folder, a glob or a list of them; a GeoDataFrame or GeoSeries; an
    Arrow stream with a GeoArrow column; or a Spark DataFrame with a column of WKB. Leave it out to
    check a table. The keywords are the fields of `Options`.

    Missing, empty and unreadable geometries count as bad rows, and stay out of the extent.

    Raises `ConfigError` for bad options, and `CouldNotCheck` if the data cannot be reached.
    """
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str | list | tuple):
        source, options = None, {**options, "path": source}
    return run(config.resolve(options, has_data=source is not None), Caller(data=source))
