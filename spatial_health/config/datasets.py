"""Selects the configured dataset for a run or command, and resolves its options."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import tomli_w

from spatial_health.common.names import find_layer
from spatial_health.config.file import ConfigFile, sqlite_path
from spatial_health.config.matching import SameTable, datasets_for
from spatial_health.config.options import Options
from spatial_health.config.overlay import overlay
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.model.standing import DatasetStanding
from spatial_health.model.status import DatasetStatus

DEFAULT_FILE = Path("spatial-health.toml")
LEDGER_VARIABLE = "SPATIAL_HEALTH_LEDGER"
_Status = TypeVar("_Status", DatasetStanding, DatasetStatus)


def read_datasets(file: Path, wanted: str | None = None) -> dict[str, Options]:
    """The `wanted` dataset, or else all of them, with paths resolved against the file's folder."""
    found = ConfigFile.at(file)
    names = [wanted] if wanted in found.datasets else found.datasets
    return {name: found.dataset(name) for name in names}


def read_despite_mistakes(file: Path) -> tuple[dict[str, Options], dict[str, ConfigError]]:
    """All datasets, and config errors by dataset. An invalid one keeps only ledger, owner and notify."""
    found = ConfigFile.at(file)
    datasets = {}
    mistakes = {}
    for name in found.datasets:
        try:
            datasets[name] = found.dataset(name)
        except ConfigError as mistake:
            datasets[name] = found.contacts_of(name)
            mistakes[name] = mistake
    return datasets, mistakes


def contacts(given: Mapping[str, Any]) -> Options:
    """Where to report a mistake in the named dataset's config. Empty if there is no such dataset."""
    with suppress(ConfigError):
        run = Options.of(given)
        if run.dataset and run.dataset in (found := ConfigFile.at(file_of(run))).datasets:
            own = found.contacts_of(run.dataset).given
            return Options.of({"ledger": default_ledger(), **own, **given})
    return Options()


def of_owner(owner: str, owners: Mapping[str, str | None]) -> list[str]:
    """The names of the owner's datasets. `owners` maps dataset to owner."""
    if names := [name for name, own in owners.items() if own == owner]:
        return names
    known = [*filter(None, owners.values())]
    hint = suggest(owner, known) if known else "none has an owner"
    raise ConfigError(f"no dataset has the owner {owner!r}; {hint}")


def place_of(ledger: str | Path | None) -> object:
    """A key for comparing ledgers: the resolved path for SQLite, or else the connection string."""
    return file.resolve() if ledger and (file := sqlite_path(ledger)) else ledger


def resolve(
    given: Mapping[str, Any], *, has_data: bool = False, same_table: SameTable | None = None
) -> Options:
    """The options of a run: `given` overrides the dataset's. None counts as not given.

    `config` is set in the result only if a dataset from that file applies.
    """
    # An unknown key stays even if it is None, so that it is reported.
    values = {
        k: own for k, own in given.items() if own is not None or k not in Options.model_fields
    }
    run = Options.of(own := dict(values))
    file = file_of(run)
    if has_file(run):
        datasets = read_datasets(file, run.dataset)
        if (name := _choose(run, datasets, file, has_data, same_table)) is not None:
            own |= {"dataset": name, "config": file}
            values = overlay(datasets[name], own, has_data=has_data)
        else:
            values = with_privacy(run)
    if ledger := default_ledger():
        values.setdefault("ledger", ledger)
    return _of_picked_layer(Options.of(values), own)


def with_privacy(run: Options) -> dict[str, Any]:
    """Data of no configured dataset inherits only the options that keep its values private."""
    found = ConfigFile.at(file_of(run))
    shared = found.shared(run.owner if run.owner in found.owners else None, "defaults")
    inherited = shared.model_dump(include={"private_columns", "show_values"}, exclude_defaults=True)
    return overlay(Options.of(inherited), run.given) if inherited else run.given


def _of_picked_layer(options: Options, given: dict[str, Any]) -> Options:
    """For a layer that is checked by itself: its options over the dataset's, and `given` over both."""
    picked = options.layer or (options.table or "").rpartition(".")[2].strip('"')
    if not (picked and options.layers):
        return options
    layers = {**options.layers, **{own.layer: own for own in options.layers.values() if own.layer}}
    own = layers.get(find_layer(picked, list(layers)) or "", Options())
    values = {key: value for key, value in own.given.items() if key not in ("path", "layer")}
    return Options.of(overlay(Options.of(overlay(options, values)), given) | {"layers": {}})


def for_ledger(given: Mapping[str, Any]) -> Options:
    """The options of a ledger command, which covers all datasets unless one is named."""
    run = Options.of(given)
    datasets = read_datasets(file_of(run), run.dataset) if has_file(run) else {}
    if run.dataset in datasets:
        return resolve(given)
    ledgers = {dataset.ledger for dataset in datasets.values() if dataset.ledger}
    only = ledgers.pop() if len(ledgers) == 1 else None
    return Options.of({"ledger": only or default_ledger(), **given})


def default_ledger() -> str | None:
    return os.environ.get(LEDGER_VARIABLE) or None


def datasets_of(run: Options) -> dict[str, Options]:
    """The datasets in a run's config file."""
    return read_datasets(file_of(run)) if has_file(run) else {}


def has_file(run: Options) -> bool:
    """Whether a config file is named or the default one exists."""
    return bool(run.config) or DEFAULT_FILE.exists()


def heading(dataset: str, *parts: str) -> str:
    """The TOML heading of a dataset, or of a table in it."""
    name = tomli_w.dumps({dataset: {}}).strip()[1:-1]
    return f"[{'.'.join(['datasets', name, *parts])}]"


def file_of(run: Options) -> Path:
    return Path(run.config or DEFAULT_FILE).expanduser()


def _choose(
    run: Options,
    datasets: dict[str, Options],
    file: Path,
    has_data: bool,
    same_table: SameTable | None,
) -> str | None:
    if run.dataset is not None:
        if run.dataset not in datasets:
            hint = suggest(run.dataset, datasets) if datasets else "it has none"
            raise ConfigError(f"{file} has no dataset {run.dataset!r}; {hint}")
        return run.dataset
    # Match by path or table, so that leaving out --dataset does not skip the dataset's rules.
    candidates = [] if has_data else datasets_for(run, datasets, same_table)
    if not candidates and (run.config or not (run.path or run.table or run.schema or has_data)):
        wants_table = run.batch_id is not None and not run.config
        candidates = [
            name for name, dataset in datasets.items() if not (wants_table and dataset.path)
        ]
        if run.config and not candidates:
            raise ConfigError(f"{file} has no datasets")
    if len(candidates) > 1:
        raise ConfigError(
            f"pick one of the datasets in {file} with --dataset: {', '.join(candidates)}"
        )
    return next(iter(candidates), None)


def as_configured(status: _Status, dataset: Options) -> _Status:
    """The config file's owner and interval, where set, override those in the ledger."""
    return replace(
        status,
        owner=dataset.owner or status.owner,
        expected_interval=dataset.interval_seconds or status.expected_interval,
    )
