"""How the datasets of a config file and of their ledgers stand."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.ledger import standing as in_ledger
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger, NoLedgerYet
from spatial_health.model.errors import ConfigError, CouldNotCheck, suggest
from spatial_health.model.standing import NEVER_RUN, UNKNOWN, DatasetStanding

# An error of a dataset that is not configured and never had a verdict is mostly a typing mistake.
_STRAY_ERRORS_COUNT_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Status:
    standing: DatasetStanding
    options: Options
    """Those that name its ledger, and its receivers."""

    @property
    def show_command(self) -> str:
        return Commands(self.options).line(
            "show", self.standing.dataset, "--run", str(self.standing.run_id)
        )


def statuses(given: Mapping[str, Any]) -> list[Status]:
    """Worst first. Each dataset is looked for in the ledger that its check would use."""
    asked, default = Options.of(given), os.environ.get(config.LEDGER_VARIABLE) or None
    datasets = config.datasets_of(asked)
    by_ledger: dict[Any, dict[str, Options]] = defaultdict(dict)
    for name, dataset in datasets.items():
        if asked.dataset in (None, name):
            by_ledger[asked.ledger or dataset.ledger or default][name] = dataset
    if not by_ledger:
        by_ledger[config.for_ledger(given).ledger] = {}
    if list(by_ledger) == [None] and not (asked.dataset and datasets):
        Ledger.at(None)  # raises, and says how to name one

    found = []
    for ledger, own in by_ledger.items():
        named = {"ledger": ledger, "config": asked.config}
        for name, standing in _standings(ledger, own, asked.dataset).items():
            if name in own or (name not in datasets and not _is_stray(standing)):
                found.append(Status(standing, own.get(name, asked).model_copy(update=named)))
    if not found:
        if asked.dataset and datasets:
            raise ConfigError(f"no dataset {asked.dataset!r}; {suggest(asked.dataset, datasets)}")
        wanted = f"dataset {asked.dataset!r}" if asked.dataset else "dataset"
        raise ConfigError(f"no {wanted} is in the ledger, or in a config file")
    return sorted(found, key=lambda status: status.standing.urgency)


def _standings(
    ledger: Any, configured: Mapping[str, Options], only: str | None
) -> dict[str, DatasetStanding]:
    found: dict[str, DatasetStanding] = {}
    state, why = NEVER_RUN, "the ledger has no run of it"
    try:
        if ledger is None:
            state, why = UNKNOWN, "it has no ledger"
        elif not ((file := config.sqlite_path(ledger)) and configured and not file.exists()):
            with Ledger.at(ledger).reading() as sql:
                found = in_ledger.standings(sql, only)
    except NoLedgerYet:
        pass
    except CouldNotCheck as error:
        if not configured:
            raise
        state, why = UNKNOWN, str(error)
    for name, dataset in configured.items():
        own = found.get(name) or DatasetStanding(dataset=name, state=state, why=why)
        found[name] = replace(
            own, expected_interval=dataset.interval_seconds or own.expected_interval
        )
    return found


def _is_stray(standing: DatasetStanding) -> bool:
    if standing.last_verdict_at or not standing.since:
        return False
    return datetime.now(UTC) - standing.since > _STRAY_ERRORS_COUNT_FOR
