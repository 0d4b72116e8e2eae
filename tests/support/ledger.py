"""Checks of small files against one ledger."""

from itertools import count
from pathlib import Path

from spatial_health import check
from spatial_health.ledger import database
from tests.support import files


class Gate:
    def __init__(self, url, cli):
        self.url, self._cli, self._ids = url, cli, count(1)

    def check(self, rows, batch_id=None, name="batch.csv", **options):
        path = files.write_csv(Path(name), rows)
        batch_id = batch_id or f"b{next(self._ids)}"
        return check(path, ledger=self.url, batch_id=batch_id, **{"dataset": "parcels"} | options)

    def cli(self, *arguments):
        return self._cli(*arguments, "--ledger", self.url)

    def listed(self, what):
        return [
            (run["batch_id"], run["verdict"])
            for run in self.cli("history", "--format", "json").json[what]
        ]

    def release(self, batch_id, *more):
        return self.cli("release", "--batch-id", batch_id, "--reason", "an annexation", *more)

    def execute(self, statement):
        with database.Ledger.at(self.url).writing() as sql:
            sql.cursor.execute(statement)
            return sql.cursor.description and sql.cursor.fetchall()
