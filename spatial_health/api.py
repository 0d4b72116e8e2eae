"""The one way in, shared by the Python API, the command line and Airflow."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, cast

from spatial_health import config, runner
from spatial_health.options import Options
from spatial_health.report import Report
from spatial_health.sources import Progress, no_progress

if TYPE_CHECKING:
    from spatial_health.sources.postgis.connection import Connect

_P = ParamSpec("_P")


def run(
    given: Mapping[str, Any],
    *,
    data: Any = None,
    connect: "Connect | None" = None,
    progress: Progress = no_progress,
) -> Report:
    """Check a batch. `given` holds options by name, and is laid over the config file's."""
    options = config.resolve(given, has_data=data is not None)
    with runner.open_sources(options, data=data, connect=connect, progress=progress) as sources:
        return runner.judge(sources)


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
        return run({**options, "path": source})
    return run(options, data=source)
