"""Chooses the table or the files that a suggested fix applies to."""

import glob
import re
from pathlib import Path

from spatial_health.common.program import program
from spatial_health.config.options import Options, as_list
from spatial_health.config.scopes import Scope
from spatial_health.diagnosis.fixes import FileTarget, TableTarget, Target
from spatial_health.inputs.layers import LayerInputs
from spatial_health.inputs.opened import Inputs
from spatial_health.inputs.output_guard import data_of, is_among
from spatial_health.model.profile import Profile
from spatial_health.sources import StoredTable
from spatial_health.sources.urls import is_url

_MOST_PATHS = 12


def fix_target(inputs: Inputs, batch: Profile) -> Target | None:
    options = inputs.options
    if options.load == "changes":  # the offenders are rows of the merged result
        return None
    if isinstance(table := inputs.batch.storage, StoredTable):
        return TableTarget(**vars(table), first_row=inputs.session.first_row)
    paths = as_list(options.path or ())
    # A URL may contain a secret, which must not reach the report.
    if not 0 < len(paths) <= _MOST_PATHS or any(map(is_url, paths)) or batch.tiles or batch.damage:
        return None
    stem = re.sub(r"\W+", "_", Path(paths[0]).name.partition(".")[0])
    stem = stem if stem and len(paths) == 1 and not glob.has_magic(paths[0]) else "batch"
    if isinstance(inputs, LayerInputs) and options.layer:  # each layer's fix needs its own file
        stem += "_" + re.sub(r"\W+", "_", options.layer)
    # Write to the working folder, or to a parent if the copy would join the next batch.
    for folder in (Path.cwd(), *Path.cwd().parents):
        if not any(is_among(folder / f"{stem}_fixed.gpkg", data) for data in data_of(options)):
            return FileTarget(_correct_command(paths, options), str(folder / stem))
    return None


def _correct_command(paths: list[str], options: Options) -> list[str]:
    words = [program(), "correct", *map(_from_anywhere, paths)]
    for name in Options.named(Scope.FILES):
        if (value := getattr(options, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return words


def _from_anywhere(path: str) -> str:
    """Make the path absolute, since the fix may be run from another folder."""
    given = Path(path).expanduser()
    is_pattern = glob.has_magic(path) and not given.exists()
    return str(Path(glob.escape(str(Path.cwd())) if is_pattern else Path.cwd(), given))
