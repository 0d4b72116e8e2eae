"""The one way in, shared by the Python API, the command line and Airflow."""

import os
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

from spatial_health import config, runner
from spatial_health.inputs import Caller, open_inputs
from spatial_health.options import Options
from spatial_health.report import Report

_P = ParamSpec("_P")


def run(options: Options, caller: Caller) -> Report:
    """Check a batch, and record the run if there is a ledger."""
    options.require_complete(has_data=caller.data is not None)
    with open_inputs(options, caller) as inputs:
        if not (options.ledger or caller.connect_ledger):
            return runner.judge(inputs, runner.measure(inputs))
        from spatial_health.ledger import recording

        return recording.check_and_record(inputs)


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

    `source` is a path, a folder, a glob or a list of them; a GeoDataFrame or GeoSeries; or an
    Arrow stream with a GeoArrow column. Leave it out to check a table. The keywords are the
    fields of `Options`.

    Missing, empty and unreadable geometries count as bad rows, and stay out of the extent.

    Raises `ConfigError` for bad options, and `CouldNotCheck` if the data cannot be reached.
    """
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str | list | tuple):
        source, options = None, {**options, "path": source}
    return run(config.resolve(options, has_data=source is not None), Caller(data=source))
