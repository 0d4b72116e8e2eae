"""Streams a selection's rows to the client."""

from collections.abc import Generator
from functools import cache
from typing import Any, cast

import numpy as np
import psycopg
from psycopg.rows import namedtuple_row

from spatial_health import statements
from spatial_health.profile import Crs, Row
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS, Progress
from spatial_health.sources.geometry.judging import Chunk
from spatial_health.sources.postgis.catalog import find_crs
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.scan import Selection


def stream_rows(
    session: Session,
    selection: Selection,
    assume_srid: int | None,
    share: float,
    progress: Progress,
) -> Generator[Chunk, None, None]:
    crs_of = cache(lambda srid: find_crs(session, srid or assume_srid or 0))

    def chunk(rows: list[Any], crs: Crs) -> Chunk:
        return Chunk(
            wkb=np.array([row.wkb for row in rows], dtype=object),
            row=lambda i: Row(id=rows[i].id),
            crs=crs,
            spherical=selection.spatial_type == "geography",
        )

    with psycopg.RawServerCursor(
        session.connection, "spatial_health_rows", row_factory=namedtuple_row
    ) as cursor:
        cursor.execute(
            *statements.compose("postgis/rows", **selection.variables, share=share), binary=True
        )
        wanted, done = 16, 0
        while rows := cast(list[Any], cursor.fetchmany(wanted)):
            for srid in {row.srid for row in rows}:
                yield chunk([row for row in rows if row.srid == srid], crs_of(srid))
            size = sum(len(row.wkb or b"") for row in rows)
            wanted = max(1, min(MAX_CHUNK_ROWS, 8 * wanted, CHUNK_BYTES * len(rows) // (size + 1)))
            progress(selection.relation.label, done := done + len(rows), None)
