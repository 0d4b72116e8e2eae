"""Finds tables, their columns and their SRIDs in the catalogs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from psycopg import sql

from spatial_health.common.names import find_column, find_layer
from spatial_health.common.quoting import sql_quoted
from spatial_health.geo import crs as crs_tools
from spatial_health.model.errors import ConfigError, CouldNotCheck, suggest
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources.formats import is_housekeeping
from spatial_health.sources.postgis.connection import Session

_IDENTIFIER = r'(?:"(?:[^"]|"")+"|[^\W\d][\w$]*)'
_SQL_NAME = re.compile(rf"(?:{_IDENTIFIER}\.)?{_IDENTIFIER}")
_SPATIAL_TYPES = ("geometry", "geography")


@dataclass(frozen=True)
class Relation:
    label: str
    """The name as SQL writes it, with quotes and schema where it needs them."""
    identifier: sql.Identifier
    printable_sql: str
    """The same, with escapes if a name has control characters in it."""
    kind: str
    row_security: bool
    columns: dict[str, Any]

    @property
    def spatial_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.type in _SPATIAL_TYPES]

    @property
    def has_system_columns(self) -> bool:
        """A view has no `ctid` or `xmin`, and a role may be allowed only some columns."""
        return "ctid" in self.columns and self.columns["ctid"].readable

    def column(self, name: str) -> str:
        """Resolve a column name: by exact match, by SQL's quoting and case rules, or in any case."""
        as_sql = name[1:-1].replace('""', '"') if re.fullmatch('".+"', name) else name.lower()
        for candidate in (name, as_sql, *(own for own in self.columns if own.lower() == as_sql)):
            if candidate in self.columns:
                return candidate
        choices = [column for column in self.columns if column != "ctid"]
        raise ConfigError(f"{self.label} has no column {name!r}; {suggest(name, choices)}")

    def geometry_column(self, name: str | None, option: str = "geometry_column") -> str:
        spatial = self.spatial_columns
        if name is not None:
            if (column := self.column(name)) not in spatial:
                raise ConfigError(f"column {column!r} of {self.label} is not geometry or geography")
            return column
        if not spatial:
            raise ConfigError(f"{self.label} has no geometry or geography column")
        if len(spatial) > 1:
            listed = ", ".join(map(repr, spatial))
            raise ConfigError(f"{self.label} has several spatial columns ({listed}): set {option}")
        return spatial[0]


def relations_named(session: Session, name: str) -> list[Any]:
    return session.fetch(
        "find_relation", name=name, parsed=name if _SQL_NAME.fullmatch(name) else None
    )


def find_relation(session: Session, name: str) -> Relation:
    found = relations_named(session, name)
    if not found:
        raise CouldNotCheck(
            f"no table or view {name!r} in database {session.connection.info.dbname!r}"
        )
    if len(found) > 1:
        choices = " or ".join(sorted(row.label for row in found))
        raise ConfigError(f"{name!r} may mean {choices}: write it as one of these")
    (row,) = found
    return Relation(
        label=row.label,
        identifier=sql.Identifier(row.schema, row.name),
        printable_sql=row.label
        if row.label.isprintable()
        else ".".join(sql_quoted(part, '"') for part in (row.schema, row.name)),
        kind=row.kind,
        row_security=row.row_security,
        columns={column.name: column for column in session.fetch("columns", relation=row.oid)},
    )


def tables_of(
    session: Session, schema: str, *, views: Sequence[str] = (), left_out: str | None = None
) -> tuple[str, dict[str, str]]:
    """The schema's SQL name, and its tables' SQL names by plain name. Views only if in `views`."""
    parsed = schema if re.fullmatch(_IDENTIFIER, schema) else None
    if not (rows := session.fetch("schema_tables", name=schema, parsed=parsed)):
        raise CouldNotCheck(f"no schema {schema!r} in database {session.connection.info.dbname!r}")
    own = {(row.schema, row.name) for row in relations_named(session, left_out or "")}
    return rows[0].label, {
        row.name: row.table
        for row in rows
        if row.name is not None and (row.schema, row.name) not in own
        if find_column(row.name, views) or not (row.is_view or is_housekeeping(row.name))
    }


def table_beside(session: Session, table: str, name: str) -> str | None:
    """The table or view of this name in the schema of `table`, as SQL writes it."""
    schema = sql_quoted(relations_named(session, table)[0].schema, '"')
    _, tables = tables_of(session, schema, views=[name])
    return tables.get(find_layer(name, list(tables)) or "")


def find_crs(session: Session, srid: int) -> Crs:
    """What an SRID means in this database."""
    if srid == 0:
        return NO_CRS
    for row in session.fetch("spatial_ref_sys", srid=srid):
        official = row.code if str(row.code).startswith(("EPSG:", "ESRI:")) else None
        for definition in (official, row.srtext, row.proj4text):
            if (crs := crs_tools.from_definition(definition)).definition:
                label = crs.label if crs.srid == srid else f"SRID {srid} ({crs.label})"
                return crs.model_copy(update={"label": label, "srid": srid})
    return Crs(label=f"SRID {srid}, which spatial_ref_sys does not define")
