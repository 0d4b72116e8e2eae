"""`spatial-health init`."""

import glob
import os
import sys
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from spatial_health.cli.console import reading, say
from spatial_health.cli.flags import Given, with_options
from spatial_health.common.dates import date_in, without_dates
from spatial_health.common.quoting import shell
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.config import writing
from spatial_health.config.completeness import require_complete
from spatial_health.config.file import ConfigFile, sqlite_path
from spatial_health.config.matching import datasets_for
from spatial_health.config.options import Options, as_list
from spatial_health.config.scopes import Scope
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.dataset_names import dataset_name
from spatial_health.ledger.commands import connection_flag
from spatial_health.model.errors import ConfigError, SpatialHealthError, printable
from spatial_health.proposals import candidates
from spatial_health.proposals.of_layer import Proposal
from spatial_health.sources.urls import is_url, public_name

# A connection string may hold a password, and the batch id changes from run to run.
_NOT_STORED = {"dsn", "batch_id", "dataset", "config"}
# Finding links between tables keeps all their rows in memory.
_MOST_ROWS_FOR_LINKS = 5_000_000


@with_options(
    [
        *Options.named(Scope.SOURCE),
        "reference",
        "reference_table",
        "srid",
        "load",
        "expected_interval",
    ],
    owner="The team that owns the new datasets.",
    path="Data to learn from: files, folders or globs. Each layer in a folder becomes a dataset.",
    table="A table, or a pattern such as 'gis.*' for a dataset of each.",
    schema="A schema whose tables are one delivery.",
    batch_id="The batch to learn from. Without it, the whole table. It is not stored.",
    dsn="The database. It is not stored.",
    ledger="The ledger of the new datasets. It is not stored if it has a password.",
    dataset="The new dataset's name. Unless set, it is made from the file's or the table's.",
    config="The file to add it to: spatial-health.toml unless set.",
)
def command(given: Given) -> int:
    """Inspect files or tables, and add starting datasets for them to the config file."""
    options = Options.of(given)
    require_complete(options, has_data=False)
    file = config.file_of(options)
    existing = config.read_datasets(file) if file.exists() else {}
    shared = ConfigFile.at(file).shared(options.owner, "--owner") if file.exists() else Options()
    inherited = shared.model_dump(include={"dsn", "assume_srid", "encoding"}, exclude_none=True)
    options = options.model_copy(update=inherited | options.given)
    with reading() as caller:
        several = candidates.tables_matching(options, caller)
        several = several or candidates.in_folder(options, caller)
        if several and not options.dataset:
            sources = _with_unique_names(_unconfigured(existing, several), existing)
        else:
            sources = {dataset_name(options): (several or [options])[0]}
        for name in sources.keys() & existing.keys():
            raise ConfigError(f"{file} already has a dataset {name!r}; name another with --dataset")
        proposed, problems = _proposals(sources, caller)

    if problems and not several:
        raise next(iter(problems.values()))
    if proposed:
        settings = {
            name: _settings(sources[name], own, given, file) for name, own in proposed.items()
        }
        writing.append(file, settings)
    for name, own in proposed.items():
        say(f"Added dataset {name!r} to {file}: {_summary(own, sources[name])}.")
    for name, problem in problems.items():
        print(printable(f"spatial-health: left out {name!r}: {problem}"), file=sys.stderr)
    if several and (known := len(several) - len(sources)):
        print(f"{file} already has {known:,} of these.")
    _print_next(Options.of(given), sources if not several or options.dataset else None)
    return min((problem.exit_code for problem in problems.values()), default=0)


def _unconfigured(existing: Mapping[str, Options], found: list[Options]) -> list[Options]:
    """The sources that are not configured yet. A configured table name may omit its schema."""
    tables = {dataset.table for dataset in existing.values() if dataset.table}
    return [
        own
        for own in found
        if not datasets_for(own, existing, None)
        and (own.table or "").partition(".")[2] not in tables
    ]


def _with_unique_names(found: list[Options], taken: Collection[str]) -> dict[str, Options]:
    named: dict[str, Options] = {}
    for own in found:
        names = (dataset_name(own) + (f"_{n}" if n > 1 else "") for n in count(1))
        named[next(name for name in names if name not in named and name not in taken)] = own
    return named


