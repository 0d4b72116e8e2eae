"""What a diagnosis needs to know of a run in order to suggest commands for it."""

import os
from pathlib import Path
from typing import Any

from spatial_health.diagnosis.fixes import FileTarget, TableTarget, Target
from spatial_health.inputs import Inputs
from spatial_health.options import as_list
from spatial_health.quoting import release_command, shell

_REPEATED_FLAGS = (
    "dataset config layer table batch_id batch_column geometry_column x_column y_column srid assume_srid "
    "reference_layer reference_table reference_where reference_geometry_column"
)


def recheck(inputs: Inputs, *more: str) -> str | None:
    """The command for the same check with further flags. It leaves out connection strings."""
    options = inputs.options
    if inputs.caller.data is not None or inputs.caller.origin or inputs.caller.reference_origin:
        return None
    words = ["spatial-health", "check", *as_list(options.path or ())]
    words += [
        word for path in as_list(options.reference or ())[:1] for word in ("--reference", path)
    ]
    for name in _REPEATED_FLAGS.split():
        if name in options.model_fields_set and (value := getattr(options, name)) is not None:
            words += ["--" + name.replace("_", "-"), str(value)]
    return shell([*words, *more])


def accept(inputs: Inputs) -> str | None:
    """The command that lets a batch through although its extent has changed."""
    if not (inputs.options.ledger or inputs.caller.connect_ledger):
        return recheck(inputs, "--on-breach", "extent=warn", "--on-breach", "volume=warn")
    return release_command(inputs.dataset_name, inputs.options.batch or inputs.batch_identity)


def target(inputs: Inputs) -> Target | None:
    """What a suggested fix would be run on. Data in memory, or a passing copy, has none."""
    options = inputs.options
    if rows := inputs.batch_rows:
        return TableTarget(
            table=rows.relation.printable_sql,
            column=rows.geometry_column,
            geography=rows.spatial_type == "geography",
            batch=(rows.batch_column, rows.batch_id)
            if rows.batch_column and rows.batch_id
            else None,
            assume_srid=options.assume_srid,
        )
    if inputs.caller.origin or not options.path:
        return None
    shown: Any = (
        str
        if Path(as_list(options.path)[0]).is_absolute()
        else lambda path: f"./{os.path.relpath(path)}"
    )
    return FileTarget(
        [
            FileTarget.Input(
                reading.gdal_path or shown(reading.path), reading.layer, reading.open_options
            )
            for reading in inputs.batch_files.readings
        ]
    )
