"""Declares a command's flags: its own, and those that are generated from the fields of `Options`."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from functools import wraps
from itertools import starmap
from typing import Any, get_args, get_origin

import typer

from spatial_health.config.datasets import LEDGER_VARIABLE, for_ledger
from spatial_health.config.options import Options
from spatial_health.config.scopes import Scope, about
from spatial_health.model.errors import ConfigError

Given = dict[str, Any]
"""The options that are set on the command line, by name."""
_Command = Callable[..., int | None]
"""Returns the exit code, or None for 0."""


class _Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def flag(usage: str, help_text: str, default: Any = None, **rules: Any) -> Any:
    """A parameter's default that makes it a flag. `usage` is such as `--run NUMBER`, or `--all`."""
    name, _, metavar = usage.partition(" ")
    default = default if metavar else False
    return typer.Option(default, name, help=help_text, metavar=metavar or None, **rules)


def argument(help_text: str, metavar: str | None = None) -> Any:
    return typer.Argument(None, help=help_text, metavar=metavar)


APPLY = flag("--apply", "Change the database. Without it, only the plan is shown.")
ITEM = flag("--item FILE", "Only this file or table of the batch.")
REPORT = flag("--report FILE.html", "Also write a page here.")
RUN = flag("--run NUMBER", "Only the run of this number.", min=1)
DAY = ["%Y-%m-%d"]
LEDGER_HELP = {
    "ledger": f"A PostgreSQL URL or a SQLite file. Unless set, the config file's, or ${LEDGER_VARIABLE}.",
    "config": "The config file that names the ledger: spatial-health.toml unless set.",
}
_FORMAT = typer.Option(_Format.TEXT, "--format", help="json prints one object on stdout.")


def with_options(names: Collection[str] = (), /, **own_help: str) -> Callable[[_Command], _Command]:
    """A decorator that adds options to a command as flags. Its first argument is then `Given`.

    Those in `names` use the field's description as help, and those in `own_help` the given text.
    """
    helps = {name: f"{Options.model_fields[name].description}" for name in names} | own_help
    return lambda command: _for_typer(command, helps, dict)


def on_ledger(**helps: str) -> Callable[[_Command], _Command]:
    """Like `with_options`, but the first argument is the `Options` that locate the ledger."""
    return lambda command: _for_typer(command, LEDGER_HELP | helps, for_ledger)


def _for_typer(
    command: _Command, helps: Mapping[str, str], resolve: Callable[[Given], object]
) -> _Command:
    """The command with a parameter for each option. `as_json` becomes the flag `--format`."""

    @wraps(command)
    def run(**arguments: Any) -> int | None:
        given = _given({name: arguments.pop(name) for name in helps})
        if "as_json" in arguments:
            arguments["as_json"] = arguments["as_json"] == _Format.JSON
        return command(resolve(given), **arguments)

    parameters = [*starmap(_parameter, helps.items())]
    for own in list(inspect.signature(command).parameters.values())[1:]:
        if own.name == "as_json":
            own = own.replace(annotation=_Format, default=_FORMAT)
        parameters.append(own.replace(kind=own.KEYWORD_ONLY))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def _parameter(name: str, help_text: str) -> inspect.Parameter:
    """The typer parameter for an option. Values stay strings for `Options` to validate, or None if unset."""
    field = Options.model_fields[name]
    description = help_text + (f" [default: {field.default}]" if field.default else "")
    kind: Any = list[str] if _is_collection(name) or Scope.SELECTS in about(field).scope else str
    if name == "path":
        kind, default = list[str], argument(description)
    elif field.annotation is bool:
        kind, default = bool, typer.Option(None, help=help_text)
    else:
        default = flag(" ".join(_usage(name)), description)
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=kind | None)


def _is_collection(name: str) -> bool:
    kind = Options.model_fields[name].annotation
    return any(get_origin(own) in (Sequence, Mapping) for own in (kind, *get_args(kind)))


def _usage(name: str) -> tuple[str, str]:
    """The flag and its metavar. A collection's flag is repeated, so it is in the singular."""
    words = (name.removesuffix("s") if _is_collection(name) else name).split("_")
    return "--" + "-".join(words), about(Options.model_fields[name]).metavar or words[-1].upper()


def _given(flags: dict[str, Any]) -> Given:
    given = {name: value for name, value in flags.items() if value not in (None, [], ())}
    for name, values in given.items():
        field = Options.model_fields[name]
        if Scope.SELECTS in about(field).scope:
            if len({*values}) > 1:  # otherwise only the last would be checked
                raise ConfigError(f"{_usage(name)[0]} can be given only once here")
            given[name] = values[0]
        elif get_origin(field.annotation) is Mapping:
            given[name] = _table_of(name, values)
    return given


def _table_of(name: str, given: list[str]) -> dict[str, Any]:
    for wrong in (pair for pair in given if "=" not in pair):
        raise ConfigError(f"{' takes '.join(_usage(name))}, not {wrong!r}")
    pairs = [pair.split("=", 1) for pair in given]
    if name == "deleted":  # several values may mark a delete
        return {key: [v for k, v in pairs if k == key] for key, _ in pairs}
    return dict(pairs)
