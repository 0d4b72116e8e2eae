"""A test's own PostGIS database."""

import uuid
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import spatial_health
from tests.support.servers import wait_for


class Database:
    def __init__(self, dsn):
        self.dsn = dsn
        self.connection = psycopg.connect(dsn, autocommit=True)
        self.name = self.connection.info.dbname
        self.execute = self.connection.execute

    @property
    def libpq_variables(self):
        given = conninfo_to_dict(self.dsn).items()
        return {"PGDATABASE" if key == "dbname" else f"PG{key.upper()}": v for key, v in given}

    def value(self, query, parameters=None):
        return self.execute(query, parameters).fetchone()[0]

    def load(self, table, geometries, *, batch="b1", column_type="geometry"):
        """Add rows of EWKT or hex EWKB, creating the table with its indexes if need be."""
        if not self.value("SELECT to_regclass(%s)", [table]):
            self.execute(
                f"CREATE TABLE {table} (id serial PRIMARY KEY, ingestion_batch_id text, geom {column_type});"
                f"CREATE INDEX ON {table} USING gist (geom);"
                f"CREATE INDEX ON {table} (ingestion_batch_id)"
            )
        self.execute(
            f"INSERT INTO {table} (ingestion_batch_id, geom) SELECT %s, unnest(%s::text[])::geometry",
            [batch, list(geometries)],
        )

    def check(self, source=None, **options):
        return spatial_health.check(source, **{"dsn": self.dsn} | options)

    def other_sessions(self):
        return self.execute(
            "SELECT pid, state, query FROM pg_stat_activity WHERE datname = current_database() "
            "AND pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker'"
        ).fetchall()

    def settle(self):
        """Wait until every other session has ended, and so has reported its statistics."""
        wait_for(lambda: not self.other_sessions(), what="the other sessions to end")
        self.execute("SELECT pg_stat_force_next_flush()")

    def scans(self, table):
        """Sequential scans, and index scans, so far."""
        self.settle()
        query = "SELECT seq_scan, coalesce(idx_scan, 0) FROM pg_stat_user_tables WHERE relid = %s::regclass"
        return self.execute(query, [table]).fetchone()


@contextmanager
def new_database(server_dsn, template="template0"):
    name = f"spatial_health_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_dsn, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        database = Database(make_conninfo(server_dsn, dbname=name))
        with database.connection:
            yield database
    finally:
        with psycopg.connect(server_dsn, autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
