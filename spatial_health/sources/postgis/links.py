"""Tests a link between two tables in SQL. Only suspects are fetched, for the exact test."""

from collections.abc import Iterator
from typing import Any

import psycopg

from spatial_health.common import statements
from spatial_health.common.names import find_column
from spatial_health.common.statements import Template
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.zone import Zone
from spatial_health.model.links import Link
from spatial_health.sources.postgis.indexes import is_indexed
from spatial_health.sources.postgis.selection import id_text
from spatial_health.sources.postgis.source import TableSource


def suspects(own: TableSource, other: TableSource, link: Link) -> list[Chunk] | None:
    """The rows that may break the link. None if there is no index, CRSs differ or PostGIS fails."""
    if link.column and not link.other_column:
        keyless = own.narrowed(":key IS NULL", key=_key(own, link.column))
        found = list(keyless.chunks(attributes=True))
        return found if not found or _can_compare(own, other, by_key=True) else None
    if link.is_spatial and not _can_compare(own, other, by_key=bool(link.column)):
        return None
    statement = "within_by" if link.is_spatial and link.column else link.kind
    theirs = other.selection.variables | {"key": _key(other, link.other_column)}
    doubtful = own.narrowed(
        Template.of_file(f"links/{statement}"),
        other=statements.with_literals("links/other", **theirs),
        key=_key(own, link.column),
    )
    # Without statistics, as after a load, the planner may wrongly choose a nested loop.
    plan = {"enable_nestloop": "off"} if link.column else {}
    try:
        with own.session.planning(**plan, cursor_tuple_fraction="1"):
            return list(doubtful.chunks(attributes=True))
    except psycopg.errors.InternalError_:
        return None


def with_keys(table: TableSource, column: str, keys: Any) -> Iterator[Chunk]:
    only = ":key IN (SELECT unnest(:'keys'::text[]))"
    return table.narrowed(only, key=_key(table, column), keys=keys).chunks(attributes=True)


def near(table: TableSource, zone: Zone) -> Iterator[Chunk]:
    return table.narrowed(zone.touches_sql("Box3D(:geometry)")).chunks()


def _key(table: TableSource, column: str | None) -> Template:
    if not (name := find_column(column, list(table.selection.relation.columns))):
        return Template("NULL::text")
    return Template(f'({id_text(table.table().column(name))} COLLATE "C")')


def _can_compare(own: TableSource, other: TableSource, *, by_key: bool) -> bool:
    srids = {
        (row.srid, row.srid or table.assume_srid)
        for table in (own, other)
        for row in table.session.fetch("links/srids", **table.selection.variables)
    }
    if len(srids) > 1 or own.selection.spherical or other.selection.spherical:
        return False
    return by_key or is_indexed(other.session, other.selection)
