"""Runs the example warehouse's statements, which are in `sql/demo`."""

from typing import TYPE_CHECKING, Any

from spatial_health.common import statements

if TYPE_CHECKING:
    import psycopg


def execute(connection: "psycopg.Connection[Any]", name: str, **values: object) -> int:
    """Run one statement in a transaction, close the connection, and give the rows written."""
    from psycopg import RawCursor

    query, parameters = statements.bind(f"demo/{name}", "$", **values)
    with connection, RawCursor(connection) as cursor:
        return cursor.execute(query.encode(), parameters).rowcount
