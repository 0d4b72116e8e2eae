"""Repairs a batch's invalid rows in place, in one transaction, with a backup for undo."""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import psycopg
from psycopg import sql
from psycopg.rows import class_row

from spatial_health.common import statements
from spatial_health.common.wording import plural
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures.faults import IS_BAD, fault_in_table
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.places import NO_CRS
from spatial_health.model.rows import Row
from spatial_health.remedies.repair_geometry import Left, repaired
from spatial_health.remedies.repair_outcome import Outcome
from spatial_health.sources.postgis.catalog import find_relation
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection
from spatial_health.sources.postgis.source import TableSource

BACKUP_FORMAT = 1
_ROWS_AT_ONCE = 500
_REFUSED = Left("a trigger or a policy refused the update")


class _Found(NamedTuple):
    """A row of plan.sql."""

    partition: int
    position: str
    id: str | None
    type: str | None
    place: str | None
    finding: str | None
    undecided: bool
    wkb: bytes | None


def repair(source: TableSource, max_area_change: float, *, apply: bool) -> Outcome:
    session, selection = source.session, source.selection
    relation = selection.relation
    if relation.kind not in ("r", "p"):
        raise ConfigError(f"{relation.label} is not a table: repair the table beneath it")
    batch = f"batch {selection.batch_id} of " if selection.batch_id else ""
    outcome = Outcome(batch + relation.label, applied=apply)
    repair_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    typed = relation.columns[selection.geometry_column].of_one_type
    try:
        if apply:
            _prepare(session)
        for found, rows, reasons in _bad_rows(source):
            results = {i: repaired(rows, i, max_area_change, keep_type=typed) for i in reasons}
            if apply:
                results |= dict.fromkeys(_store(source, repair_id, found, results), _REFUSED)
            for i, result in results.items():
                outcome.add(found[i].id, reasons[i], result)
        if outcome.repaired and apply:
            _verify_and_commit(source, outcome)
            outcome.next_step = f"To undo it: spatial-health repair --undo {repair_id} --apply"
        elif outcome.repaired:
            outcome.next_step = "Nothing was changed. Add --apply to do this."
    except psycopg.Error as error:
        raise selection.blame(error) from None
    return outcome


def _bad_rows(source: TableSource) -> Iterator[tuple[list[_Found], Rows, dict[int, str]]]:
    """Yield chunks of (database rows, parsed rows, reasons of the bad rows by index)."""
    selection = source.selection
    statement = statements.compose(
        "repair/plan", **selection.variables, is_bad=statements.Template(f"({IS_BAD})")
    )
    with psycopg.RawServerCursor(
        source.session.connection, "spatial_health_repair", row_factory=class_row(_Found)
    ) as cursor:
        cursor.execute(*statement, binary=True)
        while found := cursor.fetchmany(_ROWS_AT_ONCE):
            wkb = np.array([row.wkb for row in found], dtype=np.object_)
            rows = assess(
                Chunk(
                    shapes=wkb,
                    row=lambda _: Row(id=None),
                    crs=NO_CRS,
                    spherical=selection.spherical,
                )
            )
            faults = (
                rows.faults.get(i) if r.undecided else fault_in_table(r.type, r.place, r.finding)
                for i, r in enumerate(found)
            )
            yield found, rows, {i: fault[0] for i, fault in enumerate(faults) if fault}


def _store(
    source: TableSource, repair_id: str, found: list[_Found], results: dict[int, bytes | Left]
) -> set[int]:
    """Apply the repairs, and return the indices of those that a trigger or policy refused."""
    repairs = {i: result for i, result in results.items() if isinstance(result, bytes)}
    if not repairs:
        return set()
    selection = source.selection
    key = _key_columns(source.selection)
    changed = source.session.fetch(
        "repair/apply",
        **selection.variables,
        numbers=list(repairs),
        partitions=[found[i].partition for i in repairs],
        positions=[found[i].position for i in repairs],
        geometries=list(repairs.values()),
        key=_key(key),
        key_columns=key,
        repair_id=repair_id,
        batch=selection.batch_id,
        table=selection.relation.identifier.as_string(),
        column=selection.geometry_column,
    )
    return repairs.keys() - {row.number for row in changed}


def _verify_and_commit(source: TableSource, outcome: Outcome) -> None:
    """Commit, unless a re-check finds more bad rows than were reported as left."""
    source.session.fetch("repair/run_triggers")
    still_bad = sum(len(reasons) for *_, reasons in _bad_rows(source)) - len(outcome.left)
    if still_bad > 0:
        raise ConfigError(
            f"{plural(still_bad, 'row')} of {outcome.subject} would be bad again after the repair, "
            "so nothing was changed: look at the table's triggers"
        )
    source.session.connection.commit()


def undo(session: Session, repair_id: str, *, apply: bool) -> tuple[list[str], bool]:
    """Undo a repair. Returns the lines to print, and whether every row was restored."""
    has_backups = session.fetch("repair/exists")[0].has_backups
    found = session.fetch("repair/find", repair_id=repair_id) if has_backups else []
    if not found:
        raise ConfigError(f"this database has no repair {repair_id!r} to undo")
    (backup,) = found
    if backup.format > BACKUP_FORMAT:
        raise CouldNotCheck(
            f"repair {repair_id} was made by a newer release: upgrade spatial-health"
        )
    relation = find_relation(session, backup.relation)
    session.fetch("repair/begin")
    table = {
        "relation": relation.identifier,
        "geometry_column": backup.geometry_column,
        "key": _key(backup.key_columns),
    }
    matched = restored = session.fetch("repair/undo", **table, repair_id=repair_id, apply=apply)
    if apply:
        session.fetch("repair/run_triggers")
        entries, keys = [row.entry for row in matched], [row.row_key for row in matched]
        restored = session.fetch("repair/forget", **table, entries=entries, row_keys=keys)
        session.connection.commit()
    verb = "Restored" if apply else "Would restore"
    sentences = [f"{verb} {plural(len(restored), 'row')} of {relation.label}."]
    if changed := backup.rows - len(matched):
        sentences.append(f"Left {plural(changed, 'row')} that changed since.")
    if refused := len(matched) - len(restored):
        sentences.append(f"A trigger or a policy refused the update of {plural(refused, 'row')}.")
    if changed or refused:
        sentences.append("The backup keeps the originals.")
    if not apply:
        sentences.append("Nothing was changed. Add --apply to do this.")
    return [" ".join(sentences)], not (changed or refused)


def _prepare(session: Session) -> None:
    session.fetch("repair/begin")
    (present,) = session.fetch("repair/exists")
    if not present.has_schema:
        session.fetch("ledger/postgres_create_schema")
    if not present.has_backups:
        session.fetch("repair/create_backups")


def _key_columns(rows: Selection) -> list[str]:
    """The primary key, or else all columns. The backup stores them, so none may be private."""
    others = [name for name in rows.relation.columns if name not in ("ctid", rows.geometry_column)]
    return rows.public_key(others) or rows.public(others)


def _key(columns: list[str]) -> sql.Composable:
    return sql.SQL(", ").join(sql.Identifier("target", name) for name in columns)
