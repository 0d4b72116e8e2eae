"""Rebuilds a table's spatial indexes without blocking its readers or writers."""

import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass

import psycopg
from psycopg import sql

from spatial_health import checks
from spatial_health.checks import index as index_check
from spatial_health.checks.evidence import Evidence
from spatial_health.model.errors import CouldNotCheck, first_line
from spatial_health.model.profile import Profile
from spatial_health.sources import Progress
from spatial_health.sources.postgis.connection import Connect, Session
from spatial_health.sources.postgis.indexes import inspect_indexes

# The temporary indexes that an interrupted REINDEX CONCURRENTLY leaves behind.
_LEFTOVER = re.compile(r'_cc(new|old)\d*"?$')


@dataclass(frozen=True)
class Plan:
    advice: str
    tables: tuple[str, ...]
    rebuild: list[str]
    leftovers: list[str]

    @property
    def statements(self) -> list[str]:
        drops = [f"DROP INDEX CONCURRENTLY {index};" for index in self.leftovers]
        return drops + [f"REINDEX INDEX CONCURRENTLY {index};" for index in self.rebuild]


def plan(session: Session, table: str, thresholds: Mapping[str, float]) -> Plan:
    (state,) = inspect_indexes(session, [], [table])
    evidence = Evidence(batch=Profile(), indexes=(state,))
    result = checks.evaluate(index_check.CHECK, evidence, thresholds)
    found = session.fetch("spatial_indexes", tables=list(state.tables))
    leftovers = _leftovers(session, state.tables)
    if rebuild := [row.index for row in found if row.valid is False and row.index not in leftovers]:
        advice = f"{rebuild[0]} is invalid, which a rebuild fixes."
    elif result.is_breach:
        advice = f"{result.message}. A rebuild would not help. {result.next_step or ''}"
    else:
        advice = f"{state.table} has a valid spatial index. A rebuild helps only if it is bloated."
        rebuild = [row.index for row in found if row.valid]
    return Plan(advice, state.tables, rebuild, leftovers)


def _leftovers(session: Session, tables: tuple[str, ...]) -> list[str]:
    rows = session.fetch("spatial_indexes", tables=list(tables))
    return [row.index for row in rows if row.valid is False and _LEFTOVER.search(row.index)]


@contextmanager
def _session(connect: Connect) -> Iterator[Session]:
    with closing(connect()) as connection:
        connection.autocommit, connection.prepare_threshold = True, None
        yield Session(connection)


def apply(connect: Connect, chosen: Plan, timeout: float, progress: Progress) -> None:
    def drop_leftovers(session: Session) -> None:
        for index in _leftovers(session, chosen.tables):
            session.fetch("reindex/drop", index=sql.SQL(index))

    try:
        with _session(connect) as session, _session(connect) as watcher:
            session.fetch("reindex/settings", timeout_ms=str(round(timeout * 1000)))
            session.watch_client()  # the next run drops any leftovers
            for table in sorted(chosen.tables):
                progress(f"Waiting for running checks of {table}", 0, None)
                session.fetch("reindex/lock", table=table)
            drop_leftovers(session)
            try:
                for index in chosen.rebuild:
                    _rebuild(session, watcher, index, progress)
            except BaseException:
                progress("Cleaning up", 0, None)
                drop_leftovers(watcher if session.connection.broken else session)
                raise
    except psycopg.Error as error:
        raise CouldNotCheck(f"the rebuild stopped: {first_line(error)}") from None


def _rebuild(session: Session, watcher: Session, index: str, progress: Progress) -> None:
    pid = session.connection.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        # PostgreSQL has already quoted the name.
        rebuilding = pool.submit(session.fetch, "reindex/rebuild", index=sql.SQL(index))
        try:
            while not wait([rebuilding], timeout=0.1).done:
                for row in watcher.fetch("reindex/progress", pid=pid):
                    done, total = (
                        (row.tuples_done, row.tuples_total)
                        if row.tuples_total
                        else (row.blocks_done, row.blocks_total)
                    )
                    progress(f"{index}: {row.phase}", done, total or None)
        finally:
            if not rebuilding.done():
                session.connection.cancel_safe(timeout=5)
        rebuilding.result()
