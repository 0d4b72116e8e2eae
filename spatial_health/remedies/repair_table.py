"""`ST_MakeValid` on a batch's invalid rows, in one transaction, with a way back."""

import secrets
from datetime import UTC, datetime

import psycopg
from psycopg import sql

from spatial_health.common import statements
from spatial_health.common.wording import plural
from spatial_health.geo import faults
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.remedies.repair_outcome import Outcome
from spatial_health.sources.postgis.catalog import find_relation
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection
from spatial_health.sources.postgis.source import TableSource

BACKUP_FORMAT = 1


def repair(source: TableSource, max_area_change: float, *, apply: bool) -> Outcome:
    session, rows = source.session, source.selection
    relation = rows.relation
    if relation.kind not in ("r", "p"):
        raise ConfigError(f"{relation.label} is not a table: repair the table beneath it")
    variables = rows.variables | {
        "plan": statements.Template(statements.read("repair/plan")),
        "typed": relation.columns[rows.geometry_column].of_one_type,
        "max_area_change": max_area_change,
    }
    repair_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    try:
        if apply:
            _prepare(session)
            key = _key_columns(rows)
            variables |= {
                "key": _key(key),
                "key_columns": key,
                "repair_id": repair_id,
                "batch": rows.batch_id,
            }
            variables |= {"table": relation.identifier.as_string(), "column": rows.geometry_column}
        planned = session.fetch("repair/apply" if apply else "repair/preview", **variables)
    except psycopg.Error as error:
        raise rows.blame(error) from None

    batch = f"batch {rows.batch_id} of " if rows.batch_id else ""
    outcome = Outcome(batch + relation.label, applied=apply)
    for row in planned:
        reason = faults.MISSING if row.missing else faults.from_geos(row.finding)[0]
        reason = faults.EMPTY if reason == "valid geometry" else reason
        outcome.add(
            row.id, reason, row.left_for, new_type=row.new_type, area_change=row.area_change
        )
    if outcome.repaired and apply:
        session.connection.commit()
        outcome.next_step = f"To undo it: spatial-health repair --undo {repair_id} --apply"
    elif outcome.repaired:
        outcome.next_step = "Nothing was changed. Add --apply to do this."
    return outcome


def undo(session: Session, repair_id: str, *, apply: bool) -> str:
    """Rows that were changed or removed since the repair are left, and their originals kept."""
    found = (
        session.fetch("repair/find", repair_id=repair_id)
        if session.fetch("repair/exists")[0].has_backups
        else []
    )
    if not found:
        raise ConfigError(f"this database has no repair {repair_id!r} to undo")
    (backup,) = found
    if backup.format > BACKUP_FORMAT:
        raise CouldNotCheck(
            f"repair {repair_id} was made by a newer release: upgrade spatial-health"
        )
    relation = find_relation(session, backup.relation)
    session.fetch("repair/begin")
    (matched,) = session.fetch(
        "repair/undo",
        relation=relation.identifier,
        geometry_column=backup.geometry_column,
        key=_key(backup.key_columns),
        repair_id=repair_id,
        apply=apply,
    )
    session.connection.commit()
    text = f"{'Restored' if apply else 'Would restore'} {plural(matched.rows, 'row')} of {relation.label}."
    if changed := backup.rows - matched.rows:
        text += (
            f" Left {plural(changed, 'row')} that changed since. The backup keeps the originals."
        )
    return text if apply else f"{text} Nothing was changed. Add --apply to do this."


def _prepare(session: Session) -> None:
    session.fetch("repair/begin")
    (present,) = session.fetch("repair/exists")
    if not present.has_schema:
        session.fetch("ledger/postgres_create_schema")
    if not present.has_backups:
        session.fetch("repair/create_backups")


def _key_columns(rows: Selection) -> list[str]:
    columns = rows.relation.columns
    others = [name for name in columns if name not in ("ctid", rows.geometry_column)]
    return [name for name in others if columns[name].in_primary_key] or others


def _key(columns: list[str]) -> sql.Composable:
    return sql.SQL(", ").join(sql.Identifier("target", name) for name in columns)
