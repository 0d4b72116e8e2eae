"""Opens a ledger in PostgreSQL or SQLite, for one transaction at a time."""

import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from spatial_health.config.datasets import LEDGER_VARIABLE
from spatial_health.config.file import sqlite_path
from spatial_health.ledger import migrations
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line

if TYPE_CHECKING:
    from spatial_health.sources.postgis.connection import Connect

EDITIONS = "spatial_health_editions"
_OWN = f"; to keep editions the role must own the schema {EDITIONS}"
_GRANT = (
    f"; to read kept editions it needs GRANT USAGE ON SCHEMA {EDITIONS}, "
    f"and GRANT SELECT ON ALL TABLES IN SCHEMA {EDITIONS}"
)
_connect = partial(sqlite3.connect, isolation_level=None, check_same_thread=False)
_VARIABLE = re.compile(r"\$\{.*?\}|\$\(\w+\)|\{\{.*?\}\}|(?<![^/])(\$\w+|%\w+%)")


class LedgerUnusable(CouldNotCheck):
    """The ledger failed, and this run should not try it again."""


@dataclass(frozen=True)
class Ledger:
    """Keeps no connection: each transaction opens its own, so none idles through a long scan."""

    location: "Path | Connect"
    timeout: float = 30
    untouched: bool = False
    """Read-only mode: do not create a missing ledger or commit a migration."""
    with_editions: bool = False
    """Whether transactions can access the kept editions, which have tighter permissions."""

    @property
    def editions_place(self) -> str:
        if isinstance(self.location, Path):
            return str(_editions_file(self.location))
        return f"the ledger's schema {EDITIONS}"

    @classmethod
    def at(
        cls, url: str | Path | None, connect: "Connect | None" = None, timeout: float = 30
    ) -> "Ledger":
        if connect:
            return cls(connect, timeout)
        if url is None:
            raise ConfigError(
                f"no ledger given: set --ledger, a dataset's ledger or {LEDGER_VARIABLE}"
            )
        if path := sqlite_path(url):
            if variable := _VARIABLE.search(str(path)):  # each worker would start its own ledger
                raise ConfigError(
                    f"the ledger's path has {variable[0]}, which nothing has filled in: give its "
                    "value, or write ${NAME} in the config file"
                )
            return cls(path, timeout)
        if re.match(r"(?!postgres(ql)?://)[\w+]+://", str(url)):
            raise ConfigError("a ledger is postgresql://..., sqlite:///FILE or a file's path")
        from spatial_health.sources.postgis import connection

        return cls(partial(connection.connect, str(url)), timeout)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """Needs only SELECT, unless its format is old. One that has no tables yet reads as empty."""
        version = 0
        if not (self.untouched and self._is_missing_file()):
            with self._transaction(write=False) as sql:
                if (version := migrations.version_of(sql)) == len(migrations.scripts()):
                    yield sql
                    return
        with self.writing() if version else _empty() as sql:
            yield sql
            if self.untouched:
                sql.cursor.connection.rollback()  # undo the migration

    @staticmethod
    @contextmanager
    def beside_the_data(connection: Any) -> Iterator[Transaction]:
        """Read the ledger in the data's own database, inside the connection's transaction."""
        import psycopg

        from spatial_health.sources.postgis.connection import settings_restored

        try:
            with settings_restored(connection):
                cursor = psycopg.RawCursor(connection, row_factory=psycopg.rows.tuple_row)
                (sql := Transaction(cursor, "postgres"))("postgres_begin", timeout_ms="30000")
                if migrations.version_of(sql) < len(migrations.scripts()):
                    raise ConfigError(
                        "no check of this release is recorded in this database: set ledger"
                    )
                yield sql
        except psycopg.Error as error:
            raise LedgerUnusable(f"the ledger cannot be used: {first_line(error)}") from None

    def _is_missing_file(self) -> bool:
        file = self.location
        return isinstance(file, Path) and file.parent.is_dir() and not file.exists()

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Writers are serialised by a lock, so each sees all earlier writes."""
        with self._transaction(write=True) as sql:
            if self.with_editions or not 0 < migrations.version_of(sql) < len(migrations.scripts()):
                migrations.migrate(sql)
                yield sql
                return
        with replace(self, with_editions=True).writing() as sql:  # a migration may move rows there
            yield sql

    def exists(self) -> bool:
        """Whether it has its tables. Raises if the database or the file cannot be opened."""
        with self._transaction(write=False) as sql:
            return migrations.version_of(sql) > 0

    def amending(self) -> AbstractContextManager[Transaction]:
        """Like `writing`, but the ledger must exist, so that a typo does not create a new one."""
        if not self.exists():
            raise CouldNotCheck("the ledger is empty: no run has been recorded in it")
        return self.writing()

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        begin: Callable[..., Any] = _sqlite if isinstance(self.location, Path) else _postgres
        with begin(self, write) as sql, closing(sql):
            yield sql

    def copy_to(self, path: Path) -> None:
        """Copy an idle SQLite ledger and its editions file."""
        assert isinstance(self.location, Path)
        shutil.copy(self.location, path)
        shutil.copy(_editions_file(self.location), _editions_file(path))


@contextmanager
def _empty() -> Iterator[Transaction]:
    """An in-memory substitute for a ledger that does not exist yet."""
    with closing(_connect(":memory:")) as database:
        database.execute(f"ATTACH ':memory:' AS {EDITIONS}")
        migrations.migrate(sql := Transaction(database.cursor(), "sqlite"))
        with closing(sql):
            yield sql


@contextmanager
def _sqlite(ledger: Ledger, write: bool) -> Iterator[Transaction]:
    path = cast(Path, ledger.location)
    timeout = ledger.timeout
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}"
    try:
        with closing(_connect(uri, uri=True, timeout=timeout)) as database:
            if ledger.with_editions:
                _attach_editions(database, _editions_file(path), write and not ledger.untouched)
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Transaction(database.cursor(), "sqlite")
            database.commit()
    except (sqlite3.Error, PermissionError) as error:
        raise LedgerUnusable(f"the ledger {path} cannot be used: {error}") from None


def _editions_file(ledger: Path) -> Path:
    return ledger.with_name(f"{ledger.name}-editions")


def _attach_editions(database: sqlite3.Connection, file: Path, write: bool) -> None:
    """Attach the editions file, so that one commit covers both files."""
    if write:
        with suppress(FileExistsError):  # closing a file that is in use would drop SQLite's locks
            file.touch(mode=0o600, exist_ok=False)
    elif file.exists() and not os.access(file, os.R_OK):
        raise PermissionError(f"only its owner can read {file}")
    database.execute(f"ATTACH ? AS {EDITIONS}", [str(file) if file.exists() else ":memory:"])
    if write:  # overwrite deleted data on disk
        database.execute(f"PRAGMA {EDITIONS}.secure_delete = ON")
        if not file.stat().st_size:
            database.execute(f"PRAGMA {EDITIONS}.page_size = 32768")  # twice as fast for blobs
            database.execute(f"PRAGMA {EDITIONS}.auto_vacuum = FULL")


@contextmanager
def _postgres(ledger: Ledger, write: bool) -> Iterator[Transaction]:
    import psycopg
    from psycopg.rows import tuple_row

    from spatial_health.sources.postgis.connection import Session

    try:
        with closing(cast("Connect", ledger.location)()) as database:
            database.rollback()
            database.autocommit, database.prepare_threshold = False, None
            levels = psycopg.IsolationLevel
            # A writer's snapshot must not date from before it got the lock.
            database.isolation_level = levels.READ_COMMITTED if write else levels.REPEATABLE_READ
            sql = Transaction(psycopg.RawCursor(database, row_factory=tuple_row), "postgres")
            sql("postgres_begin", timeout_ms=str(round(ledger.timeout * 1000)))
            if write:
                Session(database).watch_client()  # frees the lock if this client dies
                sql("postgres_lock")
            yield sql
            database.commit()
    except psycopg.Error as error:
        hint = "; put it in ~/.pgpass or PGPASSWORD" if "no password supplied" in str(error) else ""
        if ledger.with_editions and isinstance(error, psycopg.errors.InsufficientPrivilege):
            hint = _OWN if write else _GRANT
        raise LedgerUnusable(f"the ledger cannot be used: {first_line(error)}{hint}") from None
