"""Builds suggested ledger commands. They run as printed, and contain no password."""

import os
import re
from dataclasses import dataclass

from spatial_health.common.program import program
from spatial_health.common.quoting import shell
from spatial_health.config import datasets as config
from spatial_health.config.file import sqlite_path
from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Report


@dataclass(frozen=True)
class Commands:
    options: Options
    """The options that specified the ledger."""

    def line(self, command: str, dataset: str, *arguments: str) -> str:
        words = [program(), command, "--dataset", dataset, *arguments]
        return f"{shell(words)} {self._ledger_flag(dataset)}"

    def to_decide(self, report: Report, batch_id: str) -> Report:
        """Add the release and reject commands to `report`.

        They name the run id, so they cannot affect another item or later data. They omit the
        reason, which the user must write.
        """

        def deciding(command: str) -> str:
            run = "--batch-id", batch_id, "--run", str(report.run_id)
            return self.line(command, report.dataset or "", *run)

        return report.model_copy(
            update={
                "release_command": deciding("release"),
                "reject_command": deciding("reject"),
            }
        )

    def _ledger_flag(self, dataset: str) -> str:
        """The flag for the ledger. With a password, it names the variable or config file."""
        if path := sqlite_path(self.options.ledger or ""):
            return shell(["--ledger", str(path.absolute())])
        ledger = str(self.options.ledger)
        file = config.file_of(self.options)
        only_in_file = _without_secrets(ledger) and not _variable_with(ledger) and file.is_file()
        if only_in_file and self._from_config(dataset) == ledger:
            return shell(["--config", str(file.absolute())])
        return connection_flag("--ledger", ledger)

    def _from_config(self, dataset: str) -> object:
        given = {"dataset": dataset, "config": config.file_of(self.options)}
        try:
            return config.for_ledger(given).ledger
        except ConfigError:  # it has been edited since the run began
            return None


def connection_flag(flag: str, connection: str) -> str:
    """A flag that hides any password: it names the environment variable, or omits the password."""
    public = _without_secrets(connection)
    if public and (variable := _variable_with(connection)):
        return f'{flag} "${variable}"'
    return shell([flag, public or connection])


def _without_secrets(connection: str) -> str | None:
    """The connection string without secrets, or None if it has none. libpq marks which they are."""
    from psycopg import pq
    from psycopg.conninfo import make_conninfo

    given = [option for option in pq.Conninfo.parse(connection.encode()) if option.val]
    public = {o.keyword.decode(): (o.val or b"").decode() for o in given if not o.dispchar}
    return None if len(public) == len(given) else make_conninfo(**public) or "postgresql://"


def _variable_with(value: str) -> str | None:
    names = [config.LEDGER_VARIABLE, *sorted(os.environ)]
    return next((n for n in names if os.environ.get(n) == value and re.fullmatch(r"\w+", n)), None)
