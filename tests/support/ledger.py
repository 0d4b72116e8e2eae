"""Checks of small files against one ledger."""

from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from spatial_health import check
from spatial_health.ledger import database, saving
from spatial_health.measures.checksum import CHECKSUM
from tests.support import files

_STORED = Path(__file__).parents[1] / "stored"
_TABLES = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
    "postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'spatial_health'",
}


class Gate:
    def __init__(self, url, cli):
        self.url, self._cli, self._ids = url, cli, count(1)
        self._row_ids = count(10**6, 10**6)

    def check(self, rows, batch_id=None, name="batch.csv", ids=None, **options):
        path = files.write_csv(Path(name), rows, ids)
        batch_id = batch_id or f"b{next(self._ids)}"
        return check(path, ledger=self.url, batch_id=batch_id, **{"dataset": "parcels"} | options)

    def feed(self, rows, batch_id=None, name="batch.csv", **options):
        """An increment whose rows have new ids, so that it is no earlier one sent again."""
        start = next(self._row_ids)
        return self.check(
            rows, batch_id, name, range(start, start + len(rows)), load="incremental", **options
        )

    def baseline(self, load):
        listed = self.cli("baseline", "--format", "json").json["baselines"]
        return next(row for row in listed if row["load"] == load)

    def cli(self, *arguments):
        return self._cli(*arguments, "--ledger", self.url)

    def history(self):
        return self.cli("history", "--format", "json").json

    def listed(self, what):
        return [(run["batch_id"], run["verdict"]) for run in self.history()[what]]

    def release(self, batch_id, *more):
        return self.cli("release", "--batch-id", batch_id, "--reason", "an annexation", *more)

    def reject(self, batch_id, *more):
        return self.cli("reject", "--batch-id", batch_id, "--reason", "a wrong export", *more)

    def show(self, *arguments):
        return self.cli("show", *arguments, "--format", "json").json

    def dump(self):
        """All that the ledger contains, without changing it."""
        with database.Ledger.at(self.url)._transaction(write=False) as sql:
            sql.cursor.execute(_TABLES[sql.dialect])
            return {
                table: sorted(map(repr, sql.cursor.execute(f"SELECT * FROM {table}").fetchall()))
                for (table,) in sql.cursor.fetchall()
            }

    def load_format(self, version, changes=""):
        # Not through `writing`, which would create today's tables first.
        with database.Ledger.at(self.url)._transaction(write=True) as sql:
            script = (_STORED / f"ledger_{version}.sql").read_text() + changes
            if sql.dialect == "postgres":
                sql("postgres_create_schema")
                script = script.replace(",X'", ",'\\x")
            sql.script(script)

    def execute(self, statement):
        with database.Ledger.at(self.url).writing() as sql:
            sql.cursor.execute(statement)
            return sql.cursor.description and sql.cursor.fetchall()


@contextmanager
def with_former_hashes():
    """Records runs as the versions did whose checksum was `Checksums.former`."""
    brief = saving._brief

    def without_checksum(report):
        profile = report.profile.only(*report.profile.states.keys() - {CHECKSUM.name})
        return brief(report.model_copy(update={"profile": profile}))

    def former(measure, *arguments):
        found = measure(*arguments)
        return found.model_copy(update={"content": found.former, "added": 0})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(saving, "_brief", without_checksum)
        for name in ("of_rows", "of_tile", "of_groups"):
            patch.setattr(CHECKSUM, name, partial(former, getattr(CHECKSUM, name)))
        yield
