"""Streams a selection's rows to the client."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import psycopg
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
    attributes: list[str | None] | None
    flags: list[bool] | None = None


def fetch_rows(
    session: Session, selection: Selection, **variables: object
) -> Iterator[list[TableRow]]:
    statement = statements.compose("postgis/rows", **selection.variables, **variables)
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


def without_rows(selection: Selection, crs: Crs) -> Chunk:
    nulls = TableRow(None, None, None, [None] * len(selection.value_columns))
    return _chunk([nulls], selection, crs, ()).take(np.arange(0))


def _chunk(rows: list[TableRow], selection: Selection, crs: Crs, flags: Sequence[str]) -> Chunk:
    attributes, others = None, {}
    if rows[0].attributes is not None:
        import pyarrow as pa

        from spatial_health.sources.postgis.binary_copy import typed

        texts = zip(*(row.attributes or () for row in rows), strict=True)
        arrays = {
            column.name: typed(pa.array(own, pa.string()), column.type)
            for own, column in zip(texts, selection.value_columns, strict=True)
        }
        others = {own.name: arrays.pop(own.name) for own in selection.other_columns[1:]}
        attributes = pa.record_batch(arrays)
    ids = [row.id for row in rows]
    broken = np.array([row.flags for row in rows], dtype=bool)
    return Chunk(
        shapes=np.array([row.wkb for row in rows], dtype=object),
        row=lambda i: Row(id=ids[i]),
        crs=crs,
        spherical=selection.spherical,
        attributes=attributes,
        other_columns=others,
        geometry_column=selection.geometry_column or None,
        has_geometry=bool(selection.geometry_column),
        flags={name: broken[:, number] for number, name in enumerate(flags)},
        generated_columns=tuple(c.name for c in selection.attribute_columns if c.generated),
    )
