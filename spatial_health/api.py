"""The Python API."""

import os
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.model.report import Report
from spatial_health.model.verification import Verification
from spatial_health.pipeline.run import resolve_options, run

_P = ParamSpec("_P")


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
    return run(*_resolved(source, options))


def verify(source: object = None, /, *, connection: Any = None, **options: Any) -> Verification:
    """Say whether this very data is accepted now. The result is true if it is.

    `source` and the keywords are those of `check`. With `connection`, an open one of psycopg 3, the
    table is read in its transaction, which stays open and goes on seeing the same rows. So what it
    then publishes is what was verified. Without `ledger`, the ledger is the one in that database.
    """
    from spatial_health.pipeline import verifying

    return verifying.verify(*_resolved(source, options, connection))


def _resolved(
    source: object, options: dict[str, Any], connection: Any = None
) -> tuple[Options, Caller]:
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str | list | tuple):
        source, options = None, {**options, "path": source}
    caller = Caller(data=source, connection=connection)
    return resolve_options(options, caller), caller
