"""Opens databases through Airflow connections, and cancels their running queries."""

import json
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook

if TYPE_CHECKING:
    import psycopg

    from spatial_health.sources.postgis.connection import Connect


class Connections:
    def __init__(self) -> None:
        self._opened: list[psycopg.Connection[Any]] = []
        self._hooks: dict[str, Any] = {}
        """Hooks by connection id. A lookup calls Airflow, which other threads must not do."""

    def open(self, conn_id: str | None, dsn: str | None = None) -> "psycopg.Connection[Any]":
        """Connect with the Airflow connection if one is given, or else with `dsn`."""
        from spatial_health.sources.postgis.connection import connect

        if conn_id and conn_id not in self._hooks:
            self._hooks[conn_id] = _hook(conn_id)
        connection = self._hooks[conn_id].get_conn() if conn_id else connect(dsn)
        self._opened.append(connection)
        return connection

    def ledger(self, conn_id: str) -> "tuple[str, Connect | None]":
        """The `ledger` option, which has no password, and for PostgreSQL the way to connect."""
        found = BaseHook.get_connection(conn_id)
        if found.conn_type == "sqlite":
            return found.host or found.schema or "", None
        from psycopg.conninfo import make_conninfo

        own = {"host": found.host, "port": found.port, "dbname": found.schema, "user": found.login}
        own |= {k: v for k, v in found.extra_dejson.items() if k in ("host", "service", "sslmode")}
        public = make_conninfo("", **{k: v for k, v in own.items() if v}) or "postgresql://"
        return public, partial(self.open, conn_id)

    def cancel(self) -> None:
        for connection in self._opened:
            with suppress(Exception):  # the task is ending either way
                connection.cancel_safe(timeout=5)


def _hook(conn_id: str) -> Any:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    from spatial_health.sources.postgis.connection import connection_defaults

    hook = PostgresHook(postgres_conn_id=conn_id)
    hook.connection.extra = json.dumps(connection_defaults() | hook.connection.extra_dejson)
    return hook
