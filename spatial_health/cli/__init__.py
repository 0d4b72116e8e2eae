"""The `spatial-health` command."""

import ctypes
import gc
import json
import logging
import os
import re
import signal
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import pairwise
from types import FrameType
from typing import Annotated, NoReturn

import typer

from spatial_health.model.errors import ConfigError, CouldNotCheck, Stopped, printable, problem_in

_M_ARENA_MAX = -8
"""An option of glibc's allocator."""
COMMANDS = {
    "check": ("check", "command"),
    "verify": ("verify", "command"),
    "diff": ("diff", "command"),
    "export": ("export", "command"),
    "init": ("init", "command"),
    "backtest": ("backtest", "command"),
    "status": ("status", "command"),
    "retire": ("retire", "command"),
    "show": ("show", "command"),
    "release": ("decide", "release"),
    "reject": ("decide", "reject"),
    "exceptions": ("exceptions", "command"),
    "history": ("history", "command"),
    "baseline": ("baseline", "command"),
    "repair": ("repair", "command"),
    "correct": ("correct", "command"),
    "reindex": ("reindex", "command"),
    "tune": ("tune", "command"),
    "exporter": ("exporter", "command"),
}
"""By command name, its module in this package and its function."""


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spatial-health {version('spatial-health')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A data-quality gate for spatial data.

    Exit codes: 0 pass, 99 skip (quarantined), 1 fail, 2 bad flags or config, 3 could not check.
    """


@cache
def _app(only: str | None) -> typer.Typer:
    """Load only the requested command, since imports dominate the time of a small check."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in [only] if only else COMMANDS:
        module, function = COMMANDS[name]
        app.command(name)(getattr(import_module(f"{__name__}.{module}"), function))
    return app


def _stop(number: int, _frame: FrameType | None) -> NoReturn:
    raise Stopped(f"stopped by {signal.Signals(number).name}")


def run(arguments: list[str]) -> int:
    """Run the command and return its exit code. No error escapes as a traceback."""
    try:
        app = _app(next((name for name in arguments[:1] if name in COMMANDS), None))
        code = app(arguments or ["--help"], prog_name="spatial-health", standalone_mode=False)
        sys.stdout.flush()  # failing to print the verdict is an error
        return int(code or 0) if arguments else ConfigError.exit_code  # 0 would read as a pass
    except (Exception, Stopped) as error:
        problem = problem_in(error)
        if hasattr(error, "format_message"):  # typer does not export the base of its usage errors
            # The message quotes a stray argument, which may be a secret notification URL.
            said = re.sub(r"://[^\s')]+", "://...", error.format_message())
            problem = ConfigError(f"{said} (see --help)")
    could_not_check = isinstance(problem, CouldNotCheck) and "check" in arguments[:1]
    heading = "could not check" if could_not_check else "error"
    print(f"spatial-health: {heading}: {printable(str(problem))}", file=sys.stderr)
    if "--format=json" in arguments or ("--format", "json") in pairwise(arguments):
        with suppress(OSError):
            print(json.dumps({"verdict": None, "error": str(problem)}))
    return problem.exit_code


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    # Escape the characters that the terminal cannot encode, instead of crashing.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # We report errors in one line. These would log every retry and rollback.
    for library in ("opentelemetry", "psycopg"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    # Speed up start-up: nothing here needs BLAS threads or frequent garbage collection.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # share freed memory with NumPy
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")  # one heap for Polars's threads
    gc.set_threshold(200_000)
    if sys.platform == "linux":  # one heap for all threads, so that each reuses what others free
        getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)(_M_ARENA_MAX, 1)
    # A thread that returns from NumPy waits this long for the GIL while another one imports.
    sys.setswitchinterval(0.0005)
    code = run(sys.argv[1:])
    with suppress(OSError):  # or Python would flush again, fail, and change the exit code
        sys.stdout.close()
    gc.freeze()
    sys.exit(code)
