"""Runs the ledger's statements, in PostgreSQL or SQLite."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import RLock
from types import SimpleNamespace
from typing import Any

from spatial_health.common import statements


@dataclass
class Transaction:
    """Runs the statements in `sql/`. A name without a folder is one of `sql/ledger`."""

    cursor: Any
    dialect: str
    is_open: bool = True
    lock: RLock = field(default_factory=RLock)
    """Threads take turns with the cursor."""

    def __call__(self, name: str, /, **values: object) -> list[Any]:
        marker = "?" if self.dialect == "sqlite" else "$"
        statement = statements.bind(name if "/" in name else f"ledger/{name}", marker, **values)
        # Binary mode, because text mode hex-encodes an edition and doubles its size.
        mode = {"binary": True} if marker == "$" and "piece" in name else {}
        with self.lock:
            self.cursor.execute(*statement, **mode)
            columns = [column[0] for column in self.cursor.description or ()]
            rows = self.cursor.fetchall() if columns else ()
        return [SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in rows]

    def one(self, name: str, /, **values: object) -> Any:
        return next(iter(self(name, **values)), None)

    def pages(self, name: str) -> Iterator[Any]:
        """Keyset pagination, for a statement that lists the ids above `after` in order."""
        after = 0
        while rows := self(name, after=after):
            yield from rows
            after = rows[-1].id

    def script(self, text: str) -> None:
        # sqlite3's own way to run a script would commit the transaction first.
        for statement in filter(str.strip, text.split(";\n")):
            with self.lock:
                self.cursor.execute(statement)

    def create_edition_tables(self) -> None:
        if (existing := self.one(f"editions/{self.dialect}_exists")).has_tables:
            return
        if not existing.has_schema:  # the role may lack the privilege to create it
            self("editions/postgres_create_schema")
        self.script(statements.read("editions/create"))
        if self.dialect == "postgres":
            self("editions/postgres_seal")

    def close(self) -> None:
        with self.lock:
            self.is_open = False
