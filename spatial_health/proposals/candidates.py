"""Finds the datasets in a source: the source itself, tables matching a pattern, or a folder."""

import glob
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from spatial_health.common.dates import date_in, month_comes_first, without_dates
from spatial_health.config.options import Options, as_list
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.dataset_names import dataset_name
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.base import Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.model.errors import ConfigError, SpatialHealthError
from spatial_health.proposals.of_layer import dimension
from spatial_health.sources.discovery import list_files
from spatial_health.sources.formats import document_words, format_of

_COMPARED_PARTS = 20


def tables_matching(options: Options, caller: Caller) -> list[Options] | None:
    """The matching tables that have geometry. None unless `table` is a pattern."""
    if not glob.has_magic(pattern := options.table or ""):
        return None
    from spatial_health.sources.postgis.catalog import find_relation, relations_named, tables_of

    with Inputs(options, caller) as inputs:
        session = inputs.session
        if relations_named(session, pattern):
            return None
        schema, _, wanted = pattern.rpartition(".")
        if glob.has_magic(schema) or options.dataset:
            raise ConfigError("a pattern is of one schema, as in 'gis.*', and takes no --dataset")
        _, tables = tables_of(session, schema or session.fetch("current_schema")[0].name or "")
        matching = [
            table
            for name, table in tables.items()
            if fnmatchcase(name.casefold(), wanted.casefold())
            and find_relation(session, table).spatial_columns
        ]
    if not matching:
        raise ConfigError(f"no table with geometry matches {pattern!r}")
    return [options.model_copy(update={"table": table}) for table in matching]


def in_folder(options: Options, caller: Caller) -> list[Options] | None:
    """Options for each layer, at its latest date. None unless `path` is a folder of datasets."""
    paths = as_list(options.path or ())
    if len(paths) != 1 or options.layer or not (entries := _entries(Path(paths[0]).expanduser())):
        return None
    by_series = defaultdict(list)
    for entry in entries:
        by_series[without_dates(entry.name, "*")].append(entry)
    month_first = bool(month_comes_first(entry.name for entry in entries))
    latest = [
        max(own, key=lambda entry: date_in(entry.name, month_first=month_first) or "")
        for own in by_series.values()
    ]
    dated = any(date_in(entry.name) for entry in latest)
    if options.dataset and len(latest) > 1:
        return None
    if not dated and _are_parts(latest, options, caller):
        return None
    return [options.model_copy(update={"path": str(entry)}) for entry in latest]


def layers_by_file(options: Options, caller: Caller) -> list[str]:
    """Layer names for the files in the folder `path`. Empty if they are parts of one layer."""
    paths = as_list(options.path or ())
    entries = _entries(Path(paths[0]).expanduser()) if len(paths) == 1 and not options.layer else []
    if _are_parts(entries, options, caller):
        return []
    names = (without_dates(entry.name).partition(".")[0].strip("-_. ") for entry in entries)
    return list(dict.fromkeys(name or dataset_name(options) for name in names))


def _entries(folder: Path) -> list[Path]:
    """The folder's direct children that are, or contain, data files."""
    if not folder.is_dir() or format_of(folder):
        return []
    files = [f for f in list_files([str(folder)]).files.values() if not document_words(f)]
    return sorted({folder / file.relative_to(folder.absolute()).parts[0] for file in files})


def _are_parts(entries: Sequence[Path], options: Options, caller: Caller) -> bool:
    """Parts of one layer have the same columns, and all have points, all lines or all polygons."""
    shapes = set()
    for entry in entries[:: max(1, len(entries) // _COMPARED_PARTS)] if len(entries) > 1 else ():
        try:
            with Inputs(options.model_copy(update={"path": str(entry)}), caller) as inputs:
                profile = inputs.batch.measure(Request((COUNTS, COLUMNS)))
        except SpatialHealthError:  # it has several layers, or no geometry
            return False
        if profile.features:
            columns = profile[COLUMNS].names if COLUMNS in profile else []
            shapes.add((frozenset(map(str.casefold, columns)), dimension(profile)))
        if len(shapes) > 1:
            return False
    return True
