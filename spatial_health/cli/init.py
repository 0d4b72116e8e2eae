"""`spatial-health init`."""

import os
import shlex
from pathlib import Path
from typing import Any

import tomli_w

from spatial_health import checks
from spatial_health.cli.console import progress_bar
from spatial_health.cli.flags import SOURCE_OPTIONS, given_options, with_options
from spatial_health.common.dates import date_in, without_dates
from spatial_health.config import datasets as config
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import Options, as_list
from spatial_health.geo.crs import srid_of
from spatial_health.ledger.commands import connection_flag
from spatial_health.model.errors import ConfigError, printable
from spatial_health.model.profile import Profile
from spatial_health.pipeline import proposals
from spatial_health.pipeline.inputs import Caller, Inputs, dataset_name
from spatial_health.sources.urls import is_url, public_name

# A connection string may hold a password, and the batch id changes from run to run.
_NOT_STORED = {"dsn", "batch_id", "dataset", "config"}


@with_options(
    [*SOURCE_OPTIONS, "reference", "reference_table", "srid", "load", "expected_interval"],
    path="A delivery to learn from: files, folders or globs.",
    batch_id="The batch to learn from. Without it, the whole table. It is not stored.",
    dsn="The database. It is not stored.",
    dataset="The new dataset's name. Unless set, it is made from the file's or the table's.",
    config="The file to add it to: spatial-health.toml unless set.",
)
def command(**flags: Any) -> int:
    """Inspect a file or table, and add a starting dataset for it to the config file."""
    options = Options.of(given := given_options(flags))
    require_complete(options, has_data=False)
    file = config.file_of(options)
    existing = config.read_datasets(file) if file.exists() else {}

    settings = options.model_dump(exclude_unset=True, exclude=_NOT_STORED)
    if options.expected_interval:
        settings["expected_interval"] = given["expected_interval"]  # as typed, not in seconds
    with progress_bar() as progress, Inputs(options, Caller(progress=progress)) as inputs:
        name = dataset_name(options)
        if name in existing:
            raise ConfigError(f"{file} already has a dataset {name!r}; name another with --dataset")
        profile = inputs.batch.measure(checks.request(None, {}, compares=False))
        expect = proposals.expectations(inputs, profile)
        if not options.path:
            rows = inputs.batch_table.selection
            settings |= {"table": rows.relation.label, "geometry_column": rows.geometry_column}
            if options.batch_column in rows.relation.columns and not options.whole_table:
                settings["batch_column"] = options.batch_column
    for key in settings.keys() & {"path", "reference"}:
        paths = [_from_folder_of(file, path) for path in as_list(settings[key])]
        if key == "path":  # the next delivery has another date
            paths = list(dict.fromkeys(without_dates(path, "*") for path in paths))
        settings[key] = paths[0] if len(paths) == 1 else paths
    if profile.frame and (srid := srid_of(profile.frame)):
        settings.setdefault("srid", srid)

    try:
        with file.open("a", encoding="utf-8") as toml:
            toml.write(
                ("\n\n" if toml.tell() else "") + _dataset_toml(name, settings, expect, profile)
            )
    except OSError as error:
        raise ConfigError(f"cannot write {file}: {error.strerror}") from None

    dated = [path for path in as_list(options.path or ()) if date_in(path)]
    arguments = ["spatial-health", "check", *dated, "--dataset", name]
    arguments += ["--config", str(file)] if options.config else []
    arguments += ["--batch-id", options.batch] if options.batch else []
    connection = (
        f" {connection_flag('--dsn', options.dsn)}" if options.dsn and not options.path else ""
    )
    print(printable(f"Added dataset {name!r} to {file}: {_summary(profile)}."))
    if options.dsn:
        print("The connection is not stored: pass --dsn, or use libpq's environment.")
    print(printable(f"Next: {shlex.join(arguments)}{connection}"))
    return 0


def _from_folder_of(file: Path, path: str) -> str:
    if is_url(path):
        return public_name(path)
    return (
        path if Path(path).is_absolute() or path[0] == "~" else os.path.relpath(path, file.parent)
    )


def _summary(profile: Profile) -> str:
    crs = ", ".join(group.crs.label for group in profile.groups) or "no CRS"
    return f"{profile.features:,} features ({profile.bad_rows:,} bad), {crs}"


def _dataset_toml(
    name: str, settings: dict[str, Any], expect: dict[str, Any], profile: Profile
) -> str:
    hints = {
        "assume_srid": "4326  # the data declares no CRS: say which it is in",
        "reference_table"
        if "table" in settings
        else "reference": '"..."  # to judge extent and volume',
        "id_column": '"..."  # to follow each row from one edition to the next',
        "load": '"snapshot"  # or "incremental", if a batch is a part of the reference',
    }
    if profile.frame or not profile.groups:
        del hints["assume_srid"]
    check_names = ", ".join(check.name for check in checks.installed())
    lines = [
        printable(f"# {_summary(profile)}"),
        config.heading(name),
        tomli_w.dumps(settings).strip(),
        *(f"# {key} = {hint}" for key, hint in hints.items() if key not in settings),
        "",
        config.heading(name, "expect"),
        "# The data meets these now. Delete those that need not hold of every batch.",
        tomli_w.dumps(expect),
        config.heading(name, "thresholds"),
        "# Those with ... follow the reference or the accepted batches, unless you set them.",
        *(
            f"# {key} = {'...' if field.default is None else field.default}  # {field.description}"
            for key, field in checks.thresholds().items()
        ),
        "",
        config.heading(name, "on_breach"),
        f'# validity = "fail"  # skip, fail or warn, for {check_names}',
    ]
    return "\n".join(lines) + "\n"
