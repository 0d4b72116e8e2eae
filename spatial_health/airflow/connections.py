"""Opens databases through Airflow connections, and cancels their running queries."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import BaseHook

if TYPE_CHECKING:
    import psycopg


class Connections:
    def __init__(self) -> None:
        self._opened: list[psycopg.Connection[Any]] = []

    def open(self, conn_id: str | None, dsn: str | None = None) -> "psycopg.Connection[Any]":
        """Connect with the Airflow connection if one is given, or else with `dsn`."""
        from spatial_health.sources.postgis.connection import connect

        self._opened.append(connection := _by_hook(conn_id) if conn_id else connect(dsn))
        return connection

    def cancel(self) -> None:
        for connection in self._opened:
            with suppress(Exception):  # the task is ending either way
                connection.cancel_safe(timeout=5)


def _by_hook(conn_id: str) -> "psycopg.Connection[Any]":
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    from spatial_health.sources.postgis.connection import connection_defaults

    hook = PostgresHook(postgres_conn_id=conn_id)
    hook.connection.extra = json.dumps(connection_defaults() | hook.connection.extra_dejson)
    return cast("psycopg.Connection[Any]", hook.get_conn())


def ledger_of(conn_id: str) -> str:
    """The connection as a `ledger` option without its password, for use in suggested commands."""
    found = BaseHook.get_connection(conn_id)
    if found.conn_type == "sqlite":
        return found.host or found.schema or ""
    from psycopg.conninfo import make_conninfo

    parts = {"host": found.host, "port": found.port, "dbname": found.schema, "user": found.login}
    parts |= {k: v for k, v in found.extra_dejson.items() if k in ("host", "service", "sslmode")}
    return make_conninfo("", **{k: v for k, v in parts.items() if v}) or "postgresql://"
