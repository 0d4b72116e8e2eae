"""Streams a selection's rows to the client."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import psycopg
from psycopg import sql
from psycopg.rows import args_row

from spatial_health.common import statements
from spatial_health.geo.chunk import Chunk
from spatial_health.model.places import Crs
from spatial_health.model.rows import Row
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection


class TableRow(NamedTuple):
    id: str | None
    srid: int | None
    wkb: bytes | None
    attributes: dict[str, Any] | None
    batch: str | None = None
    flags: list[bool] | None = None


def fetch_rows(
    session: Session, selection: Selection, *, attributes: bool, **variables: object
) -> Iterator[list[TableRow]]:
    as_json = selection.attributes_as_json if attributes else sql.SQL("NULL::json")
    statement = statements.compose(
        "postgis/rows",
        **selection.variables,
        attributes=as_json,
        batch_value=sql.Identifier(selection.batch_column)
        if attributes and selection.batch_column
        else sql.NULL,
        **{"flagged": sql.SQL("true")} | variables,
    )
    with psycopg.RawServerCursor(
        session.connection, "spatial_health_rows", row_factory=args_row(TableRow)
    ) as cursor:
        cursor.execute(*statement, binary=True)
        wanted = 16
        while rows := cursor.fetchmany(wanted):
            yield rows
            size = sum(len(row.wkb or b"") for row in rows)
            wanted = max(1, min(MAX_CHUNK_ROWS, 2 * wanted, CHUNK_BYTES * len(rows) // (size + 1)))


def chunks_of(
    rows: list[TableRow],
    selection: Selection,
    crs_of: Callable[[int], Crs],
    flags: Sequence[str] = (),
) -> Iterator[Chunk]:
    """One chunk for each SRID."""
    for srid in {row.srid for row in rows}:
        yield _chunk([row for row in rows if row.srid == srid], selection, crs_of(srid or 0), flags)


def _chunk(rows: list[TableRow], selection: Selection, crs: Crs, flags: Sequence[str]) -> Chunk:
    attributes, others = None, {}
    if rows[0].attributes is not None:
        from spatial_health.sources.attributes import from_postgres, named_batch

        columns = selection.attribute_columns
        values = zip(*((row.attributes or {}).values() for row in rows), strict=True)
        arrays = [
            from_postgres(own, column.type) for own, column in zip(values, columns, strict=True)
        ]
        attributes = named_batch(arrays, (column.name for column in columns))
        for column in selection.other_columns[1:]:
            others[column.name] = from_postgres([row.batch for row in rows], column.type)
    ids = [row.id for row in rows]
    return Chunk(
        shapes=np.array([row.wkb for row in rows], dtype=object),
        row=lambda i: Row(id=ids[i]),
        crs=crs,
        spherical=selection.spherical,
        attributes=attributes,
        other_columns=others,
        geometry_column=selection.geometry_column or None,
        has_geometry=bool(selection.geometry_column),
        flags=dict(zip(flags, np.array([row.flags for row in rows], dtype=bool).T, strict=False))
        if flags
        else {},
        generated_columns=tuple(c.name for c in selection.attribute_columns if c.generated),
    )
