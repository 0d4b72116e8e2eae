"""Collects the status of the datasets in a config file and in their ledgers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from spatial_health.config import datasets as config
from spatial_health.config.file import sqlite_path
from spatial_health.config.options import Options
from spatial_health.ledger import standing as in_ledger
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, CouldNotCheck, suggest
from spatial_health.model.standing import COULD_NOT_CHECK, NEVER_RUN, UNKNOWN, DatasetStanding


@dataclass(frozen=True)
class Status:
    standing: DatasetStanding
    options: Options
    """The options that name its ledger and receivers."""
    is_configured: bool

    @property
    def retire_command(self) -> str:
        return Commands(self.options).line("retire", self.standing.dataset)

    @property
    def show_command(self) -> str:
        return Commands(self.options).line(
            "show", self.standing.dataset, "--run", str(self.standing.run_id)
        )


def statuses(given: Mapping[str, Any]) -> list[Status]:
    """The statuses, worst first. Each dataset is looked up in the ledger that its check would use."""
    asked = Options.of(given)
    default = config.default_ledger()
    file = config.file_of(asked)
    datasets, mistakes = config.read_despite_mistakes(file) if config.has_file(asked) else ({}, {})
    by_ledger: dict[Any, dict[str, Options]] = defaultdict(dict)
    for name, dataset in datasets.items():
        if asked.dataset in (None, name):
            by_ledger[asked.ledger or dataset.ledger or default][name] = dataset
    if not by_ledger:
        by_ledger[config.for_ledger(given).ledger] = {}
    if list(by_ledger) == [None] and not (asked.dataset and datasets):
        Ledger.at(None)  # raises the error that explains how to set one

    found = []
    for ledger, own in by_ledger.items():
        named = {"ledger": ledger, "config": asked.config}
        for name, standing in _standings(ledger, own, asked.dataset).items():
            if name in mistakes:
                standing = replace(standing, state=COULD_NOT_CHECK, why=str(mistakes[name]))
            if name in own or name not in datasets:
                options = own.get(name, asked).model_copy(update=named)
                found.append(Status(standing, options, is_configured=name in own))
    if not found:
        if asked.dataset and datasets:
            raise ConfigError(f"no dataset {asked.dataset!r}; {suggest(asked.dataset, datasets)}")
        wanted = f"dataset {asked.dataset!r}" if asked.dataset else "dataset"
        raise ConfigError(f"no {wanted} is in the ledger, or in a config file")
    if asked.owner:
        names = config.of_owner(asked.owner, {s.standing.dataset: s.standing.owner for s in found})
        found = [status for status in found if status.standing.dataset in names]
    return sorted(found, key=lambda status: status.standing.urgency)


def _standings(
    ledger: Any, configured: Mapping[str, Options], only: str | None
) -> dict[str, DatasetStanding]:
    found: dict[str, DatasetStanding] = {}
    state, why = NEVER_RUN, "the ledger has no run of it"
    try:
        if ledger is None:
            state, why = UNKNOWN, "it has no ledger"
        elif not ((file := sqlite_path(ledger)) and configured and not file.exists()):
            with Ledger.at(ledger).reading() as sql:
                found = in_ledger.standings(sql, only)
    except CouldNotCheck as error:
        if not configured:
            raise
        state = UNKNOWN
        why = str(error)
    for name, dataset in configured.items():
        own = found.get(name) or DatasetStanding(dataset=name, state=state, why=why)
        found[name] = config.as_configured(own, dataset)
    return found
