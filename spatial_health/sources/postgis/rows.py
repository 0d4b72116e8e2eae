"""Streams a selection's rows to the client."""

from collections.abc import Callable, Iterator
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


def fetch_rows(
    session: Session, selection: Selection, *, attributes: bool, share: float
) -> Iterator[list[TableRow]]:
    as_json = selection.attributes_as_json if attributes else sql.SQL("NULL::json")
    statement = statements.compose(
        "postgis/rows", **selection.variables, attributes=as_json, share=share
    )
    with psycopg.RawServerCursor(
        session.connection, "spatial_health_rows", row_factory=args_row(TableRow)
    ) as cursor:
        cursor.execute(*statement, binary=True)
        wanted = 16
        while rows := cursor.fetchmany(wanted):
            yield rows
            size = sum(len(row.wkb or b"") for row in rows)
            wanted = max(1, min(MAX_CHUNK_ROWS, 8 * wanted, CHUNK_BYTES * len(rows) // (size + 1)))


def chunks_of(
    rows: list[TableRow], selection: Selection, crs_of: Callable[[int], Crs]
) -> Iterator[Chunk]:
    """One chunk for each SRID."""
    for srid in {row.srid for row in rows}:
        yield _chunk([row for row in rows if row.srid == srid], selection, crs_of(srid or 0))


def _chunk(rows: list[TableRow], selection: Selection, crs: Crs) -> Chunk:
    attributes = None
    if rows[0].attributes is not None:
        from spatial_health.sources.attributes import record_batch

        columns = zip(*((row.attributes or {}).values() for row in rows), strict=True)
        attributes = record_batch(
            zip((c.name for c in selection.attribute_columns), columns, strict=True)
        )
    return Chunk(
        wkb=np.array([row.wkb for row in rows], dtype=object),
        row=lambda i: Row(id=rows[i].id),
        crs=crs,
        spherical=selection.spherical,
        attributes=attributes,
        generated_columns=tuple(c.name for c in selection.attribute_columns if c.generated),
    )
