"""Database sessions with a consistent snapshot, and readable messages for their errors."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import environ
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from spatial_health.common import statements
from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError, first_line

Connect = Callable[[], psycopg.Connection[Any]]
"""Opens a new connection, which the caller closes."""

_CONNECT_TIMEOUT_SECONDS = 10
# Notice within a minute that the server's machine has gone.
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}


def connection_defaults() -> dict[str, Any]:
    """Timeouts and keepalives. With libpq's defaults, a dead server blocks for hours."""
    timeout = (
        {} if "PGCONNECT_TIMEOUT" in environ else {"connect_timeout": _CONNECT_TIMEOUT_SECONDS}
    )
    names = {"fallback_application_name": "spatial-health", "client_encoding": "utf8"}
    return {**names, **_KEEPALIVES, **timeout}


def connect(dsn: str | None) -> psycopg.Connection[Any]:
    """Connect with `dsn`. libpq's environment and service files fill in what it leaves out."""
    # libpq quotes the part that it cannot read, and that may be a piece of the password.
    malformed = ConfigError(
        "the connection string is malformed: percent-encode special characters in a URL's "
        "password, or put a keyword's value in single quotes"
    )
    try:
        given = conninfo_to_dict(dsn or "")
    except psycopg.ProgrammingError:
        raise malformed from None
    host, port, database = (str(given.get(key, "")) for key in ("host", "port", "dbname"))
    if "@" in host[1:] or port.strip("0123456789,") or ("://" in (dsn or "") and "@" in database):
        raise malformed

    parameters: dict[str, Any] = connection_defaults() | given
    return psycopg.connect(**parameters)


@dataclass(frozen=True)
class Session:
    """Runs the statements in `sql/`. A name without a folder is one of `sql/postgis`."""

    connection: psycopg.Connection[Any]
    locks: bool = False
    """True below REPEATABLE READ, where tables must be locked to get consistent reads."""

    def fetch(self, name: str, /, **variables: object) -> list[Any]:
        # Binary results need the extended protocol, in which a filter cannot add a statement.
        # A server-side cursor would rule out parallel workers.
        with psycopg.RawCursor(self.connection, row_factory=namedtuple_row) as cursor:
            cursor.execute(
                *statements.compose(name if "/" in name else f"postgis/{name}", **variables),
                binary=True,
            )
            return cursor.fetchall() if cursor.description else []

    def first_row(self, query: str) -> tuple[Any, ...]:
        """Run a query whose values are already quoted. An error leaves the transaction usable."""
        with self.connection.transaction():
            return tuple(*self.connection.execute(query.encode(), binary=True))

    def copy(
        self, name: str, size: int, /, **variables: object
    ) -> Generator[tuple[bytearray, list[int]], None, None]:
        """Stream a `COPY ... TO STDOUT` in blocks of about `size` bytes, with their row lengths."""
        libpq = self.connection.pgconn
        block = bytearray()
        lengths = list[int]()
        statement = statements.with_literals(f"postgis/{name}", **variables)
        with self.connection.cursor().copy(statement) as lines:
            for first in lines:
                # Let psycopg wait for a row, then drain libpq's buffer directly: 3x faster.
                length = len(first)
                line = first
                while length > 0:
                    block += line
                    lengths.append(length)
                    length, line = libpq.get_copy_data(1)
                if length < 0:
                    for result in [*iter(libpq.get_result, None)]:
                        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
                            raise errors.error_from_result(result)
                    break
                if len(block) > size:
                    yield block, lengths
                    block = bytearray()
                    lengths = []
        if block:
            yield block, lengths

    def watch_client(self) -> None:
        """Make the server notice a disconnect. Not on Windows, nor PostgreSQL 14 on macOS/BSD."""
        with suppress(errors.InvalidParameterValue), self.connection.transaction():
            self.fetch("watch_client", is_local=not self.connection.autocommit)

    @contextmanager
    def planning(self, **settings: str) -> Iterator[None]:
        """Change planner settings within a savepoint, whose rollback also recovers from an error."""
        with self.connection.transaction(force_rollback=True):
            for setting, value in settings.items():
                self.fetch("set_local", setting=setting, value=value)
            yield


@contextmanager
def snapshot(
    opener: Connect, *, statement_timeout: float, lock_timeout: float, writable: bool = False
) -> Iterator[Session]:
    """A REPEATABLE READ session on a new connection. It does not commit on exit."""
    try:
        connection = opener()
    except psycopg.Error as error:
        raise CouldNotCheck(f"cannot connect to the database: {first_line(error)}") from None
    try:
        connection.rollback()
        connection.autocommit = False
        connection.read_only = not writable
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.prepare_threshold = None  # a pooler may switch servers between transactions
        session = _configured(Session(connection), statement_timeout, lock_timeout)
        session.watch_client()
        yield session
    except psycopg.Error as error:
        needs = "the right to change it" if writable else "SELECT on it"
        raise _explain(error, statement_timeout, lock_timeout, needs) from None
    finally:
        if connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                connection.cancel_safe(timeout=5)
        connection.close()


def _configured(session: Session, statement_timeout: float, lock_timeout: float) -> Session:
    (settings,) = session.fetch(
        "begin",
        statement_timeout_ms=str(max(1, round(statement_timeout * 1000))),
        lock_timeout_ms=str(max(1, round(lock_timeout * 1000))),
    )
    if settings.postgis_schema is None:
        database = session.connection.info.dbname
        raise CouldNotCheck(f"PostGIS is not installed in database {database!r}")
    return session


@contextmanager
def borrowed(
    connection: Any, *, statement_timeout: float, lock_timeout: float
) -> Iterator[Session]:
    """A session in the caller's transaction, which sees the same data until it ends."""
    if not isinstance(connection, psycopg.Connection):
        raise ConfigError("connection is an open connection of psycopg 3")
    is_idle = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    if is_idle and connection.autocommit:
        raise ConfigError(
            "the connection is in autocommit: verify within `connection.transaction()`"
        )
    try:
        if is_idle and (connection.isolation_level or 0) < psycopg.IsolationLevel.REPEATABLE_READ:
            Session(connection).fetch("repeatable_read")
        with settings_restored(connection) as before:
            locks = before["transaction_isolation"].startswith("read")
            yield _configured(Session(connection, locks), statement_timeout, lock_timeout)
    except psycopg.Error as error:
        needs = "SELECT on it, and in a transaction below REPEATABLE READ the right to lock it"
        raise _explain(error, statement_timeout, lock_timeout, needs) from None


@contextmanager
def settings_restored(connection: psycopg.Connection[Any]) -> Iterator[dict[str, str]]:
    """Restore the session's settings on exit. A savepoint rollback would also release the locks."""
    session = Session(connection)
    before = dict(session.fetch("settings"))
    try:
        yield before
    finally:
        if connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS:
            for name, value in session.fetch("settings"):
                if before.get(name, value) != value:
                    session.fetch("set_local", setting=name, value=before[name])


def _explain(
    error: psycopg.Error, statement_timeout: float, lock_timeout: float, needs: str
) -> SpatialHealthError:
    cause = error.diag.message_primary or first_line(error)
    if isinstance(error, errors.LockNotAvailable):
        return CouldNotCheck(f"a table stayed locked past the lock timeout of {lock_timeout:g} s")
    if isinstance(error, errors.QueryCanceled):
        return CouldNotCheck(f"{cause} (statement_timeout is {statement_timeout:g} s)")
    if isinstance(error, errors.InsufficientPrivilege):
        return CouldNotCheck(f"{cause}: the role needs {needs}")
    return CouldNotCheck(f"the database stopped the check: {cause}")
