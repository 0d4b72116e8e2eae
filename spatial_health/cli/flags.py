"""Makes command-line flags of the fields of `Options`."""

import inspect
from collections.abc import Callable, Collection
from datetime import datetime
from enum import StrEnum
from itertools import starmap
from typing import Annotated, Any, TypeVar

import typer

from spatial_health.config.datasets import LEDGER_VARIABLE
from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError

_Command = TypeVar("_Command", bound=Callable[..., Any])

_REPEATED = {
    "reference": "--reference",
    "index_tables": "--index-table",
    "ignore_columns": "--ignore-column",
    "private_columns": "--private-column",
    "thresholds": "--threshold",
    "on_breach": "--on-breach",
    "notify": "--notify",
    "deleted": "--deleted",
}
_METAVARS = {
    "thresholds": "NAME=VALUE",
    "on_breach": "CHECK=skip|fail|warn",
    "load": "snapshot|incremental|changes",
    "deleted": "COLUMN=VALUE",
    "index_tables": "TABLE",
    "ignore_columns": "COLUMN",
    "private_columns": "COLUMN",
    "keep_editions": "N",
    "reference": "PATH",
    "reference_where": "SQL",
    "config": "FILE",
    "textfile": "FILE",
    "report": "FILE.html",
    "offenders": "FILE.gpkg",
    "changes": "FILE.gpkg",
    "clean_rows": "FILE",
    "ledger": "URL",
    "notify": "URL",
    "expected_interval": "DURATION",
    "dataset": "NAME",
    "schema": "NAME",
    "reference_schema": "NAME",
    "encoding": "NAME",
    "reference_encoding": "NAME",
}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


ApplyFlag = Annotated[
    bool, typer.Option("--apply", help="Change the database. Without it, only the plan is shown.")
]
FormatFlag = Annotated[Format, typer.Option("--format", help="json prints one object on stdout.")]
ItemFlag = Annotated[
    str | None, typer.Option(metavar="FILE", help="Only this file or table of the batch.")
]
PageFlag = Annotated[
    str | None, typer.Option("--report", metavar="FILE.html", help="Also write a page here.")
]
SinceFlag = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="From this day on, in UTC."),
]
RunFlag = Annotated[
    int | None,
    typer.Option("--run", min=1, metavar="NUMBER", help="Only the run of this number."),
]


SOURCE_OPTIONS = (
    "path",
    "layer",
    "x_column",
    "y_column",
    "encoding",
    "dsn",
    "table",
    "batch_id",
    "whole_table",
    "batch_column",
    "geometry_column",
    "id_column",
    "assume_srid",
    "statement_timeout",
    "lock_timeout",
    "dataset",
    "config",
)


# Expectations, rules and layers are tables, and belong in the config file.
CHECK_OPTIONS = [name for name in Options.model_fields if name not in ("expect", "rules", "layers")]
LEDGER_HELP = {
    "ledger": f"A PostgreSQL URL or a SQLite file. Unless set, the config file's, or ${LEDGER_VARIABLE}.",
    "config": "The config file that names the ledger: spatial-health.toml unless set.",
}


def with_options(names: Collection[str] = (), /, **own_help: str) -> Callable[[_Command], _Command]:
    """Give a command options as flags. It receives them in its `**flags`.

    Those in `names` have the help that they have in `check`, unless `own_help` gives another.
    """
    helps = {name: f"{Options.model_fields[name].description}" for name in names} | own_help

    def decorate(command: _Command) -> _Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        parameters = [
            *starmap(_parameter, helps.items()),
            *(p.replace(kind=p.KEYWORD_ONLY) for p in own),
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def _parameter(name: str, help_text: str) -> inspect.Parameter:
    """Values stay text, for `Options` to validate. Unset ones stay None, for the config to fill."""
    field = Options.model_fields[name]
    description = help_text + (f" [default: {field.default}]" if field.default else "")
    annotation: Any
    if name == "path":
        annotation = Annotated[list[str] | None, typer.Argument(help=description)]
    elif field.annotation is bool:
        annotation = Annotated[bool | None, typer.Option(help=help_text)]
    else:
        flag = _REPEATED.get(name, "--" + name.replace("_", "-"))
        metavar = _METAVARS.get(name, name.rpartition("_")[2].upper().replace("TIMEOUT", "SECONDS"))
        option = typer.Option(flag, help=description, metavar=metavar)
        annotation = (
            Annotated[list[str] | None, option]
            if name in _REPEATED
            else Annotated[str | None, option]
        )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def given_options(flags: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value not in (None, [], ())}
    for name in given.keys() & {"thresholds", "on_breach", "deleted"}:
        if wrong := [pair for pair in given[name] if "=" not in pair]:
            raise ConfigError(f"{_REPEATED[name]} takes {_METAVARS[name]}, not {wrong[0]!r}")
        pairs = [pair.split("=", 1) for pair in given[name]]
        given[name] = dict(pairs)
        if name == "deleted":  # several values may mark a delete
            given[name] = {key: [v for k, v in pairs if k == key] for key in given[name]}
    return given
