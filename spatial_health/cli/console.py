"""Writing to the terminal, and showing progress there."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.model.errors import printable
from spatial_health.outputs.phrases import table
from spatial_health.sources import Progress, no_progress


def show(text: Text) -> None:
    # No hard wrapping, so that lines can be searched and pasted.
    Console(soft_wrap=True).print(text)


def say(*lines: str) -> None:
    """Print lines that may contain text from the data."""
    print(*map(printable, lines), sep="\n", flush=True)


def suggest_command(purpose: str, command: str) -> None:
    show(Text.assemble((printable(f"{purpose}: "), "bold"), command))


def show_table(title: str, rows: Sequence[Mapping[str, str]], total: int = 0) -> None:
    show(Text(title if rows else f"{title}: none", style="bold"))
    if rows:
        heading, *lines = table(rows, total)
        show(Text(heading, style="dim"))
        say(*lines)


@contextmanager
def reading() -> Iterator[Caller]:
    """A caller that shows the progress of reading."""
    with progress_bar() as progress:
        yield Caller(progress=progress)


@contextmanager
def opened(options: Options, **how: bool) -> Iterator[Inputs]:
    with reading() as caller, Inputs(options, caller, **how) as inputs:
        yield inputs


@contextmanager
def progress_bar(verb: str = "Reading ", unit: str = " rows") -> Iterator[Progress]:
    """A transient progress bar on stderr. A no-op unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    def advance(label: str, done: int, total: int | None) -> None:
        description = verb + printable(label)
        if [task.description for task in bar.tasks] != [description]:
            for finished in bar.task_ids:
                bar.remove_task(finished)
            bar.add_task(description, total=total, count="")
        count = f"{done:,}{f' of {total:,}' if total else ''}{unit}" if done else ""
        bar.update(bar.task_ids[0], completed=done, total=total, count=count)

    with bar:
        yield advance
