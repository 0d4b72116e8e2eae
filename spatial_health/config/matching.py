"""Finds the configured datasets that a run's table or files belong to."""

import glob
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from spatial_health.common.dates import without_dates
from spatial_health.config.options import Options, as_list

SameTable = Callable[[Options, str], bool]
"""Whether the options' table is the named table. This needs a database lookup."""


def datasets_for(
    run: Options, datasets: Mapping[str, Options], same_table: SameTable | None
) -> list[str]:
    """The datasets whose source matches the run's exactly, or else after resolving it."""
    if run.path:
        paths = [*map(_resolved, as_list(run.path))]
        configured = {
            name: [*map(_resolved, as_list(dataset.path))]
            for name, dataset in datasets.items()
            if dataset.path
            and (run.layer or "").casefold() in ("", (dataset.layer or run.layer or "").casefold())
        }
        exact = [name for name, theirs in configured.items() if set(theirs) == set(paths)]
        files = [file for path in paths for file in _expanded(path)]
        return exact or [
            name
            for name, theirs in configured.items()
            if all(any(_covers(p, file) for p in theirs) for file in files)
        ]

    if run.schema:
        return [n for n, own in datasets.items() if _bare(own.schema or "") == _bare(run.schema)]
    if not (table := run.table):
        return []
    tables = {name: dataset.table for name, dataset in datasets.items() if dataset.table}
    exact = [name for name, theirs in tables.items() if theirs == run.table]
    return exact or [
        name
        for name, theirs in tables.items()
        if same_table
        and _bare(theirs) == _bare(table)
        and same_table(run.model_copy(update={"dsn": run.dsn or datasets[name].dsn}), theirs)
    ]


def _bare(table: str) -> str:
    return table.rpartition(".")[2].strip('" ').casefold()


def _resolved(path: str) -> str:
    return path.partition("?")[0] if "://" in path else str(Path(path).expanduser().resolve())


def _expanded(path: str) -> list[str]:
    if "://" in path or Path(path).exists():
        return [path]
    return [str(Path(found).resolve()) for found in glob.glob(path, recursive=True)] or [path]  # noqa: PTH207


def _covers(configured: str, path: str) -> bool:
    """Whether `path` matches the configured file (ignoring dates), folder or glob."""
    pattern, parts = (
        without_dates(text, "0").rstrip("/").split("/") for text in (configured, path)
    )
    if "**" in pattern:
        return fnmatchcase("/".join(parts), "/".join(pattern).replace("/**/", "/*"))
    # A folder matches a glob of the files in it.
    if len(parts) == len(pattern) - 1 and glob.has_magic(pattern[-1]):
        pattern = pattern[:-1]
    return len(parts) >= len(pattern) and all(
        part == wanted or fnmatchcase(part, wanted)
        for part, wanted in zip(parts, pattern, strict=False)
    )