def _proposals(
    sources: Mapping[str, Options], caller: Caller
) -> tuple[dict[str, Proposal], dict[str, SpatialHealthError]]:
    from spatial_health.proposals import of_links, survey  # lazy: imports numpy

    proposed: dict[str, Proposal] = {}
    problems, rows = {}, 0
    for name, options in sources.items():
        for_links = len(sources) > 1 and rows < _MOST_ROWS_FOR_LINKS
        try:
            proposed[name] = survey.propose(options, caller, for_links=for_links)
        except SpatialHealthError as problem:
            problems[name] = problem
        else:
            rows += proposed[name].profile.features
    tables = {own.settings["table"]: own for own in proposed.values() if "table" in own.settings}
    of_links.add_references(tables)
    return proposed, problems


def _settings(options: Options, proposal: Proposal, given: Given, file: Path) -> dict[str, Any]:
    own = options.model_dump(exclude_unset=True, exclude=_NOT_STORED)
    own |= {
        key: value for key, value in proposal.settings.items() if key not in own or key == "table"
    }
    if options.expected_interval:
        own["expected_interval"] = given["expected_interval"]  # as typed, not in seconds
    for key in own.keys() & {"path", "reference"}:
        paths = [_relative_to(file, path) for path in as_list(own[key])]
        if key == "path":  # the next delivery has another date
            paths = list(dict.fromkeys(_dates_as_wildcards(path, file.parent) for path in paths))
        own[key] = paths[0] if len(paths) == 1 else paths
    if database := options.ledger and sqlite_path(options.ledger):
        own["ledger"] = _relative_to(file, str(database))
    elif _has_secret_ledger(options):
        del own["ledger"]
    return own


def _dates_as_wildcards(path: str, folder: Path) -> str:
    is_literal = date_in(path) and glob.has_magic(path) and (folder / path).exists()
    pattern = glob.escape(path) if is_literal else path
    # `roads_*` would also match `roads_planned_2026-03-01`.
    matches = glob.glob(without_dates(pattern, "*"), root_dir=folder) if date_in(path) else ()  # noqa: PTH207
    has_namesakes = any(without_dates(match) != without_dates(path) for match in matches)
    return without_dates(pattern, "[0-9]*" if has_namesakes else "*")


def _has_secret_ledger(options: Options) -> bool:
    ledger = str(options.ledger)
    if not options.ledger or sqlite_path(ledger):
        return False
    return connection_flag("--ledger", ledger) != shell(["--ledger", ledger])


def _relative_to(file: Path, path: str) -> str:
    if is_url(path):
        return public_name(path)
    return (
        path if Path(path).is_absolute() or path[0] == "~" else os.path.relpath(path, file.parent)
    )


def _summary(proposal: Proposal, options: Options) -> str:
    profile, settings = proposal.profile, proposal.settings
    said = [plural(len(settings["layers"]), "layer")] if "layers" in settings else []
    said.append(f"{profile.features:,} features ({profile.bad_rows:,} bad)")
    said += [group.crs.label for group in profile.groups]
    if any(not group.crs.definition for group in profile.groups):
        said.append("so set assume_srid")
    if "layers" not in settings:
        if key := options.id_column or settings.get("id_column"):
            said.append(f"key {key}")
        elif proposal.key:
            said.append(f"{proposal.key} is unique (set id_column to require that)")
    return ", ".join(said)


def _print_next(options: Options, only: Mapping[str, Options] | None) -> None:
    arguments = ["--all"]
    for name, source in (only or {}).items():
        arguments = [*filter(date_in, as_list(source.path or ())), "--dataset", name]
    arguments += ["--config", str(options.config)] if options.config else []
    arguments += ["--batch-id", options.batch] if options.batch else []
    line = shell(["spatial-health", "check", *arguments])
    if options.dsn and not options.path:
        print("The connection is not stored: pass --dsn, or use libpq's environment.")
        line += f" {connection_flag('--dsn', options.dsn)}"
    if _has_secret_ledger(options):
        print(f"The ledger has a password, and is not stored: set {config.LEDGER_VARIABLE}.")
        line += f" {connection_flag('--ledger', str(options.ledger))}"
    print(f"Next: {line}")
